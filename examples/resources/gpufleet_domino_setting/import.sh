# NAMESPACE/KEY, or NAMESPACE/NAME/KEY for a record with a name.
terraform import gpufleet_domino_setting.workers common/com.cerebro.domino.modelmanager.uWsgi.workerCount
