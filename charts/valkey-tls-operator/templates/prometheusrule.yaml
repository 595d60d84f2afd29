{{- if .Values.prometheusRule.enabled }}
{{- $options := .Values.prometheusRule }}
{{- $job := $options.job | default (include "valkey-tls-operator.job" .) }}
{{- /* For Prometheus to expand: what an alert is about, and the command that shows it. */}}
{{- $kind := `{{ or $labels.resource "Valkey cluster" }}` }}
{{- $name := `{{ with $labels.resource }}{{ . }} {{ end }}{{ $labels.namespace }}/{{ $labels.cluster }}` }}
{{- $prefix := `{{ if eq $labels.resource "Valkey" }}vk/{{ else if eq $labels.resource "ValkeyPool" }}vkp/{{ end }}` }}
{{- $status := print `kubectl valkey status -n {{ $labels.namespace }} ` $prefix `{{ $labels.cluster }}` }}
{{- $hibernated := `on (namespace, resource, cluster) valkey_operator_hibernated{@JOB@} == 1` }}
{{- $alerts := .Files.Get "files/alerts.yaml" | replace "@NAMESPACE@" .Release.Namespace | replace "@HIBERNATED@" $hibernated }}
{{- $rules := list }}
{{- range $alerts | replace "@KIND@" $kind | replace "@NAME@" $name | replace "@STATUS@" $status | fromYamlArray }}
{{- if not (has .alert $options.disabled) }}
{{- $_ := set . "expr" (replace "@JOB@" (printf "job=%q" $job) .expr) }}
{{- $_ := set . "labels" (mergeOverwrite .labels ($options.alertLabels | default dict)) }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $options.runbookURL (lower .alert)) }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "valkey-tls-operator.metadataWith" (dict "root" . "options" $options) | nindent 2 }}
spec:
  groups:
    - name: valkey-tls-operator
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
