{{- if .Values.features.vault.enabled }}
{{ include "plinth.grant" (dict "root" . "name" "plinth-aggregator-vault" "account" "plinth-aggregator" "rules" `
- {apiGroups: [plinth.dev], resources: [vaultunseals], verbs: [get, list, watch]}
- {apiGroups: [plinth.dev], resources: [vaultunseals/status], verbs: [update]}
`) }}
{{- /*
The aggregator cannot write a VaultUnseal itself, so an order to rewrap shares that an agent reads there
is not the aggregator's. It gets tokens for one ServiceAccount only, which needs no rights in the cluster.
*/}}
{{- $aggregator := `
- {apiGroups: [""], resources: [secrets, configmaps], verbs: [list, watch]}
- {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [plinth-unseal], verbs: [create]}
` }}
{{- $agent := `
- {apiGroups: [plinth.dev], resources: [vaultunseals], verbs: [get]}
` }}
{{- if has "*" .Values.features.vault.namespaces }}
{{ include "plinth.grant" (dict "root" . "name" "plinth-aggregator-vault-shares" "account" "plinth-aggregator" "rules" $aggregator) }}
{{ include "plinth.grant" (dict "root" . "name" "plinth-agent-vault" "account" "plinth-agent" "rules" $agent) }}
{{- else }}
{{- range uniq .Values.features.vault.namespaces }}
{{ include "plinth.grant" (dict "root" $ "name" "plinth-aggregator-vault-shares" "account" "plinth-aggregator" "namespace" . "rules" $aggregator) }}
{{ include "plinth.grant" (dict "root" $ "name" "plinth-agent-vault" "account" "plinth-agent" "namespace" . "rules" $agent) }}
{{- end }}
{{- end }}
{{- end }}
