# The form that OCI Resource Manager shows for this stack.
title: An LLM on OKE
description: An enhanced OKE cluster with Ubuntu H100 nodes, the GPU operator, and a model served by vLLM.
schemaVersion: 1.1.0
version: "1"
locale: en

variableGroups:
  - title: Tenancy
    visible: false
    variables: [tenancy_ocid, region]
  - title: Cluster
    variables: [compartment_ocid, name, kubernetes_version, create_policies, public_endpoint, api_allowed_cidrs]
  - title: Nodes
    variables: [availability_domain, image_id, worker_mode, gpu_nodes, ssh_public_key, node_package_mirror, gpu_operator_version]
  - title: Model
    variables: [model, hugging_face_token, model_gpus, model_nodes, model_replicas, editors]
  - title: Run:ai
    variables:
      - runai
      - runai_url
      - runai_client_id
      - runai_client_secret
      - runai_version
      - runai_ngc_api_key
      - runai_repository
      - runai_domain
      - runai_tls_certificate_base64
      - runai_tls_key_base64

variables:
  tenancy_ocid:
    title: Tenancy
    type: string
    required: true
  region:
    title: Region
    type: oci:identity:region:name
    required: true

  compartment_ocid:
    title: Compartment
    description: Give the stack one of its own, since its policies cover the whole compartment.
    type: oci:identity:compartment:id
    required: true
  name:
    title: Name
    description: Of the cluster, and the start of the names of its parts.
    type: string
    pattern: ^[a-z]([a-z0-9-]{0,28}[a-z0-9])?$
    default: llm
    required: true
  kubernetes_version:
    title: Kubernetes version
    description: One that OKE offers, and for which Oracle has Ubuntu node packages.
    type: string
    pattern: ^v1\.[0-9]+\.[0-9]+$
    default: v1.34.2
    required: true
  create_policies:
    title: Create IAM policies
    description: Those that the nodes and the file storage driver need. This takes an administrator.
    type: boolean
    default: true
  # Resource Manager goes through a private endpoint, since its jobs have no address that could be allowed.
  public_endpoint:
    title: Public API endpoint
    type: boolean
    default: false
    visible: false
  api_allowed_cidrs:
    title: More networks that may reach the API server
    description: Besides the VCN, such as one that you will peer with it.
    type: array
    items:
      type: string

  availability_domain:
    title: Availability domain
    description: One in which you have H100 capacity.
    type: oci:identity:availabilitydomain:name
    required: true
    dependsOn:
      compartmentId: ${compartment_ocid}
  image_id:
    title: Node image
    description: Ubuntu 22.04 or 24.04 with the NVIDIA driver, imported into the compartment. All nodes use it.
    type: oci:core:image:id
    required: true
    dependsOn:
      compartmentId: ${compartment_ocid}
  worker_mode:
    title: H100 nodes
    description: Self-managed nodes are in a compute cluster, with RDMA. A managed node pool has none.
    type: enum
    enum: [self-managed, managed]
    default: self-managed
    required: true
  gpu_nodes:
    title: Number of H100 nodes
    description: Each is a BM.GPU.H100.8.
    type: integer
    minimum: 1
    default: 2
    required: true
  ssh_public_key:
    title: SSH public key
    type: oci:core:ssh:publickey
  node_package_mirror:
    title: Mirror of OKE's Ubuntu packages
    description: Tried before Oracle's public repository. Its address up to, but without, /ubuntu-CODENAME.
    type: string
  gpu_operator_version:
    title: GPU operator version
    type: string
    default: v25.10.1
    required: true

  model:
    title: Model
    description: Its id on Hugging Face.
    type: string
    default: Qwen/Qwen3-32B
    required: true
  hugging_face_token:
    title: Hugging Face token
    description: For a gated or private model.
    type: password
  model_gpus:
    title: GPUs of each pod
    description: 1, 2, 4 or 8.
    type: integer
    minimum: 1
    maximum: 8
    default: 2
    required: true
  model_nodes:
    title: Nodes of each replica
    description: Above 1, the model is split over them by RDMA. That needs self-managed nodes, and this many for each replica.
    type: integer
    minimum: 1
    default: 1
    required: true
  model_replicas:
    title: Replicas
    type: integer
    minimum: 0
    default: 2
    required: true
  editors:
    title: Editors of the project
    description: Each as user:OCID or group:OCID.
    type: array
    items:
      type: string

  runai:
    title: Connect to Run:ai
    description: Installs Run:ai, Prometheus and an ingress controller. Run:ai then schedules the model and keeps its quota.
    type: boolean
    default: false
  runai_url:
    title: Address of the Run:ai UI
    type: string
    required: true
    visible: ${runai}
  runai_client_id:
    title: Client id
    description: Of a service account that may register clusters.
    type: string
    required: true
    visible: ${runai}
  runai_client_secret:
    title: Client secret
    type: password
    required: true
    visible: ${runai}
  runai_version:
    title: Chart version
    description: As MAJOR.MINOR.PATCH, from 2.24 on.
    type: string
    required: true
    visible: ${runai}
  runai_ngc_api_key:
    title: NGC personal key
    description: One that is entitled to Run:ai, for its supported release. Without one, the open-source release is installed.
    type: password
    visible: ${runai}
  runai_repository:
    title: Chart repository
    description: Only if it is not one of NGC's two.
    type: string
    visible: ${runai}
  runai_domain:
    title: Cluster domain
    description: The name by which users reach the cluster.
    type: string
    required: true
    visible: ${runai}
  runai_tls_certificate_base64:
    title: Certificate chain of the domain
    description: A PEM file.
    type: file
    required: true
    visible: ${runai}
  runai_tls_key_base64:
    title: Its private key
    description: A PEM file.
    type: file
    required: true
    visible: ${runai}

outputGroups:
  - title: Cluster
    outputs: [url, cluster_id, kubeconfig_command]

outputs:
  url:
    title: The model's API, inside the cluster
    type: copyableString
  cluster_id:
    title: Cluster
    type: ocid
  kubeconfig_command:
    title: Command that writes a kubeconfig
    type: copyableString
