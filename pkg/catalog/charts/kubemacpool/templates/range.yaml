{{- /* The schema has made sure of six bytes and a unicast first one, so text order is address order. */}}
{{- $start := .Values.range.start | default "" | lower }}
{{- $end := .Values.range.end | default "" | lower }}
{{- if ne (empty $start) (empty $end) }}{{ fail "range needs both start and end, or neither" }}{{ end }}
{{- if and $start (ge $start $end) }}{{ fail "range.end must come after range.start" }}{{ end }}
{{- if not $start }}
{{- /* 24 bits tell clusters apart. A first byte that ends in 2 is unicast and locally administered. */}}
{{- $seed := clusterSeed }}
{{- $prefix := printf "%s2:%s:%s:%s" (substr 0 1 $seed) (substr 1 3 $seed) (substr 3 5 $seed) (substr 5 6 $seed) }}
{{- $start = print $prefix "0:00:00" }}
{{- $end = print $prefix "f:ff:ff" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubemacpool-mac-range-config
  labels: {{- include "catalog.labels" (list . "manager") | nindent 4 }}
data:
  RANGE_START: {{ quote $start }}
  RANGE_END: {{ quote $end }}
