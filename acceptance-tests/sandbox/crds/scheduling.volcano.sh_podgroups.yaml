apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: podgroups.scheduling.volcano.sh }
spec:
  group: scheduling.volcano.sh
  names: { kind: PodGroup, plural: podgroups }
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: { type: object, x-kubernetes-preserve-unknown-fields: true }
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
