{{/* The `job` label of this release's series. Two releases may share a name, so it has the namespace too. */}}
{{- define "valkey-tls-operator.job" -}}
{{ .Release.Namespace }}/{{ include "valkey-tls-operator.fullname" . }}
{{- end }}

{{/* That of its exporters. The dashboard tells them from other exporters by this form. */}}
{{- define "valkey-tls-operator.exportersJob" -}}
{{ include "valkey-tls-operator.job" . }}/valkey
{{- end }}

{{/* What a monitor's values add to its endpoint. It follows the chart's own relabelings. */}}
{{- define "valkey-tls-operator.endOfEndpoint" -}}
{{- with .relabelings }}
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .metricRelabelings }}
metricRelabelings:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .interval }}
interval: {{ . }}
{{- end }}
{{- end }}

{{/* The usual metadata with more on it. Takes root and options, with labels, annotations and a namespace. */}}
{{- define "valkey-tls-operator.metadataWith" -}}
{{- $metadata := include "valkey-tls-operator.metadata" .root | fromYaml }}
{{- range $field := list "labels" "annotations" "namespace" }}
{{- with get $.options $field }}
{{- $metadata = mergeOverwrite $metadata (dict $field .) }}
{{- end }}
{{- end }}
{{- toYaml $metadata }}
{{- end }}
