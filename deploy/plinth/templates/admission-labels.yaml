{{- /*
Only the aggregator raises trust. NodeRestriction keeps kubelets off these labels, but it may be off, and
it does not bind a controller that copies labels onto Nodes, as Karpenter does. Others may remove the
labels, which grants nothing and lets Plinth be uninstalled.
*/ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plinth-trust-labels
  labels: {{- include "plinth.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: not-aggregator
      expression: request.userInfo.username != '{{ include "plinth.aggregatorUser" . }}'
  variables:
    - {name: labels, expression: 'object.metadata.?labels.orValue({})'}
    - {name: oldLabels, expression: 'oldObject == null ? {} : oldObject.metadata.?labels.orValue({})'}
    - name: set
      expression: >-
        variables.labels.filter(k, k.contains('plinth.node-restriction.kubernetes.io/') &&
          !(k in variables.oldLabels && variables.oldLabels[k] == variables.labels[k]))
  validations:
    - expression: >-
        variables.set.all(k, k in [
          'plinth.node-restriction.kubernetes.io/released',
          'plinth.node-restriction.kubernetes.io/maintenance',
          'plinth.node-restriction.kubernetes.io/aggregator'])
      reason: Forbidden
      message: only the Plinth aggregator sets trust labels; they follow from a node's evidence
    - expression: >-
        !('system:nodes' in request.userInfo.?groups.orValue([])) || (size(variables.set) == 0 &&
          variables.oldLabels.all(k, k in variables.labels || !k.contains('plinth.node-restriction.kubernetes.io/')))
      reason: Forbidden
      message: a kubelet may not change Plinth's labels
{{ include "plinth.deny" (dict "root" . "name" "plinth-trust-labels") }}
