{{/* Every catalogue entry gets this file. Objects are named after the release, and so are their selectors. */}}

{{/* Takes a list: the chart's context and a component. */}}
{{- define "catalog.selector" -}}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "catalog.labels" -}}
{{ include "catalog.selector" . }}
app.kubernetes.io/name: {{ (first .).Chart.Name }}
app.kubernetes.io/managed-by: plinth
{{- end }}

{{/* The release's ServiceAccount, with a ClusterRole if there are rules. Takes a list: the chart's context and YAML. */}}
{{- define "catalog.account" -}}
{{- $root := first . }}
{{- $name := $root.Release.Name }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name | quote }}
  labels: {{- include "catalog.labels" (list $root "rbac") | nindent 4 }}
{{- with last . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plinth-addon-{{ $name }}
  labels: {{- include "catalog.labels" (list $root "rbac") | nindent 4 }}
rules: {{- . | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plinth-addon-{{ $name }}
  labels: {{- include "catalog.labels" (list $root "rbac") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plinth-addon-{{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name | quote }}, namespace: {{ $root.Release.Namespace | quote }}}
{{- end }}
{{- end }}

{{/*
The account of a marker, which offers its node's bridges as resources. RBAC cannot say "its own node", and a write of
a Node's status can change its labels, so admission keeps one bad node from reaching the others.
*/}}
{{- define "catalog.marker" -}}
{{ include "catalog.account" (list . `
- {apiGroups: [""], resources: [nodes], verbs: [get]}
- {apiGroups: [""], resources: [nodes/status], verbs: [get, update, patch]}
`) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plinth-addon-{{ .Release.Name }}
  labels: {{- include "catalog.labels" (list . "rbac") | nindent 4 }}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}]
  matchConditions:
    - {name: marker, expression: "request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}'"}
  validations:
    - expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name] &&
        object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({}) &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences
      message: a marker may change only its own node, and none of its metadata
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: plinth-addon-{{ .Release.Name }}
  labels: {{- include "catalog.labels" (list . "rbac") | nindent 4 }}
spec: {policyName: plinth-addon-{{ .Release.Name }}, validationActions: [Deny]}
{{- end }}

{{/* On OpenShift, lets the release's account run privileged pods. */}}
{{- define "catalog.privileged" -}}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-privileged
  labels: {{- include "catalog.labels" (list . "rbac") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:openshift:scc:privileged"}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name | quote }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
{{- end }}

{{/*
A DaemonSet up to its containers. Takes a dict: root, component, and optionally checksum, which restarts the pods when
it changes. They use the host's network, since they are what sets up the other. They tolerate a node that is not ready,
which it is not until it has a network.
*/}}
{{- define "catalog.daemonSet" -}}
{{- $labels := list .root .component }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .root.Release.Name }}-{{ .component }}
  labels: {{- include "catalog.labels" $labels | nindent 4 }}
  {{- if eq .component "cleanup" }}
  annotations: {plinth.dev/cleanup: "true"}
  {{- end }}
spec:
  selector:
    matchLabels: {{- include "catalog.selector" $labels | nindent 6 }}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 10%}}
  template:
    metadata:
      labels: {{- include "catalog.labels" $labels | nindent 8 }}
      {{- with .checksum }}
      annotations: {checksum/config: {{ sha256sum . | quote }}}
      {{- end }}
    spec:
      serviceAccountName: {{ .root.Release.Name | quote }}
      priorityClassName: system-node-critical
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: node.kubernetes.io/not-ready, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
{{- end }}

{{/* What every container has. Takes its image. */}}
{{- define "catalog.container" -}}
image: {{ . | quote }}
imagePullPolicy: IfNotPresent
terminationMessagePolicy: FallbackToLogsOnError
resources: {requests: {cpu: 10m, memory: 32Mi}}
{{- end }}

{{- define "catalog.idle" -}}
command: [/bin/sh, -c, "trap 'exit 0' TERM; sleep 2147483647 & wait"]
{{- end }}

{{- define "catalog.nodeName" -}}
valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
{{- end }}

{{/*
The DaemonSet that Plinth runs when the addon is removed. A pod is ready only once its script has succeeded in the
host's folder. Takes a dict: root, folder and script.
*/}}
{{- define "catalog.cleanup" -}}
{{ include "catalog.daemonSet" (dict "root" .root "component" "cleanup") }}
      automountServiceAccountToken: false
      initContainers:
        - name: clean
          {{- include "catalog.container" .root.Values.image | nindent 10 }}
          command: [/bin/sh, -ec, {{ .script | trim | quote }}]
          workingDir: /host
          securityContext: {privileged: true}
          volumeMounts: [{name: host, mountPath: /host}]
      containers:
        - name: done
          {{- include "catalog.container" .root.Values.image | nindent 10 }}
          {{- include "catalog.idle" . | nindent 10 }}
      volumes:
        - {name: host, hostPath: {path: {{ .folder | quote }}, type: DirectoryOrCreate}}
{{- end }}
