{{- /* The CLI calls the aggregator with a token for this account. Other callers bind their own to the same rules. */ -}}
{{ include "plinth.account" (dict "root" . "name" "plinth-reader") }}
{{ include "plinth.grant" (dict "root" . "name" "plinth-reader" "account" "plinth-reader" "rules" `
- {apiGroups: [plinth.dev], resources: [nodereports/report, nodereports/evidence], verbs: [get]}
`) }}
