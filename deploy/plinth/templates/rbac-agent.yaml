{{- /* RBAC cannot say "its own Node only": the plinth-agent-own-node admission policy does. */ -}}
{{ include "plinth.account" (dict "root" . "name" "plinth-agent") }}
{{ include "plinth.grant" (dict "root" . "name" "plinth-agent" "account" "plinth-agent" "rules" `
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
`) }}
{{ include "plinth.grant" (dict "root" . "name" "plinth-agent" "account" "plinth-agent" "namespace" .Release.Namespace "rules" `
- {apiGroups: [""], resources: [configmaps], resourceNames: [plinth-aggregator], verbs: [get, list, watch]}
`) }}
{{- /* Events about Nodes live in the default namespace. */}}
{{ include "plinth.grant" (dict "root" . "name" "plinth-agent-events" "account" "plinth-agent" "namespace" "default" "rules" `
- {apiGroups: [""], resources: [events], verbs: [create]}
`) }}
