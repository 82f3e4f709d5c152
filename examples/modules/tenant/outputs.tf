output "project" {
  description = "The name of the project, for a function's `project`."
  value       = gpufleet_project.this.name
}

output "quota" {
  description = "The name of the quota, for a function's `quota`. Null without one."
  value       = one(gpufleet_quota.this[*].name)
}
