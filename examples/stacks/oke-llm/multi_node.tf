# With `model_nodes` above 1, each replica is a LeaderWorkerSet group, whose nodes talk over RDMA.

resource "helm_release" "leader_worker_set" {
  count = local.is_multi_node ? 1 : 0

  name             = "lws"
  namespace        = "lws-system"
  create_namespace = true
  repository       = "${local.chart_servers.kubernetes}/lws/charts"
  chart            = "lws"
  version          = "0.10.0"
  timeout          = local.helm_timeout_seconds

  depends_on = [module.infrastructure]

  lifecycle {
    precondition {
      condition     = local.is_self_managed
      error_message = "Only self-managed nodes have RDMA. Set worker_mode to self-managed, or model_nodes to 1."
    }

    precondition {
      condition     = var.model_nodes * var.model_replicas <= var.gpu_nodes
      error_message = "Each pod takes its node's network, so ${var.model_replicas} replicas of ${var.model_nodes} nodes need ${var.model_nodes * var.model_replicas} GPU nodes. Raise gpu_nodes, or lower model_replicas."
    }
  }
}

# Its output is unknown until the chart is installed, so the plan does not refuse a cluster that still lacks that.
resource "terraform_data" "model_nodes" {
  count = local.is_multi_node ? 1 : 0
  input = var.model_nodes

  depends_on = [helm_release.leader_worker_set]
}
