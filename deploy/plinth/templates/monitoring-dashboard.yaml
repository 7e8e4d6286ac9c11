{{- with (.Values.monitoring).dashboard }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: plinth-dashboard
  namespace: {{ .namespace | default $.Release.Namespace | quote }}
  labels: {{- merge (include "plinth.labels" $ | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  plinth.json: | {{- $.Files.Get "files/monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
