{{- /* CRDs are templates because Helm never upgrades those in crds/. `make generate` writes the files. */ -}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "labels" (include "plinth.labels" $ | fromYaml) }}
{{- if $.Values.crds.keep }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
{{- end }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
