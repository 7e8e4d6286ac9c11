{{- if and .Values.features.networkBaselines.enabled .Values.features.networkBaselines.holdNewNamespaces }}
{{ include "plinth.grant" (dict "root" . "name" "plinth-hold-new-namespaces" "account" "plinth-aggregator" "rules" `
- {apiGroups: [""], resources: [namespaces], verbs: [patch]}
`) }}
---
{{- /*
The mark is the namespace's own UID, which nobody knows before it is created, so a copy is not ready.
CEL's type for namespaceObject spells that field otherwise than the object does, hence dyn.
*/}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plinth-hold-new-namespaces
  labels: {{- include "plinth.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ .Release.Namespace | quote }}]}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    - expression: >-
        namespaceObject.metadata.?annotations[?'plinth.dev/network-baselines-ready'].orValue('') == dyn(namespaceObject.metadata).uid
      reason: Forbidden
      messageExpression: >-
        'the namespace does not have its network baselines yet; try again, or see: plinth explain namespace ' + request.namespace
{{ include "plinth.deny" (dict "root" . "name" "plinth-hold-new-namespaces") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plinth-namespace-ready
  labels: {{- include "plinth.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [namespaces, namespaces/status, namespaces/finalize]}
  variables:
    - name: aggregator
      expression: request.userInfo.username == '{{ include "plinth.aggregatorUser" . }}'
    - name: marks
      expression: >-
        [oldObject, object].map(o, o.metadata.?annotations[?'plinth.dev/network-baselines-ready'].orValue('') == o.metadata.uid)
  validations:
    - expression: >-
        variables.aggregator || variables.marks[0] || !variables.marks[1] ||
          authorizer.group('plinth.dev').resource('networkbaselines').check('update').allowed()
      reason: Forbidden
      message: only the Plinth aggregator, or someone who may edit NetworkBaselines, marks a namespace as ready for pods
    {{- /* The right to patch a namespace would let the aggregator change its Pod Security level. */}}
    - expression: >-
        !variables.aggregator || object.metadata.?labels == oldObject.metadata.?labels ||
          authorizer.group('').resource('namespaces').check('create').allowed()
      reason: Forbidden
      message: the Plinth aggregator may mark a namespace as ready, but not change its labels
{{ include "plinth.deny" (dict "root" . "name" "plinth-namespace-ready") }}
{{- end }}
