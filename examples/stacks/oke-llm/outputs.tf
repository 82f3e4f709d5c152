output "url" {
  description = "The model's OpenAI-compatible API, inside the cluster."
  value       = module.llm.url
}

output "cluster_id" {
  description = "The OKE cluster."
  value       = module.infrastructure.cluster.cluster_id
}

output "kubeconfig_command" {
  description = "Writes a kubeconfig for the cluster."

  value = join(" ", [
    "oci ce cluster create-kubeconfig",
    "--region ${var.region}",
    "--cluster-id ${module.infrastructure.cluster.cluster_id}",
    "--kube-endpoint ${var.public_endpoint ? "PUBLIC_ENDPOINT" : "PRIVATE_ENDPOINT"}",
  ])
}
