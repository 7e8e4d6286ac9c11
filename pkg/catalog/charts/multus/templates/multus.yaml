{{ include "catalog.account" (list . `
- {apiGroups: [k8s.cni.cncf.io], resources: [network-attachment-definitions], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods/status], verbs: [get, update, patch]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceslices], verbs: [get, list]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch, update]}
`) }}
{{ include "catalog.privileged" . }}
{{- $config := toPrettyJson (dict
  "cniVersion" "0.3.1" "chrootDir" "/hostroot" "socketDir" "/host/run/multus/" "binDir" .Values.cni.binDir
  "cniConfigDir" "/host/etc/cni/net.d" "multusAutoconfigDir" "/host/etc/cni/net.d" "multusConfigFile" "auto"
  "logLevel" .Values.logLevel "logToStderr" true "namespaceIsolation" .Values.namespaceIsolation) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-config
  labels: {{- include "catalog.labels" (list . "daemon") | nindent 4 }}
data:
  daemon-config.json: | {{- $config | nindent 4 }}
{{ include "catalog.daemonSet" (dict "root" . "component" "daemon" "checksum" $config) }}
      hostPID: true
      initContainers:
        - name: install
          {{- include "catalog.container" .Values.image | nindent 10 }}
          command: [/usr/src/multus-cni/bin/install_multus, -d, /host/opt/cni/bin, -t, thick]
          securityContext: {privileged: true}
          volumeMounts: [{name: bin, mountPath: /host/opt/cni/bin}]
      containers:
        - name: multus
          {{- include "catalog.container" .Values.image | nindent 10 }}
          command: [/usr/src/multus-cni/bin/multus-daemon]
          env:
            - name: MULTUS_NODE_NAME
              {{- include "catalog.nodeName" . | nindent 14 }}
          securityContext: {privileged: true}
          # No pod starts on a node that has this file and no daemon.
          lifecycle: {preStop: {exec: {command: [/bin/sh, -c, rm -f /host/etc/cni/net.d/00-multus.conf]}}}
          volumeMounts:
            - {name: config, mountPath: /etc/cni/net.d/multus.d, readOnly: true}
            - {name: conf, mountPath: /host/etc/cni/net.d}
            # The daemon looks plugins up here, and runs them under the same path on the host.
            - {name: bin, mountPath: {{ .Values.cni.binDir }}}
            - {name: root, mountPath: /hostroot, mountPropagation: HostToContainer}
            - {name: run, mountPath: /host/run}
            - {name: netns, mountPath: /run/netns, mountPropagation: HostToContainer}
            - {name: devices, mountPath: /run/k8s.cni.cncf.io}
            - {name: cache, mountPath: /var/lib/cni/multus}
            - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: HostToContainer}
      volumes:
        - {name: config, configMap: {name: {{ .Release.Name }}-config}}
        - {name: conf, hostPath: {path: {{ .Values.cni.confDir }}}}
        - {name: bin, hostPath: {path: {{ .Values.cni.binDir }}}}
        - {name: root, hostPath: {path: /}}
        - {name: run, hostPath: {path: /run}}
        - {name: netns, hostPath: {path: /run/netns}}
        - {name: devices, hostPath: {path: /run/k8s.cni.cncf.io}}
        - {name: cache, hostPath: {path: /var/lib/cni/multus}}
        - {name: kubelet, hostPath: {path: {{ .Values.kubeletDir }}}}
{{- /* A daemon that was killed, or was crashing, has not run its preStop hook. */}}
{{ include "catalog.cleanup" (dict "root" . "folder" .Values.cni.confDir "script" "rm -f 00-multus.conf 00-multus.conflist") }}
