{{- /* A template, because Helm never upgrades what is in a chart's crds/ folder. */ -}}
{{- if .Values.crds.install }}
{{- /* Deleting a CRD would delete every resource of its kind, and with them the data. A rollback keeps them too. */ -}}
{{- $kept := include "valkey-tls-operator.keptMetadata" . | fromYaml }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
---
{{ merge ($.Files.Get $path | fromYaml) (dict "metadata" $kept) | toYaml }}
{{- end }}
{{- end }}
