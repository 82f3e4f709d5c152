apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: queues.scheduling.run.ai }
spec:
  group: scheduling.run.ai
  names: { kind: Queue, plural: queues }
  scope: Cluster
  versions:
    - name: v2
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
                displayName: { type: string }
                parentQueue: { type: string }
                priority: { type: integer }
                preemptMinRuntime: { type: string }
                reclaimMinRuntime: { type: string }
                resources:
                  type: object
                  properties:
                    gpu: &share
                      type: object
                      properties: { quota: { type: number }, limit: { type: number }, overQuotaWeight: { type: number } }
                    cpu: *share
                    memory: *share
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
