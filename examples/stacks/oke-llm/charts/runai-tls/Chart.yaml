apiVersion: v2
name: runai-tls
description: The certificate of the cluster's domain, under the name by which Run:ai looks for it.
version: 1.0.0
