{{- if and .Values.configMap .Values.resources }}{{ fail "give either resources or configMap" }}{{ end }}
{{ include "catalog.account" (list . "") }}
{{ include "catalog.privileged" . }}
{{ include "catalog.daemonSet" (dict "root" . "component" "plugin") }}
      hostPID: true
      automountServiceAccountToken: false
      initContainers:
        - name: install
          {{- include "catalog.container" .Values.image | nindent 10 }}
          command: [/bin/sh, -ec, cp /macvtap-cni .macvtap; mv -f .macvtap macvtap]
          workingDir: /host
          securityContext: {privileged: true}
          volumeMounts: [{name: bin, mountPath: /host}]
      containers:
        - name: device-plugin
          {{- include "catalog.container" .Values.image | nindent 10 }}
          command: [/macvtap-deviceplugin, -logtostderr]
          env:
            - name: DP_MACVTAP_CONF
              {{- with .Values.configMap }}
              valueFrom: {configMapKeyRef: {name: {{ quote . }}, key: DP_MACVTAP_CONF}}
              {{- else }}
              value: {{ .Values.resources | default list | toJson | quote }}
              {{- end }}
          securityContext: {privileged: true}
          volumeMounts: [{name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}]
      volumes:
        - {name: bin, hostPath: {path: {{ .Values.cni.binDir }}}}
        - {name: device-plugins, hostPath: {path: {{ .Values.kubeletDir }}/device-plugins}}
{{- if not .Values.cni.keepBinaries }}
{{ include "catalog.cleanup" (dict "root" . "folder" .Values.cni.binDir "script" "rm -f macvtap") }}
{{- end }}
