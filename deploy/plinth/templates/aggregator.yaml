{{- $self := dict "root" . "component" "aggregator" "values" .Values.aggregator }}
{{- $features := list }}
{{- range $name, $feature := .Values.features }}
{{- if $feature.enabled }}{{ $features = append $features $name }}{{ end }}
{{- end }}
{{- if .Values.trial.enabled }}{{ $features = append $features "trial" }}{{ end }}
{{- if eq .Values.taints.unverified .Values.taints.untrusted }}{{ fail "taints.unverified and taints.untrusted must differ" }}{{ end }}
{{- with .Values.aggregator }}
{{- $replicas := kindIs "invalid" .replicas | ternary (eq .placement "Required" | ternary 2 1) .replicas | int }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "plinth.metadata" $self | nindent 2 }}
spec:
  replicas: {{ $replicas }}
  revisionHistoryLimit: 3
  strategy:
    # A standby is Ready, so the new pod is up before the old one hands over, unless they would share ports.
    rollingUpdate: {{ .hostNetwork | ternary "{maxSurge: 0, maxUnavailable: 1}" "{maxSurge: 1, maxUnavailable: 0}" }}
  selector:
    matchLabels: {{- include "plinth.selector" $self | nindent 6 }}
  template:
    metadata: {{- include "plinth.podMetadata" $self | nindent 6 }}
    spec:
      serviceAccountName: plinth-aggregator
      {{- include "plinth.pod" $ | nindent 6 }}
      {{- if .hostNetwork }}
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- include "plinth.vouchedNode" $ | nindent 6 }}
        {{- if gt $replicas 1 }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                matchLabelKeys: [pod-template-hash]
                labelSelector:
                  matchLabels: {{- include "plinth.selector" $self | nindent 20 }}
        {{- end }}
      containers:
        - name: aggregator
          {{- include "plinth.container" $ | nindent 10 }}
          command: [plinth-aggregator]
          args:
            - --agent-address=:{{ .ports.agents }}
            - --https-address=:{{ .ports.https }}
            - --metrics-address=:{{ .ports.metrics }}
            - --unverified-taint={{ $.Values.taints.unverified }}
            - --untrusted-taint={{ $.Values.taints.untrusted }}
            - --log-level={{ $.Values.logLevel }}
            {{- with $features }}
            - --features={{ join "," . }}
            {{- end }}
            {{- range .extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            {{- with .env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            {{- range $name, $port := .ports }}
            - {name: {{ $name }}, containerPort: {{ $port }}}
            {{- end }}
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 180}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5, failureThreshold: 6}
          resources: {{- toYaml .resources | nindent 12 }}
          {{- include "plinth.confined" 65532 | nindent 10 }}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata: {{- include "plinth.metadata" $self | nindent 2 }}
spec:
  selector:
    {{- include "plinth.selector" $self | nindent 4 }}
    # The leader puts this on its own pod.
    plinth.dev/active: "true"
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: agents, port: 8443, targetPort: agents}
{{- /* A budget for a lone pod would only block the drain of its node. */}}
{{- if gt $replicas 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "plinth.metadata" $self | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "plinth.selector" $self | nindent 6 }}
{{- end }}
{{- end }}
