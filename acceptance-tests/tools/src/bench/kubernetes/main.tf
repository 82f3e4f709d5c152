terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

variable "name" {
  type = string
}

locals {
  labels    = { app = "serve" }
  resources = { cpu = "2", memory = "8Gi", "nvidia.com/gpu" = "1" }
}

resource "kubernetes_namespace_v1" "this" {
  metadata {
    name = var.name
  }
}

resource "kubernetes_manifest" "queue" {
  manifest = {
    apiVersion = "scheduling.volcano.sh/v1beta1"
    kind       = "Queue"
    metadata   = { name = var.name }
    spec       = { capability = { "nvidia.com/gpu" = "8", memory = "64Gi" } }
  }
}

resource "kubernetes_deployment_v1" "this" {
  metadata {
    name      = "serve"
    namespace = kubernetes_namespace_v1.this.metadata[0].name
  }
  spec {
    replicas = 0
    selector {
      match_labels = local.labels
    }
    template {
      metadata {
        labels      = local.labels
        annotations = { "scheduling.volcano.sh/queue-name" = kubernetes_manifest.queue.manifest.metadata.name }
      }
      spec {
        scheduler_name = "volcano"
        container {
          name  = "serve"
          image = "example.com/serve:1"
          port {
            container_port = 8501
          }
          resources {
            requests = local.resources
            limits   = local.resources
          }
        }
      }
    }
  }
}

resource "kubernetes_service_v1" "this" {
  metadata {
    name      = "serve"
    namespace = kubernetes_namespace_v1.this.metadata[0].name
  }
  spec {
    selector = local.labels
    port {
      port = 8501
    }
  }
}
