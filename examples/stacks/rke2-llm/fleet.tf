module "fleet" {
  source  = "../../modules/fleet"
  cluster = gpufleet_cluster.this.name

  fleet = {
    node_groups = local.node_groups
    tenants = {
      llm = { node_groups = ["h100"], limit = { gpu = local.gpus }, editors = var.editors }
    }
  }
}

module "llm" {
  source = "../../modules/llm"

  tenant     = module.fleet.tenants.llm
  node_group = module.fleet.node_groups.h100.name

  model              = var.model
  hugging_face_token = var.hugging_face_token
  gpus               = var.model_gpus
  replicas           = var.model_replicas
  cache              = { storage_class = var.storage_class }
}

output "url" {
  description = "The model's OpenAI-compatible API, inside the cluster."
  value       = module.llm.url
}
