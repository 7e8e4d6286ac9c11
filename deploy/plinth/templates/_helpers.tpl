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
