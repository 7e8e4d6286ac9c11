{{- with (.Values.monitoring).podMonitors }}
{{- if .enabled }}
{{- $monitors := . }}
{{- /* An agent that listens on loopback is out of Prometheus's reach. */}}
{{- range $component := $.Values.agent.metrics.exposed | ternary (list "aggregator" "agent") (list "aggregator") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: plinth-{{ $component }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (include "plinth.labels" $ | fromYaml) ($monitors.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "plinth.selector" (dict "root" $ "component" $component) | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      {{- with $monitors.interval }}
      interval: {{ . | quote }}
      {{- end }}
      {{- if eq $component "aggregator" }}
      # Vault's series name their own namespace. Never for agents, which could then speak for other nodes.
      honorLabels: true
      {{- else }}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
      # Nor may a compromised node speak for the aggregator.
      metricRelabelings:
        - {action: keep, sourceLabels: [__name__], regex: (plinth_agent|go|process)_.*}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
