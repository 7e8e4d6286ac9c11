{{- if eq (include "plinth.tpmAccess" .) "DevicePlugin" }}
{{- /* It has pods of its own, since the agent's cannot be scheduled until it runs. */}}
{{- $self := dict "root" . "component" "device-plugin" "values" .Values.agent }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "plinth.metadata" $self | nindent 2 }}
spec:
  revisionHistoryLimit: 3
  updateStrategy:
    rollingUpdate:
      maxUnavailable: {{ .Values.agent.maxUnavailable }}
  selector:
    matchLabels: {{- include "plinth.selector" $self | nindent 6 }}
  template:
    metadata: {{- include "plinth.podMetadata" $self | nindent 6 }}
    spec:
      automountServiceAccountToken: false
      {{- include "plinth.pod" . | nindent 6 }}
      {{- include "plinth.everyNode" . | nindent 6 }}
      terminationGracePeriodSeconds: 10
      securityContext: {{- toYaml (.Values.agent.podSecurityContext | default dict) | nindent 8 }}
      containers:
        - name: device-plugin
          {{- include "plinth.container" . | nindent 10 }}
          command: [plinth-tpm, offer]
          args:
            - {{ printf "--resource=%s" (include "plinth.tpmResource" .) | quote }}
            - {{ printf "--tpm=%s" .Values.agent.tpm.path | quote }}
            - {{ printf "--securityfs=%s" .Values.agent.securityfs | quote }}
            - --log-level={{ .Values.logLevel }}
          resources: {{- toYaml .Values.devicePlugin.resources | nindent 12 }}
          {{- /* The kubelet's folder is root's. */}}
          {{- include "plinth.confined" 0 | nindent 10 }}
          volumeMounts:
            - {name: plugins, mountPath: /var/lib/kubelet/device-plugins}
            {{- include "plinth.hostFolders" (dict "root" . "mounts" true) | trim | nindent 12 }}
      volumes:
        - {name: plugins, hostPath: {path: {{ .Values.devicePlugin.directory | quote }}, type: Directory}}
        {{- include "plinth.hostFolders" (dict "root" .) | trim | nindent 8 }}
---
{{- /*
Pod Security does not look at extended resources. Whoever holds the TPM can extend its PCRs and use its
keys, and whoever holds securityfs can read the names of all files that were run.
*/}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plinth-tpm-agent-only
  labels: {{- include "plinth.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Release.Namespace | quote }}]}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
    # An extended resource must have a limit.
    - expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).all(c,
          !dyn(c).?resources.?limits.orValue({}).exists(name, name.startsWith('tpm.plinth.dev/')))
      reason: Forbidden
      message: the resources under tpm.plinth.dev/ are for the Plinth agent alone
{{ include "plinth.deny" (dict "root" . "name" "plinth-tpm-agent-only") }}
{{- end }}
