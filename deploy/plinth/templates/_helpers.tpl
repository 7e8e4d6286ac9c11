{{/* Names are fixed: a cluster has one Plinth, and its programs find these objects by name. */}}

{{- define "plinth.labels" -}}
app.kubernetes.io/name: plinth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
{{- end }}

{{- define "plinth.agentUser" -}}
system:serviceaccount:{{ .Release.Namespace }}:plinth-agent
{{- end }}

{{- define "plinth.aggregatorUser" -}}
system:serviceaccount:{{ .Release.Namespace }}:plinth-aggregator
{{- end }}

{{/*
A role and its binding. Takes a dict: root (the chart's context), name, account (a ServiceAccount of the
release), rules (YAML text), and namespace (for a Role; without it, a ClusterRole).
*/}}
{{- define "plinth.grant" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "plinth.labels" .root | nindent 4 }}
rules: {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "plinth.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account }}, namespace: {{ .root.Release.Namespace | quote }}}
{{ end }}

{{/* A ServiceAccount. Takes a dict: root and name. */}}
{{- define "plinth.account" -}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .name }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- include "plinth.labels" .root | nindent 4 }}
{{ end }}

{{/* The binding that makes a ValidatingAdmissionPolicy deny. Takes a dict: root and name. */}}
{{- define "plinth.deny" -}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .name }}
  labels: {{- include "plinth.labels" .root | nindent 4 }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
{{ end }}

{{/* The API version of MutatingAdmissionPolicy, or nothing where the cluster does not serve it. */}}
{{- define "plinth.mutatingPolicyAPI" -}}
{{- if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1beta1
{{- end -}}
{{- end }}

{{/* The fields that every webhook has. Takes a dict: root and path. The aggregator fills in caBundle. */}}
{{- define "plinth.webhook" -}}
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  {{- with .root.Values.aggregator.webhookURL }}
  url: {{ printf "%s%s" . $.path | quote }}
  {{- else }}
  service: {name: plinth-aggregator, namespace: {{ .root.Release.Namespace | quote }}, port: 443, path: {{ .path }}}
  {{- end }}
{{- end }}

{{/* Selects the namespaces that require trust. Never Plinth's own, or the aggregator could not start again. */}}
{{- define "plinth.requireTrusted" -}}
namespaceSelector:
  matchExpressions:
    - {key: plinth.dev/require-trusted, operator: In, values: ["true"]}
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Release.Namespace | quote }}]}
{{- end }}
