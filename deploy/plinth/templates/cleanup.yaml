{{- if .Values.cleanup.enabled }}
{{- $self := dict "root" . "component" "cleanup" "values" .Values.aggregator }}
{{- $rules := `
- {apiGroups: [""], resources: [nodes, namespaces], verbs: [get, list, patch]}
- {apiGroups: [""], resources: [pods], verbs: [list, patch]}
- {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], resourceNames: [plinth-agent, plinth-aggregator], verbs: [delete]}
- apiGroups: [admissionregistration.k8s.io]
  resources:
    [validatingwebhookconfigurations, mutatingwebhookconfigurations, validatingadmissionpolicies,
     validatingadmissionpolicybindings, mutatingadmissionpolicies, mutatingadmissionpolicybindings]
  verbs: [list, delete]
- {apiGroups: [policy.networking.k8s.io], resources: [clusternetworkpolicies, adminnetworkpolicies], resourceNames: [plinth-quarantine], verbs: [delete]}
- {apiGroups: [plinth.dev], resources: [clusterconfigs], verbs: [get]}
- {apiGroups: [plinth.dev], resources: [addons, networkbaselines, propagations], verbs: [list, patch]}
` }}
{{- if .Values.cleanup.delete }}
{{- $rules = print $rules "- {apiGroups: [plinth.dev], resources: [addons, networkbaselines, propagations, enrollments, nodereports], verbs: [list, delete]}\n" }}
{{- end }}
{{- /* For the finalizers on a Propagation's sources. */}}
{{- if .Values.features.propagation.enabled }}
{{- range concat (.Values.features.propagation.push | default list) (.Values.features.propagation.pull | default list) }}
{{- $rules = printf "%s- %s\n" $rules (dict "apiGroups" .apiGroups "resources" .resources "verbs" (list "list" "watch" "patch") | toJson) }}
{{- end }}
{{- end }}
{{- $here := `
- {apiGroups: [apps], resources: [deployments, daemonsets], verbs: [list, delete]}
- {apiGroups: [""], resources: [secrets, configmaps], resourceNames: [plinth-aggregator, plinth-settings], verbs: [delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [plinth-aggregator], verbs: [get, delete]}
` }}
{{- /* These rights exist only while an uninstall runs. */}}
{{- $rights := print (include "plinth.account" (dict "root" . "name" "plinth-cleanup"))
  (include "plinth.grant" (dict "root" . "name" "plinth-cleanup" "account" "plinth-cleanup" "rules" $rules))
  (include "plinth.grant" (dict "root" . "name" "plinth-cleanup" "account" "plinth-cleanup" "namespace" .Release.Namespace "rules" $here)) }}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- range splitList "---\n" $rights | compact }}
---
{{ merge (fromYaml .) (dict "metadata" (dict "annotations" $hook)) | toYaml }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "plinth.metadata" $self | nindent 2 }}
  annotations: {{- merge (dict "helm.sh/hook-weight" "1") $hook | toYaml | nindent 4 }}
spec:
  backoffLimit: 2
  template:
    metadata: {{- include "plinth.podMetadata" $self | nindent 6 }}
    spec:
      serviceAccountName: plinth-cleanup
      restartPolicy: Never
      {{- include "plinth.pod" . | nindent 6 }}
      {{- include "plinth.vouchedNode" . | nindent 6 }}
      containers:
        - name: cleanup
          {{- include "plinth.container" . | nindent 10 }}
          command: [plinth, cleanup, --yes]
          args:
            - --namespace={{ .Release.Namespace }}
            - --taint={{ .Values.taints.unverified }},{{ .Values.taints.untrusted }}
            {{- with .Values.cleanup.delete }}
            - --delete={{ join "," . }}
            {{- end }}
          {{- with .Values.aggregator.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          {{- include "plinth.confined" 65532 | nindent 10 }}
{{- end }}
