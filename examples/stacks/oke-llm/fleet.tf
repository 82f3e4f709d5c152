locals {
  gpu_shape       = "BM.GPU.H100.8"
  is_self_managed = var.worker_mode == "self-managed"
  is_multi_node   = var.model_nodes > 1

  project = "llm"
  # A volume stays bound to its first claim, so the function that replaces the other kind needs another name.
  function = local.is_multi_node ? "llm-multi-node" : "llm"
  # The claim is the one that the llm module makes.
  model_cache = { storageClass = "model-cache", size = "500Gi", namespace = local.project, claim = "${local.function}.cache" }

  # Oracle's recipe for RDMA on this shape: the node's network and devices, and these settings for NCCL.
  over_rdma = {
    host_network           = true
    privileged             = true
    private_net_interfaces = ["eth0"]
    default_env = {
      NCCL_IB_HCA               = "=${join(",", [for port in range(18) : "mlx5_${port}" if !contains([2, 11], port)])}"
      NCCL_IB_GID_INDEX         = "3"
      NCCL_IB_SL                = "0"
      NCCL_IB_SPLIT_DATA_ON_QPS = "0"
      NCCL_IB_TC                = "41"
      NCCL_IB_TIMEOUT           = "22"
    }
  }

  # The first release also waits for the first nodes to join.
  helm_timeout_seconds = 1800
}

module "oke" {
  source = "../../modules/oke"

  name                 = var.name
  cluster              = module.infrastructure.cluster
  region               = var.region
  private_endpoint_via = module.infrastructure.reachable_ip

  node_groups = {
    h100 = { shape = local.gpu_shape, min_nodes = var.gpu_nodes, rdma = local.is_self_managed }
  }

  after = [helm_release.storage.id, helm_release.gpu_operator.id]
}

module "fleet" {
  source  = "../../modules/fleet"
  cluster = module.oke.name

  fleet = {
    node_groups = {
      h100 = merge(module.oke.node_groups.h100, { for name, value in local.over_rdma : name => value if local.is_multi_node })
    }
    tenants = {
      (local.project) = {
        node_groups  = ["h100"]
        editors      = var.editors
        pod_security = local.is_multi_node ? "privileged" : null

        # Run:ai keeps the quota itself, and finds the namespace by this label.
        limit  = var.runai ? null : { gpu = module.oke.gpus }
        labels = var.runai ? { "runai/queue" = local.project } : null
      }
    }
  }
}

module "llm" {
  source = "../../modules/llm"

  name       = local.function
  tenant     = module.fleet.tenants[local.project]
  node_group = module.fleet.node_groups.h100.name

  model              = var.model
  hugging_face_token = var.hugging_face_token
  gpus               = var.model_gpus
  replicas           = var.model_replicas
  multi_node         = local.is_multi_node ? { nodes = terraform_data.model_nodes[0].output, rdma = true } : null
  cache              = { storage_class = local.model_cache.storageClass, size = local.model_cache.size }

  depends_on = [gpufleet_runai_project.llm]
}
