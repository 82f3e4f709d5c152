apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: runaiconfigs.run.ai }
spec:
  group: run.ai
  names: { kind: RunaiConfig, plural: runaiconfigs }
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: { type: object, x-kubernetes-preserve-unknown-fields: true }
