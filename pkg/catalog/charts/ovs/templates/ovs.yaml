{{ include "catalog.marker" . }}
{{ include "catalog.privileged" . }}
{{- $plugins := "ovs ovs-mirror-producer ovs-mirror-consumer" }}
{{ include "catalog.daemonSet" (dict "root" . "component" "plugin") }}
      initContainers:
        - name: install
          {{- include "catalog.container" .Values.image | nindent 10 }}
          # A plugin that is running cannot be written to, but it can be replaced.
          command: [/bin/sh, -ec, 'for name in {{ $plugins }}; do cp "/$name" ".$name"; mv -f ".$name" "$name"; done']
          workingDir: /host
          securityContext: {privileged: true}
          volumeMounts: [{name: bin, mountPath: /host}]
      containers:
        - name: marker
          {{- include "catalog.container" .Values.image | nindent 10 }}
          command: [/marker, -logtostderr, -node-name, $(NODE_NAME), -ovs-socket, "unix:/host/openvswitch/db.sock", -healthcheck-interval=60]
          env:
            - name: NODE_NAME
              {{- include "catalog.nodeName" . | nindent 14 }}
          securityContext: {privileged: true}
          # The marker touches this file for as long as it reaches the database.
          livenessProbe:
            exec: {command: [/bin/sh, -c, 'test -n "$(find /tmp/healthy -mmin -2)"']}
            initialDelaySeconds: 60
            periodSeconds: 60
          volumeMounts: [{name: socket, mountPath: /host/openvswitch}]
      volumes:
        - {name: bin, hostPath: {path: {{ .Values.cni.binDir }}}}
        - {name: socket, hostPath: {path: {{ .Values.socketDir }}}}
{{- if not .Values.cni.keepBinaries }}
{{ include "catalog.cleanup" (dict "root" . "folder" .Values.cni.binDir "script" (print "rm -f " $plugins)) }}
{{- end }}
