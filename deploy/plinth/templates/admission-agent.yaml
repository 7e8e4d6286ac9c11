{{- /* An agent can lower its own node's trust, and do nothing else to any Node. */ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plinth-agent-own-node
  labels: {{- include "plinth.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # A write to nodes/status can change labels too.
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: agent
      expression: request.userInfo.username == '{{ include "plinth.agentUser" . }}'
  variables:
    - {name: extra, expression: 'request.userInfo.?extra.orValue({})'}
    - {name: labels, expression: 'object.metadata.?labels.orValue({})'}
    - {name: oldLabels, expression: 'oldObject.metadata.?labels.orValue({})'}
    - {name: taints, expression: 'object.?spec.?taints.orValue([])'}
    - {name: oldTaints, expression: 'oldObject.?spec.?taints.orValue([])'}
    - {name: spec, expression: 'dyn(object).?spec.orValue({})'}
    - {name: oldSpec, expression: 'dyn(oldObject).?spec.orValue({})'}
    - name: enforced
      expression: >-
        variables.oldLabels[?'plinth.node-restriction.kubernetes.io/released'].orValue('') == 'true' ? '' :
        variables.oldLabels[?'plinth.node-restriction.kubernetes.io/enforced'].orValue('')
  validations:
    - expression: request.operation == 'UPDATE' && request.?subResource.orValue('') == ''
      reason: Forbidden
      message: a Plinth agent may not create or delete a Node, or write its status
    - expression: >-
        variables.extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name] &&
        variables.extra[?'authentication.kubernetes.io/node-uid'].orValue([object.metadata.uid]) == [object.metadata.uid]
      reason: Forbidden
      message: a Plinth agent may change only the Node that its token names
    - expression: >-
        variables.labels.all(k, k.startsWith('platform.plinth.dev/') ||
          (k in variables.oldLabels && variables.oldLabels[k] == variables.labels[k])) &&
        variables.oldLabels.all(k, k in variables.labels || k.startsWith('platform.plinth.dev/') ||
          (k == 'plinth.node-restriction.kubernetes.io/trusted' && variables.oldLabels[k] == 'true'))
      reason: Forbidden
      message: a Plinth agent may only set platform.plinth.dev/ labels and remove the trusted label when it is true
    - expression: size(variables.labels.filter(k, k.startsWith('platform.plinth.dev/'))) <= 64
      reason: Forbidden
      message: a Node may have at most 64 platform.plinth.dev/ labels
    - expression: >-
        variables.oldTaints.all(t, t in variables.taints) &&
        variables.taints.all(t, t in variables.oldTaints || (variables.enforced == 'taints' &&
          t.key == '{{ .Values.taints.unverified }}' && t.effect == 'NoSchedule' && t.?value.orValue('') == ''))
      reason: Forbidden
      message: a Plinth agent may only add the unverified taint, and only to a node that is under enforcement and not released
    - expression: >-
        variables.spec.all(k, k == 'taints' || (k in variables.oldSpec && variables.oldSpec[k] == variables.spec[k])) &&
        variables.oldSpec.all(k, k == 'taints' || k in variables.spec)
      reason: Forbidden
      message: a Plinth agent may not change a Node's spec
    - expression: >-
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?generateName == oldObject.metadata.?generateName &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences
      reason: Forbidden
      message: a Plinth agent may not change a Node's annotations, finalizers or owner references
{{ include "plinth.deny" (dict "root" . "name" "plinth-agent-own-node") }}
