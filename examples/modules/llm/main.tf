locals {
  port       = 8000
  cache_path = "/cache"
  token      = trimspace(var.hugging_face_token)
  has_token  = try(nonsensitive(local.token != ""), local.token != "")
}

# The claim, and the token's Secret. Both have the release's name.
resource "helm_release" "cache" {
  name      = "${var.name}-cache"
  namespace = var.tenant.project
  chart     = "${path.module}/cache"

  values = [yamlencode({ storageClass = var.cache.storage_class, size = var.cache.size })]
  # In base64, since Helm gives a meaning to commas and backslashes here.
  set_sensitive = local.has_token ? [{ name = "token", value = base64encode(local.token), type = "string" }] : null

  # Some classes bind a claim only once a pod uses it. The function waits for that.
  wait = false
}

resource "gpufleet_function" "this" {
  name       = var.name
  project    = var.tenant.project
  quota      = var.tenant.quota
  node_group = var.node_group

  image    = var.image
  command  = ["vllm", "serve"]
  args     = concat([var.model, "--port=${local.port}", "--tensor-parallel-size=${var.gpus}"], var.extra_args)
  port     = local.port
  replicas = var.replicas

  gpu           = { count = var.gpus }
  resources     = coalesce(var.resources, { cpu = tostring(8 * var.gpus), memory = "${64 * var.gpus}Gi" })
  shared_memory = "${4 * var.gpus}Gi"

  env        = { HF_HOME = local.cache_path }
  secret_env = local.has_token ? { HF_TOKEN = { secret = helm_release.cache.name, key = "token" } } : null
  volumes    = { cache = { mount_path = local.cache_path, claim = helm_release.cache.name } }

  # The first start downloads the model.
  health = { path = "/health", startup_timeout = "45m" }
}
