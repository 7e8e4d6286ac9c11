{{- if .Values.trial.enabled }}
{{- /* The aggregator makes the TrustPolicy "trial", and this ClusterRole owns it. */}}
{{ include "plinth.grant" (dict "root" . "name" "plinth-trial" "account" "plinth-aggregator" "rules" `
- {apiGroups: [plinth.dev], resources: [trustpolicies], verbs: [create]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [plinth-trial], verbs: [get]}
`) }}
{{- end }}

{{- /* The sidecar that plays the agent's machine. */}}
{{- define "plinth.simulator" -}}
- name: simulator
  restartPolicy: Always
  {{- include "plinth.container" . | nindent 2 }}
  command: [plinth-tpm, simulate, --dir=/machine, --boot-file=/trial/boot, --log-level={{ .Values.logLevel }}]
  env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
  resources: {{- toYaml .Values.devicePlugin.resources | nindent 4 }}
  {{- include "plinth.confined" 65532 | nindent 2 }}
  volumeMounts:
    - {name: machine, mountPath: /machine}
    - {name: trial, mountPath: /trial}
{{- end }}

{{- define "plinth.simulatorVolumes" -}}
- {name: machine, emptyDir: {}}
- name: trial
  downwardAPI:
    items: [{path: boot, fieldRef: {fieldPath: "metadata.annotations['plinth.dev/trial-boot']"}}]
{{- end }}
