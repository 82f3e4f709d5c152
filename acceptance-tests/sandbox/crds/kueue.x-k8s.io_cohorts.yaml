apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: cohorts.kueue.x-k8s.io }
spec:
  group: kueue.x-k8s.io
  names: { kind: Cohort, plural: cohorts }
  scope: Cluster
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                parentName: { type: string, minLength: 1 }
                fairSharing: { type: object, properties: { weight: { x-kubernetes-int-or-string: true, default: 1 } } }
                resourceGroups: { type: array, maxItems: 16, items: { type: object, x-kubernetes-preserve-unknown-fields: true } }
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
