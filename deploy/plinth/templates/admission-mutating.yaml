{{- /* These run inside the API server, so they work while the aggregator is down. */ -}}
{{- with include "plinth.mutatingPolicyAPI" . }}
apiVersion: {{ . }}
kind: MutatingAdmissionPolicy
metadata:
  name: plinth-taint-new-nodes
  labels: {{- include "plinth.labels" $ | nindent 4 }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  paramKind: {apiVersion: plinth.dev/v1alpha1, kind: TrustPolicy}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [nodes]}
  variables:
    - {name: labels, expression: 'object.metadata.?labels.orValue({})'}
    - name: released
      expression: >-
        variables.labels[?'plinth.node-restriction.kubernetes.io/released'].orValue('') == 'true' ||
        params.metadata.?annotations[?'plinth.dev/released'].orValue('') == 'true'
    # Either version may be the one in force. If it is not, the aggregator takes the taint off again.
    - name: selected
      expression: >-
        [params.spec, params.?status.?applied.orValue(params.spec)].exists(spec,
          spec.mode == 'Enforce' && spec.action != 'Label' &&
          spec.?nodeSelector.?matchLabels.orValue({}).all(k,
            k in variables.labels && variables.labels[k] == spec.nodeSelector.matchLabels[k]) &&
          spec.?nodeSelector.?matchExpressions.orValue([]).all(e,
            (e.key in variables.labels && (e.operator.endsWith('In') ? variables.labels[e.key] in e.values : true)) ==
            (e.operator in ['In', 'Exists'])))
    - name: tainted
      expression: object.?spec.?taints.orValue([]).exists(t, t.key == '{{ $.Values.taints.unverified }}' && t.effect == 'NoSchedule')
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !variables.selected || variables.released || variables.tainted ? [] :
          (object.?spec.?taints.hasValue() ? [] : [JSONPatch{op: 'add', path: '/spec/taints', value: []}]) +
          [JSONPatch{op: 'add', path: '/spec/taints/-', value: {'key': '{{ $.Values.taints.unverified }}', 'effect': 'NoSchedule'}}]
---
apiVersion: {{ . }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: plinth-taint-new-nodes
  labels: {{- include "plinth.labels" $ | nindent 4 }}
spec:
  policyName: plinth-taint-new-nodes
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
# Tells the scheduler which nodes the binding webhook will allow.
apiVersion: {{ . }}
kind: MutatingAdmissionPolicy
metadata:
  name: plinth-steer-pods
  labels: {{- include "plinth.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  matchConstraints:
    {{- include "plinth.requireTrusted" $ | nindent 4 }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - {name: needs-scheduling, expression: "object.spec.?nodeName.orValue('') == ''"}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.spec.nodeSelector) ? [] : [JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {}}]) +
          ['trusted', 'attested'].map(name,
            JSONPatch{op: 'add', path: '/spec/nodeSelector/plinth.node-restriction.kubernetes.io~1' + name, value: 'true'})
---
apiVersion: {{ . }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: plinth-steer-pods
  labels: {{- include "plinth.labels" $ | nindent 4 }}
spec:
  policyName: plinth-steer-pods
{{- end }}
