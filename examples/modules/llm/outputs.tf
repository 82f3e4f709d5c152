output "url" {
  description = "The base of its OpenAI-compatible API, inside the cluster."
  value       = "${gpufleet_function.this.url}/v1"
}

output "status" {
  description = "The `status` of the gpufleet_function."
  value       = gpufleet_function.this.status
}
