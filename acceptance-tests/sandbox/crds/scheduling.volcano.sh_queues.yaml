apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: queues.scheduling.volcano.sh }
spec:
  group: scheduling.volcano.sh
  names: { kind: Queue, plural: queues }
  scope: Cluster
  versions:
    - name: v1beta1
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
                weight: { type: integer, minimum: 1, maximum: 65535, default: 1 }
                capability: &amounts { type: object, additionalProperties: { x-kubernetes-int-or-string: true } }
                deserved: *amounts
                guarantee: { type: object, properties: { resource: *amounts } }
                reclaimable: { type: boolean }
                parent: { type: string, minLength: 1 }
                priority: { type: integer, minimum: 0 }
                dequeueStrategy: { type: string, enum: [fifo, traverse], default: traverse }
                affinity:
                  type: object
                  properties:
                    nodeGroupAffinity: &affinity
                      type: object
                      properties:
                        requiredDuringSchedulingIgnoredDuringExecution: &groups { type: array, items: { type: string } }
                        preferredDuringSchedulingIgnoredDuringExecution: *groups
                    nodeGroupAntiAffinity: *affinity
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
