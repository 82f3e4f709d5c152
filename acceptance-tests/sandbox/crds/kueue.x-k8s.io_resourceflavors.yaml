apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: resourceflavors.kueue.x-k8s.io }
spec:
  group: kueue.x-k8s.io
  names: { kind: ResourceFlavor, plural: resourceflavors }
  scope: Cluster
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                nodeLabels: { type: object, maxProperties: 8, additionalProperties: { type: string }, x-kubernetes-map-type: atomic }
                nodeTaints: &list { type: array, maxItems: 8, items: { type: object, x-kubernetes-preserve-unknown-fields: true } }
                tolerations: *list
                topologyName: { type: string }
