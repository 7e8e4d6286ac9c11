{{- with (.Values.monitoring).rules }}
{{- if .enabled }}
{{- $values := . }}
{{- $disabled := .disabled | default list }}
{{- $unknown := $disabled }}
{{- $groups := list }}
{{- range $group := ($.Files.Get "files/monitoring/rules.yaml" | fromYaml).groups }}
{{- $rules := list }}
{{- range $rule := $group.rules }}
{{- $unknown = without $unknown $rule.alert }}
{{- if not (has $rule.alert $disabled) }}
{{- $_ := mergeOverwrite $rule.labels ($values.alertLabels | default dict) }}
{{- with $values.runbookURL }}
{{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" . (lower $rule.alert)) }}
{{- end }}
{{- $rules = append $rules $rule }}
{{- end }}
{{- end }}
{{- with $rules }}{{ $groups = append $groups (dict "name" $group.name "rules" .) }}{{ end }}
{{- end }}
{{- with $unknown }}{{ fail (printf "monitoring.rules.disabled: there is no alert %s; docs/monitoring.md lists them" (join ", " .)) }}{{ end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: plinth
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (include "plinth.labels" $ | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}
