output "invocation_urls" {
  description = "Where each function is invoked."
  value       = { for name, function in gpufleet_nvcf_function.this : name => function.invocation_url }
}

output "runai_workloads" {
  description = "The names under which Run:ai lists each function."
  value       = { for name, found in data.gpufleet_runai_workloads.function : name => found.workloads[*].name }
}
