{{- with .Values.features.addons }}
{{- if .enabled }}
{{ include "plinth.grant" (dict "root" $ "name" "plinth-aggregator-addons" "account" "plinth-aggregator" "rules" `
- {apiGroups: [plinth.dev], resources: [addons], verbs: [get, list, watch, patch]}
- {apiGroups: [plinth.dev], resources: [addons/status], verbs: [update, patch]}
`) }}
{{- $accounts := prepend (.serviceAccounts | default list) "plinth-addons" | uniq }}
{{ include "plinth.grant" (dict "root" $ "name" "plinth-aggregator-addons" "account" "plinth-aggregator" "namespace" $.Release.Namespace "rules" (printf `
- {apiGroups: [""], resources: [serviceaccounts], resourceNames: %s, verbs: [impersonate]}
` (toJson $accounts))) }}
{{- /*
The addons' objects are watched, and by default written, as this account. It runs no pod, and the admission
policies that trust the aggregator do not trust it. A chart can hold any kind, so it watches them all.
*/}}
{{ include "plinth.account" (dict "root" $ "name" "plinth-addons") }}
{{ include "plinth.grant" (dict "root" $ "name" "plinth-addons" "account" "plinth-addons" "rules" `
- {apiGroups: ["*"], resources: ["*"], verbs: [list, watch]}
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
`) }}
{{- /* Each addon's release is stored in a Secret here. */}}
{{ include "plinth.grant" (dict "root" $ "name" "plinth-addons" "account" "plinth-addons" "namespace" $.Release.Namespace "rules" `
- {apiGroups: [""], resources: [secrets], verbs: [get, create, update, delete]}
`) }}
{{- with .clusterRole }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  # A binding's role cannot change, so its name must.
  name: {{ printf "plinth-addons-%s" . | quote }}
  labels: {{- include "plinth.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote . }}}
subjects:
  - {kind: ServiceAccount, name: plinth-addons, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
{{- end }}
