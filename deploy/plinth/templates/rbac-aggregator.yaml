{{ include "plinth.account" (dict "root" . "name" "plinth-aggregator") }}
{{ include "plinth.grant" (dict "root" . "name" "plinth-aggregator" "account" "plinth-aggregator" "rules" `
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
- {apiGroups: [""], resources: [pods, namespaces], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
- {apiGroups: [plinth.dev], resources: [trustpolicies, revocations], verbs: [get, list, watch]}
- {apiGroups: [plinth.dev], resources: [clusterconfigs], verbs: [get, list, watch, create]}
- {apiGroups: [plinth.dev], resources: [enrollments, nodereports], verbs: [get, list, watch, create, delete]}
- apiGroups: [plinth.dev]
  resources: [clusterconfigs/status, trustpolicies/status, enrollments/status, revocations/status, nodereports/status]
  verbs: [update, patch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  resourceNames: [plinth]
  verbs: [get, list, watch, patch]
`) }}
{{ include "plinth.grant" (dict "root" . "name" "plinth-aggregator" "account" "plinth-aggregator" "namespace" .Release.Namespace "rules" `
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [plinth-aggregator, plinth-settings], verbs: [update]}
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- {apiGroups: [""], resources: [secrets], resourceNames: [plinth-aggregator], verbs: [get, update]}
- {apiGroups: [""], resources: [pods], verbs: [patch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [plinth-aggregator], verbs: [get, update]}
`) }}
