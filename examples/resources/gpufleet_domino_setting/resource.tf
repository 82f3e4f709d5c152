# Four uWSGI workers in each instance of every synchronous Python Model API.
# It takes effect once an administrator has restarted Domino's services.
resource "gpufleet_domino_setting" "workers" {
  key   = "com.cerebro.domino.modelmanager.uWsgi.workerCount"
  value = 4
}
