{{- with .Values.features.propagation }}
{{- if .enabled }}
{{ include "plinth.grant" (dict "root" $ "name" "plinth-aggregator-propagation" "account" "plinth-aggregator" "rules" `
- {apiGroups: [plinth.dev], resources: [memberclusters, propagations], verbs: [get, list, watch, patch]}
- {apiGroups: [plinth.dev], resources: [memberclusters/status, propagations/status], verbs: [patch]}
`) }}
{{- /* The members' kubeconfigs are in Plinth's namespace. */}}
{{ include "plinth.grant" (dict "root" $ "name" "plinth-aggregator-propagation" "account" "plinth-aggregator" "namespace" $.Release.Namespace "rules" `
- {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
- {apiGroups: [""], resources: [serviceaccounts], resourceNames: [plinth-propagation], verbs: [impersonate]}
`) }}
{{- /*
The objects that travel are read and written as this account, which runs no pod. Its rights are the limit
of what any Propagation can reach, and the admission policies that trust the aggregator do not trust it.
*/}}
{{ include "plinth.account" (dict "root" $ "name" "plinth-propagation") }}
{{- /* Wide rights, or the right to push these kinds, must not let the aggregator change who is trusted or who may do what. */}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plinth-propagation
  labels: {{- include "plinth.labels" $ | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [plinth.dev, rbac.authorization.k8s.io]
        apiVersions: ["*"]
        resources: ["*/*"]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: propagation
      expression: request.userInfo.username == 'system:serviceaccount:{{ $.Release.Namespace }}:plinth-propagation'
  validations:
    - expression: >-
        request.operation == 'UPDATE' &&
        ['spec', 'status', 'rules', 'aggregationRule', 'subjects'].all(k, object[?k] == oldObject[?k]) &&
        ['labels', 'annotations', 'ownerReferences'].all(k, object.metadata[?k] == oldObject.metadata[?k])
      message: propagation may change only the finalizers of Plinth's and RBAC's objects
      reason: Forbidden
{{ include "plinth.deny" (dict "root" $ "name" "plinth-propagation") }}
{{- $rules := list }}
{{- range $grant := list (dict "kinds" .push "verbs" (list "get" "list" "watch" "patch")) (dict "kinds" .pull "verbs" (list "get" "list" "watch" "patch" "create" "delete")) }}
{{- range $grant.kinds }}
{{- $rules = append $rules (dict "apiGroups" .apiGroups "resources" .resources "verbs" $grant.verbs) }}
{{- $statuses := list }}
{{- range .resources }}{{ $statuses = append $statuses (printf "%s/status" .) }}{{ end }}
{{- $rules = append $rules (dict "apiGroups" .apiGroups "resources" $statuses "verbs" (list "patch")) }}
{{- end }}
{{- end }}
{{- $namespaces := .namespaces | default list }}
{{- if not $rules }}
{{- else if has "*" $namespaces }}
{{ include "plinth.grant" (dict "root" $ "name" "plinth-propagation" "account" "plinth-propagation" "rules" (toYaml $rules)) }}
{{- else }}
{{- range uniq $namespaces }}
{{ include "plinth.grant" (dict "root" $ "name" "plinth-propagation" "account" "plinth-propagation" "namespace" . "rules" (toYaml $rules)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
