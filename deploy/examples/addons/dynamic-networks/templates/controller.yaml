{{- $name := .Release.Name }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $name }}}
rules:
  - {apiGroups: [k8s.cni.cncf.io], resources: [network-attachment-definitions], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods, pods/status], verbs: [get, list, watch, update]}
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $name }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}}
data:
  config.json: '{"criSocketPath": "/host/cri.sock", "multusSocketPath": "/host/multus/multus.sock"}'
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{ $name }}}
spec:
  selector: {matchLabels: {app.kubernetes.io/instance: {{ $name }}}}
  template:
    metadata: {labels: {app.kubernetes.io/instance: {{ $name }}}}
    spec:
      serviceAccountName: {{ $name }}
      containers:
        - name: controller
          image: {{ .Values.image | quote }}
          command: [/dynamic-networks-controller, -config=/config/config.json]
          env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          securityContext: {privileged: true}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: cri, mountPath: /host/cri.sock}
            # The folder, since Multus makes a new socket each time it starts.
            - {name: multus, mountPath: /host/multus}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        - {name: cri, hostPath: {path: {{ .Values.criSocket }}, type: Socket}}
        - {name: multus, hostPath: {path: /run/multus}}
