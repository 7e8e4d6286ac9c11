{{ include "catalog.marker" . }}
{{ include "catalog.privileged" . }}
{{ include "catalog.daemonSet" (dict "root" . "component" "plugin") }}
      initContainers:
        - name: install
          {{- include "catalog.container" .Values.image | nindent 10 }}
          # KubeVirt's networks name the plugins cnv-*. A plugin that the host has under the plain name stays.
          command:
            - /bin/sh
            - -ec
            - |
              for name in bridge tuning; do
                cp "${SOURCE}/$name" ".cnv-$name"
                read -r sum _ < "${SOURCE}/$name.checksum" || [ -n "$sum" ]
                echo "$sum  .cnv-$name" | sha256sum -c -
                mv -f ".cnv-$name" "cnv-$name"
                [ -e "$name" ] || ln -sf "cnv-$name" "$name"
              done
          env: [{name: SOURCE, value: /usr/src/github.com/containernetworking/plugins/bin}]
          workingDir: /host
          securityContext: {privileged: true}
          volumeMounts: [{name: bin, mountPath: /host}]
      containers:
        - name: marker
          {{- include "catalog.container" .Values.markerImage | nindent 10 }}
          args: [-node-name, $(NODE_NAME)]
          env:
            - name: NODE_NAME
              {{- include "catalog.nodeName" . | nindent 14 }}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumes:
        - {name: bin, hostPath: {path: {{ .Values.cni.binDir }}}}
{{- if not .Values.cni.keepBinaries }}
{{ include "catalog.cleanup" (dict "root" . "folder" .Values.cni.binDir "script" `
for name in bridge tuning; do
  case "$(readlink "$name")" in "cnv-$name" | */"cnv-$name") rm "$name" ;; esac
  rm -f "cnv-$name"
done
`) }}
{{- end }}
