{{- if .Values.features.secl.enabled }}
{{ include "plinth.grant" (dict "root" . "name" "plinth-secl" "account" "plinth-aggregator" "rules" `
- {apiGroups: [crd.isecl.intel.com], resources: [hostattributes], verbs: [list, watch]}
`) }}
{{- end }}
