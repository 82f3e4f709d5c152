output "tenants" {
  description = "The `project` and `quota` of each tenant, for its functions."
  value       = { for name, tenant in module.tenant : name => { project = tenant.project, quota = tenant.quota } }
}

output "node_groups" {
  description = "The `name` of each node group, for a function's `node_group`, and its `status`."
  value       = { for name, group in gpufleet_node_group.this : name => { name = group.name, status = group.status } }
}
