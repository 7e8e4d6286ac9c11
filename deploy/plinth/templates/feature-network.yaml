{{- if .Values.features.networkBaselines.enabled }}
{{ include "plinth.grant" (dict "root" . "name" "plinth-network" "account" "plinth-aggregator" "rules" `
- {apiGroups: [plinth.dev], resources: [networkbaselines], verbs: [get, list, watch, patch]}
- {apiGroups: [plinth.dev], resources: [networkbaselines/status], verbs: [update]}
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [""], resources: [pods], verbs: [patch]}
- apiGroups: [policy.networking.k8s.io]
  resources: [clusternetworkpolicies, adminnetworkpolicies]
  verbs: [get, list, watch, create]
- apiGroups: [policy.networking.k8s.io]
  resources: [clusternetworkpolicies, adminnetworkpolicies]
  resourceNames: [plinth-quarantine]
  verbs: [update, delete]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicybindings]
  resourceNames: [plinth-hold-new-namespaces]
  verbs: [get, list, watch]
`) }}
---
{{- /*
Whoever may edit a pod, and a kubelet through pods/status, could otherwise lift its quarantine. Someone
who may edit TrustPolicies could switch quarantine off anyway, so may remove the label in an emergency.
The selector matches if the old or the new object has the label, so other pods cost nothing.
*/}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plinth-quarantine-label
  labels: {{- include "plinth.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: plinth.dev/quarantined, operator: Exists}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/status, pods/binding, bindings]}
  matchConditions:
    - name: not-aggregator
      expression: request.userInfo.username != '{{ include "plinth.aggregatorUser" . }}'
  variables:
    - {name: now, expression: "object.metadata.?labels[?'plinth.dev/quarantined']"}
    - {name: before, expression: "oldObject == null ? optional.none() : oldObject.metadata.?labels[?'plinth.dev/quarantined']"}
  validations:
    - expression: >-
        variables.now == variables.before ||
          (!variables.now.hasValue() && authorizer.group('plinth.dev').resource('trustpolicies').check('update').allowed())
      reason: Forbidden
      message: only the Plinth aggregator sets the label plinth.dev/quarantined; it follows from the trust of the pod's node
{{ include "plinth.deny" (dict "root" . "name" "plinth-quarantine-label") }}
---
{{- /* The right to patch a pod would let the aggregator change its image. It needs one label. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plinth-quarantine-only
  labels: {{- include "plinth.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
    - name: aggregator
      expression: request.userInfo.username == '{{ include "plinth.aggregatorUser" . }}'
    - name: not-its-own
      expression: request.namespace != '{{ .Release.Namespace }}' && !oldObject.metadata.?labels[?'applied.plinth.dev/by'].hasValue()
  validations:
    - expression: object.spec == oldObject.spec
      reason: Forbidden
      message: the Plinth aggregator may label a pod, but not change its spec
{{ include "plinth.deny" (dict "root" . "name" "plinth-quarantine-only") }}
{{- end }}
