{{- if .Values.token }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name | quote }}
data:
  token: {{ .Values.token | quote }}
{{- end }}
