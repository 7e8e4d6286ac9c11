{{- /* KubeMacPool knows these two by name, so a cluster has one of it. It fills in caBundle. */}}
apiVersion: v1
kind: Service
metadata:
  name: kubemacpool-service
  labels: {{- include "catalog.labels" (list . "manager") | nindent 4 }}
spec:
  selector: {{- include "catalog.selector" (list . "manager") | nindent 4 }}
  ports: [{port: 443, targetPort: 8000}]
  publishNotReadyAddresses: true
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: kubemacpool-mutator
  labels: {{- include "catalog.labels" (list . "manager") | nindent 4 }}
webhooks:
  {{- /* A namespace opts in for its pods, and out for its virtual machines. */}}
  {{- range list
    (dict "resource" "pods" "group" "" "operations" (list "CREATE") "operator" "In" "value" "allocate")
    (dict "resource" "virtualmachines" "group" "kubevirt.io" "operations" (list "CREATE" "UPDATE") "operator" "NotIn" "value" "ignore") }}
  - name: mutate{{ .resource }}.kubemacpool.io
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    clientConfig:
      service: {name: kubemacpool-service, namespace: {{ $.Release.Namespace | quote }}, path: /mutate-{{ .resource }}}
    rules:
      - {apiGroups: [{{ quote .group }}], apiVersions: [v1], resources: [{{ .resource }}], operations: {{ toJson .operations }}}
    namespaceSelector:
      matchExpressions:
        - {key: mutate{{ .resource }}.kubemacpool.io, operator: {{ .operator }}, values: [{{ .value }}]}
        {{- if eq .resource "pods" }}
        # Its own pods must start without it.
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ $.Release.Namespace | quote }}]}
        {{- end }}
  {{- end }}
