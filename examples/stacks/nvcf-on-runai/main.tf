locals {
  project = "nvcf"
}

data "gpufleet_runai_cluster" "this" {
  name = var.runai_cluster
}

# 1. Register the cluster with NVCF, install its agent, and wait until it is ready.

resource "gpufleet_nvcf_cluster" "this" {
  name           = var.nvcf_cluster.name
  cloud_provider = var.nvcf_cluster.cloud_provider
  region         = var.nvcf_cluster.region
}

resource "helm_release" "agent" {
  name             = "nvca-operator"
  namespace        = "nvca-operator"
  create_namespace = true

  # The key is NGC's, so it goes to no other repository.
  chart               = coalesce(var.agent_chart, gpufleet_nvcf_cluster.this.helm_chart)
  repository_username = var.agent_chart == null ? "$oauthtoken" : null
  repository_password = var.agent_chart == null ? gpufleet_nvcf_cluster.this.service_key : null

  values        = [gpufleet_nvcf_cluster.this.helm_values]
  set_sensitive = [{ name = "ngcConfig.serviceKey", value = gpufleet_nvcf_cluster.this.service_key }]
}

data "gpufleet_nvcf_cluster" "ready" {
  id               = gpufleet_nvcf_cluster.this.id
  wait_until_ready = true

  depends_on = [helm_release.agent]
}

# 2. Borrow the namespace that the agent made, and tie it to the Run:ai project.

resource "gpufleet_project" "backend" {
  name     = "nvcf-backend"
  existing = true
  labels   = { "runai/queue" = local.project }

  depends_on = [data.gpufleet_nvcf_cluster.ready]
}

# 3. Create the one project that all functions count against.

resource "gpufleet_runai_project" "functions" {
  cluster_id         = data.gpufleet_runai_cluster.this.id
  name               = local.project
  existing_namespace = gpufleet_project.backend.name
  nvcf_cluster       = gpufleet_nvcf_cluster.this.name

  quota              = { (var.node_pool) = { deserved = { gpu = var.deserved_gpus } } }
  default_node_pools = [var.node_pool]
}

# 4. Deploy the functions. Naming the cluster through the project orders them after it, and lets the plan
# check them against its quota.

resource "gpufleet_nvcf_function" "this" {
  for_each = var.functions

  name            = each.key
  container_image = each.value.image
  inference_port  = each.value.port
  inference_url   = each.value.path
  health          = { uri = each.value.health_path }

  deployment = {
    specifications = [{
      clusters      = [gpufleet_runai_project.functions.nvcf_cluster]
      gpu           = each.value.gpu
      instance_type = each.value.instance_type
      min_instances = each.value.min_instances
      max_instances = each.value.max_instances
    }]
  }
}

# 5. Read them back from Run:ai, which lists a function only while it has pods.

data "gpufleet_runai_workloads" "function" {
  for_each = { for name, function in var.functions : name => function if function.min_instances > 0 }

  project_id       = gpufleet_runai_project.functions.id
  nvcf_function_id = gpufleet_nvcf_function.this[each.key].id
  wait_for_match   = "1m"
}
