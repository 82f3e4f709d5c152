locals {
  port       = 8000
  cache_path = "/cache"
  token      = trimspace(var.hugging_face_token)
  has_token  = try(nonsensitive(local.token != ""), local.token != "")

  is_multi_node = var.multi_node != null
  uses_rdma     = try(var.multi_node.rdma, false)

  # vLLM's image has this script, which starts or joins a Ray cluster. The shell passes `args` on as they are.
  ray            = "/vllm-workspace/examples/online_serving/multi-node-serving.sh"
  leader_command = ["sh", "-c", "bash ${local.ray} leader --ray_cluster_size=$(LWS_GROUP_SIZE) && exec vllm serve \"$@\"", "sh"]
  over_nodes     = ["--pipeline-parallel-size=$(LWS_GROUP_SIZE)", "--distributed-executor-backend=ray"]
}

resource "gpufleet_function" "this" {
  name       = var.name
  project    = var.tenant.project
  quota      = var.tenant.quota
  node_group = var.node_group

  image   = var.image
  command = local.is_multi_node ? local.leader_command : ["vllm", "serve"]
  args = concat(
    [var.model, "--port=${local.port}", "--tensor-parallel-size=${var.gpus}"],
    local.is_multi_node ? local.over_nodes : [],
    var.extra_args,
  )
  port     = local.port
  replicas = var.replicas

  multi_node = local.is_multi_node ? {
    nodes          = var.multi_node.nodes
    same           = var.multi_node.same
    worker_command = ["bash", local.ray]
    worker_args    = ["worker", "--ray_address=$(LWS_LEADER_ADDRESS)"]
  } : null
  rdma       = local.uses_rdma ? {} : null
  privileged = local.uses_rdma

  gpu           = { count = var.gpus }
  resources     = coalesce(var.resources, { cpu = tostring(8 * var.gpus), memory = "${64 * var.gpus}Gi" })
  shared_memory = "${4 * var.gpus}Gi"

  env     = { HF_HOME = local.cache_path }
  secrets = local.has_token ? { values = { HF_TOKEN = local.token } } : null

  volumes = {
    cache = {
      mount_path = local.cache_path
      # The model can be downloaded again, and a kept claim would stop the project's destroy.
      storage = { size = var.cache.size, class = var.cache.storage_class, access_mode = "ReadWriteMany", keep = false }
    }
  }

  # The first start downloads the model.
  health = { path = "/health", startup_timeout = "45m" }
}
