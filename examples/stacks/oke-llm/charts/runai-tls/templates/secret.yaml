apiVersion: v1
kind: Secret
metadata:
  name: runai-cluster-domain-tls-secret
type: kubernetes.io/tls
data:
  tls.crt: {{ .Values.certificate | quote }}
  tls.key: {{ .Values.key | quote }}
