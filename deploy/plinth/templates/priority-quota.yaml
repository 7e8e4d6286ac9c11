{{- if .Values.priorityQuota }}
apiVersion: v1
kind: ResourceQuota
metadata:
  name: plinth-critical-pods
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "plinth.labels" . | nindent 4 }}
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
{{- end }}
