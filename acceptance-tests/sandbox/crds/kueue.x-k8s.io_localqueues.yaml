apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: localqueues.kueue.x-k8s.io }
spec:
  group: kueue.x-k8s.io
  names: { kind: LocalQueue, plural: localqueues }
  scope: Namespaced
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
                clusterQueue:
                  type: string
                  x-kubernetes-validations: [{ rule: self == oldSelf, message: field is immutable }]
                stopPolicy: { type: string, enum: [None, Hold, HoldAndDrain], default: None }
                fairSharing: { type: object, properties: { weight: { x-kubernetes-int-or-string: true, default: 1 } } }
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
