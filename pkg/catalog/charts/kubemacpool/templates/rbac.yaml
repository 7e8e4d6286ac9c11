{{ include "catalog.account" (list . `
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations], verbs: [get, list, watch]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [kubemacpool-mutator], verbs: [update]}
- {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods, namespaces, configmaps], verbs: [get, list, watch]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list]}
- {apiGroups: [kubevirt.io], resources: [virtualmachines], verbs: [get, list, watch, update, patch]}
- {apiGroups: [kubevirt.io], resources: [virtualmachineinstances], verbs: [get, list, watch]}
- {apiGroups: [k8s.cni.cncf.io], resources: [network-attachment-definitions], verbs: [get, list, watch]}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
`) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "catalog.labels" (list . "rbac") | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [secrets, configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [kubemacpool-service, kubemacpool-mutator-ca], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [kubemacpool-vm-configmap], verbs: [update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "catalog.labels" (list . "rbac") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name | quote }}, namespace: {{ .Release.Namespace | quote }}}
