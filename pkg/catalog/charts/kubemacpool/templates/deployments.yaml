{{- $certificates := .Values.certificates }}
{{- range $name, $interval := $certificates }}
{{- if le (durationSeconds $interval) 0.0 }}{{ fail (printf "certificates.%s must be more than zero" $name) }}{{ end }}
{{- end }}
{{- range $shorter, $longer := dict "caOverlapInterval" "caRotateInterval" "certRotateInterval" "caRotateInterval" "certOverlapInterval" "certRotateInterval" }}
{{- if gt (durationSeconds (get $certificates $shorter)) (durationSeconds (get $certificates $longer)) }}
{{- fail (printf "certificates.%s must not exceed certificates.%s" $shorter $longer) }}
{{- end }}
{{- end }}

{{- /* One program plays both parts. Two managers at once would hand out the same address, hence Recreate. */}}
{{- range $component := list "manager" "certificates" }}
{{- $labels := list $ $component }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $component }}
  labels: {{- include "catalog.labels" $labels | nindent 4 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "catalog.selector" $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- include "catalog.labels" $labels | nindent 8 }}
      {{- if eq $component "manager" }}
      annotations: {checksum/range: {{ include (print $.Template.BasePath "/range.yaml") $ | sha256sum | quote }}}
      {{- end }}
    spec:
      serviceAccountName: {{ $.Release.Name | quote }}
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}]
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 10, preference: {matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]}}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        {{- /* OpenShift picks the user. */}}
        {{- if not ($.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
        runAsUser: 65532
        {{- end }}
      containers:
        - name: {{ $component }}
          {{- include "catalog.container" $.Values.image | nindent 10 }}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          command: [/manager, --v=production]
          env:
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- if eq $component "certificates" }}
            - {name: RUN_CERT_MANAGER, value: "true"}
            - {name: COMPONENT, value: certificates}
            - {name: PART_OF, value: {{ $.Release.Name | quote }}}
            - {name: VERSION, value: {{ $.Chart.AppVersion | quote }}}
            - {name: MANAGED_BY, value: kubemacpool}
            {{- range $name, $interval := $certificates }}
            - {name: {{ snakecase $name | upper }}, value: {{ quote $interval }}}
            {{- end }}
            {{- else }}
            - {name: KUBEVIRT_CLIENT_GO_SCHEME_REGISTRATION_VERSION, value: v1}
          envFrom: [{configMapRef: {name: kubemacpool-mac-range-config}}]
          args:
            - --wait-time=300
            {{- with $.Values.tls.minVersion }}
            - --tls-min-version={{ . }}
            {{- end }}
            {{- with $.Values.tls.cipherSuites }}
            - --tls-cipher-suites={{ join "," . }}
            {{- end }}
          ports: [{name: webhook, containerPort: 8000}]
          readinessProbe:
            httpGet: {scheme: HTTPS, port: webhook, path: /readyz, httpHeaders: [{name: Content-Type, value: application/json}]}
          volumeMounts: [{name: certificate, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}]
      volumes: [{name: certificate, secret: {secretName: kubemacpool-service}}]
            {{- end }}
{{- end }}
