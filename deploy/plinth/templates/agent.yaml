{{- $self := dict "root" . "component" "agent" "values" .Values.agent }}
{{- $access := include "plinth.tpmAccess" . }}
{{- with .Values.agent }}
{{- $resources := deepCopy (.resources | default dict) }}
{{- $security := deepCopy (.securityContext | default dict) }}
{{- if eq $access "DevicePlugin" }}
{{- $resources = merge $resources (dict "limits" (dict (include "plinth.tpmResource" $) "1")) }}
{{- else if eq $access "Privileged" }}
{{- $security = set (omit $security "allowPrivilegeEscalation" "capabilities") "privileged" true }}
{{- end }}
{{- $probe := printf "port: metrics%s" (.metrics.exposed | ternary "" ", host: 127.0.0.1") }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "plinth.metadata" $self | nindent 2 }}
spec:
  revisionHistoryLimit: 3
  updateStrategy:
    rollingUpdate:
      maxUnavailable: {{ .maxUnavailable }}
  selector:
    matchLabels: {{- include "plinth.selector" $self | nindent 6 }}
  template:
    metadata: {{- include "plinth.podMetadata" $self | nindent 6 }}
    spec:
      serviceAccountName: plinth-agent
      {{- include "plinth.pod" $ | nindent 6 }}
      {{- include "plinth.everyNode" $ | nindent 6 }}
      terminationGracePeriodSeconds: 10
      securityContext: {{- toYaml (.podSecurityContext | default dict) | nindent 8 }}
      {{- if eq $access "Simulated" }}
      initContainers: {{- include "plinth.simulator" $ | nindent 8 }}
      {{- end }}
      containers:
        - name: agent
          {{- include "plinth.container" $ | nindent 10 }}
          command: [plinth-agent]
          args:
            {{- if eq $access "Simulated" }}
            - --tpm=/machine/tpm.sock
            - --securityfs=/machine/securityfs
            {{- else }}
            # Not at /sys/kernel/security, which the default AppArmor profile denies.
            - {{ printf "--securityfs=/host%s" .securityfs | quote }}
            - {{ printf "--tpm=%s%s" (eq $access "Privileged" | ternary "/host" "") .tpm.path | quote }}
            {{- end }}
            - --metrics-address={{ .metrics.exposed | ternary "[$(NODE_IP)]" "127.0.0.1" }}:{{ .metrics.port }}
            - --unverified-taint={{ $.Values.taints.unverified }}
            - --log-level={{ $.Values.logLevel }}
            {{- with .aggregatorAddress }}
            - {{ printf "--aggregator=%s" . | quote }}
            {{- end }}
            {{- if .tpm.endorsementAuthSecret }}
            - --endorsement-auth-file=/var/run/secrets/plinth/endorsement-auth
            {{- end }}
            {{- if $.Values.features.vault.enabled }}
            - --features=vault
            {{- end }}
            {{- range .extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            {{- with .env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports: [{name: metrics, containerPort: {{ .metrics.port }}}]
          startupProbe: {httpGet: {path: /healthz, {{ $probe }}}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 180}
          readinessProbe: {httpGet: {path: /readyz, {{ $probe }}}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, {{ $probe }}}, timeoutSeconds: 5, failureThreshold: 6}
          resources: {{- toYaml $resources | nindent 12 }}
          securityContext: {{- toYaml $security | nindent 12 }}
          volumeMounts:
            - {name: credentials, mountPath: /var/run/secrets/plinth, readOnly: true}
            {{- if eq $access "Privileged" }}
            {{- include "plinth.hostFolders" (dict "root" $ "mounts" true) | trim | nindent 12 }}
            {{- else if eq $access "Simulated" }}
            - {name: machine, mountPath: /machine, readOnly: true}
            {{- end }}
      volumes:
        - name: credentials
          projected:
            sources:
              - serviceAccountToken: {path: token, audience: plinth.dev/aggregator, expirationSeconds: 3600}
              {{- with .tpm.endorsementAuthSecret }}
              - secret: {name: {{ . | quote }}, items: [{key: password, path: endorsement-auth}]}
              {{- end }}
        {{- if eq $access "Privileged" }}
        {{- include "plinth.hostFolders" (dict "root" $) | trim | nindent 8 }}
        {{- else if eq $access "Simulated" }}
        {{- include "plinth.simulatorVolumes" $ | nindent 8 }}
        {{- end }}
{{- end }}
