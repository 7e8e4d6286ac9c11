apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: plinth
  labels: {{- include "plinth.labels" . | nindent 4 }}
webhooks:
  # Fails open: an aggregator that is down must not stop nodes from joining.
  - name: node.plinth.dev
    {{- include "plinth.webhook" (dict "root" . "path" "/admit/node") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [nodes]}
    matchConditions:
      - name: not-tainted
        expression: "!object.?spec.?taints.orValue([]).exists(t, t.key == '{{ .Values.taints.unverified }}' && t.effect == 'NoSchedule')"
  {{- if not (include "plinth.mutatingPolicyAPI" .) }}
  - name: steer.plinth.dev
    {{- include "plinth.webhook" (dict "root" . "path" "/admit/steer") | nindent 4 }}
    {{- include "plinth.requireTrusted" . | nindent 4 }}
    failurePolicy: Fail
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: plinth
  labels: {{- include "plinth.labels" . | nindent 4 }}
# These fail closed, for the namespaces that ask for it. They cover each way in which a pod gets a node.
webhooks:
  - name: pod.plinth.dev
    {{- include "plinth.webhook" (dict "root" . "path" "/admit/pod") | nindent 4 }}
    {{- include "plinth.requireTrusted" . | nindent 4 }}
    failurePolicy: Fail
    timeoutSeconds: 5
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    matchConditions:
      - {name: names-its-node, expression: "object.spec.?nodeName.orValue('') != ''"}
  - name: binding.plinth.dev
    {{- include "plinth.webhook" (dict "root" . "path" "/admit/binding") | nindent 4 }}
    {{- include "plinth.requireTrusted" . | nindent 4 }}
    failurePolicy: Fail
    timeoutSeconds: 5
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/binding, bindings]}
