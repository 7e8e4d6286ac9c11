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

{{/* Selects the pods of one component. Takes a dict: root and component. */}}
{{- define "plinth.selector" -}}
app.kubernetes.io/name: plinth
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{/* The metadata of a component's object, named plinth-COMPONENT. Takes a dict: root and component. */}}
{{- define "plinth.metadata" -}}
name: plinth-{{ .component }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "plinth.labels" .root | nindent 2 }}
  app.kubernetes.io/component: {{ .component }}
{{- end }}

{{/* The metadata of a component's pods. Takes a dict: root, component, and values with podLabels and podAnnotations. */}}
{{- define "plinth.podMetadata" -}}
labels: {{- merge (include "plinth.selector" . | fromYaml) (.values.podLabels | default dict) | toYaml | nindent 2 }}
{{- with .values.podAnnotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* What every pod has. */}}
{{- define "plinth.pod" -}}
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{/* What every container has. */}}
{{- define "plinth.container" -}}
{{- with .Values.image -}}
image: {{ printf "%s:%s%s" .repository (.tag | default $.Chart.AppVersion) (empty .digest | ternary "" (printf "@%s" .digest)) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* The securityContext of a container with no privilege, which runs as the given user. */}}
{{- define "plinth.confined" -}}
securityContext:
  runAsUser: {{ . }}
  runAsGroup: {{ . }}
  runAsNonRoot: {{ ne . 0 }}
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* Where an agent runs: on every node, whatever its taints, with or without a CNI. */}}
{{- define "plinth.everyNode" -}}
hostNetwork: true
tolerations: [{operator: Exists}]
{{- with .Values.agent.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
{{- with .Values.agent.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.agent.affinity }}
affinity: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Where a pod runs whose token can mark any node. It ends inside affinity, for the caller to add to. */}}
{{- define "plinth.vouchedNode" -}}
{{- $aggregator := .Values.aggregator -}}
{{- range $aggregator.tolerations }}
{{- if or (not .key) (eq .key $.Values.taints.untrusted) }}
{{- fail (printf "aggregator.tolerations: each needs a key other than %s, or an Untrusted node could get the aggregator's token" $.Values.taints.untrusted) }}
{{- end }}
{{- end }}
{{- $controlPlane := `{matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]}` }}
{{- $labelled := `{matchExpressions: [{key: plinth.node-restriction.kubernetes.io/aggregator, operator: In, values: ["true"]}]}` -}}
hostNetwork: {{ $aggregator.hostNetwork }}
{{- with $aggregator.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
nodeSelector: {{- merge (dict "kubernetes.io/os" "linux") ($aggregator.nodeSelector | default dict) | toYaml | nindent 2 }}
tolerations:
  - {key: {{ .Values.taints.unverified | quote }}, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: CriticalAddonsOnly, operator: Exists}
  {{- with $aggregator.tolerations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
affinity:
  nodeAffinity:
    {{- if eq $aggregator.placement "Required" }}
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{{ $controlPlane }}, {{ $labelled }}]
    {{- else }}
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 100, preference: {{ $controlPlane }}}
      - {weight: 100, preference: {{ $labelled }}}
    {{- end }}
{{- end }}

{{/* How the agent gets its TPM: DevicePlugin, Privileged or Simulated. */}}
{{- define "plinth.tpmAccess" -}}
{{ .Values.trial.enabled | ternary "Simulated" .Values.agent.tpm.access }}
{{- end }}

{{/*
The extended resource that stands for the TPM. It is named after the device, so that after a change of
agent.tpm.path a new agent waits for the new plugin.
*/}}
{{- define "plinth.tpmResource" -}}
tpm.plinth.dev/{{ base .Values.agent.tpm.path }}
{{- end }}

{{/*
The node's folders that hold the TPM and securityfs, as volumes, or as mounts under /host if "mounts" is
set. Takes a dict: root and mounts. Mounting the two themselves would fail on a node that lacks either.
*/}}
{{- define "plinth.hostFolders" -}}
{{- range $i, $folder := list (dir .root.Values.agent.tpm.path) (dir .root.Values.agent.securityfs) | uniq }}
{{- if $.mounts }}
- {name: host-{{ $i }}, mountPath: {{ printf "/host%s" $folder | quote }}, readOnly: true, recursiveReadOnly: IfPossible}
{{- else }}
- {name: host-{{ $i }}, hostPath: {path: {{ $folder | quote }}, type: Directory}}
{{- end }}
{{- end }}
{{- end }}
