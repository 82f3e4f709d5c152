# What a scheduled plan or `drift --state` needs: it reads, and never writes. `kubectl apply -f rbac.yaml`
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpufleet-drift
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpufleet-drift
rules:
  - apiGroups: [""]
    resources: [configmaps, events, namespaces, nodes, persistentvolumeclaims, pods, resourcequotas, services]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [controllerrevisions, deployments, replicasets, statefulsets]
    verbs: [get, list]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [get, list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings, roles]
    verbs: [get, list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, list]

  # What the cluster has.
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, storageclasses]
    verbs: [get, list]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [get, list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [get, list]
  - apiGroups: [nvidia.com]
    resources: [clusterpolicies]
    verbs: [get, list]

  # The schedulers. Keep those that you run.
  - apiGroups: [scheduling.volcano.sh, scheduling.run.ai]
    resources: [podgroups, queues]
    verbs: [get, list]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, cohorts, localqueues, resourceflavors]
    verbs: [get, list]
  - apiGroups: [run.ai]
    resources: [projects, runaiconfigs]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpufleet-drift
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gpufleet-drift
subjects:
  - kind: ServiceAccount
    name: gpufleet-drift
    namespace: kube-system
