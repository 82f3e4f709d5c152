apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: leaderworkersets.leaderworkerset.x-k8s.io }
spec:
  group: leaderworkerset.x-k8s.io
  names: { kind: LeaderWorkerSet, plural: leaderworkersets }
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: { specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.hpaPodSelector }
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                replicas: { type: integer, default: 1 }
                startupPolicy: { type: string, default: LeaderCreated }
                networkConfig: &any { type: object, x-kubernetes-preserve-unknown-fields: true }
                rolloutStrategy:
                  type: object
                  properties:
                    type: { type: string }
                    rollingUpdateConfiguration:
                      type: object
                      properties:
                        maxSurge: { x-kubernetes-int-or-string: true, default: 0 }
                        maxUnavailable: { x-kubernetes-int-or-string: true, default: 1 }
                        partition: { type: integer, default: 0 }
                leaderWorkerTemplate:
                  type: object
                  required: [workerTemplate]
                  properties:
                    size: { type: integer, default: 1 }
                    restartPolicy: { type: string, default: RecreateGroupOnPodRestart }
                    leaderTemplate: &template
                      type: object
                      properties:
                        metadata: *any
                        spec:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            nodeSelector: { type: object, additionalProperties: { type: string }, x-kubernetes-map-type: atomic }
                            volumes: &named
                              type: array
                              x-kubernetes-list-type: map
                              x-kubernetes-list-map-keys: [name]
                              items: { type: object, required: [name], properties: { name: { type: string } }, x-kubernetes-preserve-unknown-fields: true }
                            containers: &containers
                              type: array
                              x-kubernetes-list-type: map
                              x-kubernetes-list-map-keys: [name]
                              items:
                                type: object
                                required: [name]
                                properties: { name: { type: string }, env: *named }
                                x-kubernetes-preserve-unknown-fields: true
                            initContainers: *containers
                    workerTemplate: *template
            status:
              type: object
              properties:
                conditions: { type: array, items: *any }
                hpaPodSelector: { type: string }
                observedGeneration: { type: integer }
                readyReplicas: { type: integer }
                replicas: { type: integer }
                updatedReplicas: { type: integer }
