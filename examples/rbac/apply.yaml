# What a run that applies every Kubernetes resource needs. Remove the parts for what you do not use, and bind
# it to the run's user: `kubectl create clusterrolebinding gpufleet-apply --clusterrole gpufleet-apply --user NAME`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpufleet-apply
rules:
  # gpufleet_cluster. Its record is a ConfigMap, as a node group's is.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: &write [get, list, watch, create, patch, delete]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, storageclasses]
    verbs: [list]
  - apiGroups: [nvidia.com]
    resources: [clusterpolicies]
    verbs: [list]

  # The hardware and what runs on it, for the cluster, node groups and checks.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list]

  # gpufleet_project. Destroy refuses a namespace that is not empty, and must list its workloads and claims.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: *write
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: *write
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [admin, edit, view]
    verbs: [bind]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list]
  # With this, destroy sees everything else too. It lets the user read every object in the cluster, Secrets
  # included. Without it, destroy warns of each kind that it cannot list, and deletes those objects unseen.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list]

  # gpufleet_node_group. Secrets only for `default_secret_env`, and the policies only for `exclusive` and for a
  # project's `require_quota`.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: *write
  - apiGroups: [""]
    resources: [secrets]
    verbs: *write
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: *write

  # gpufleet_quota. Under Kueue a node group writes a flavor too.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: *write
  - apiGroups: [scheduling.volcano.sh, scheduling.run.ai]
    resources: [queues]
    verbs: *write
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, cohorts, localqueues, resourceflavors]
    verbs: *write
  # The work on a Volcano queue.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list]
  # Whether Volcano honours `default`.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [volcano-admission-service-podgroups-mutate]
    verbs: [get]
  # Why Kueue holds a pod back, and whether KAI shares cards.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list]
  - apiGroups: [kai.scheduler]
    resources: [configs]
    verbs: [get]

  # gpufleet_function.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: *write
  - apiGroups: [apps]
    resources: [controllerrevisions, replicasets, statefulsets]
    verbs: [list]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: *write
  - apiGroups: [kai.scheduler, kueue.x-k8s.io]
    resources: [topologies]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [services]
    verbs: *write
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: *write
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: *write
  # Only for `files`, `secrets` and a volume's `storage`.
  - apiGroups: [""]
    resources: [configmaps, secrets, persistentvolumeclaims]
    verbs: *write
  # A dry run, to learn whether its pods would be admitted.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  # For the checks, and to say why a pod does not start.
  - apiGroups: [""]
    resources: [events, persistentvolumes, serviceaccounts]
    verbs: [get, list]
  - apiGroups: [scheduling.k8s.io, node.k8s.io]
    resources: [priorityclasses, runtimeclasses]
    verbs: [get]
