{{- if .Values.prometheusRule.enabled }}
{{- $options := .Values.prometheusRule }}
{{- $job := $options.job | default (include "valkey-tls-operator.job" .) }}
{{- /* For Prometheus to expand: what an alert is about, and the command that shows it. */}}
{{- $kind := `{{ or $labels.resource "Valkey cluster" }}` }}
{{- $name := `{{ with $labels.resource }}{{ . }} {{ end }}{{ $labels.namespace }}/{{ $labels.cluster }}` }}
{{- $prefix := `{{ if eq $labels.resource "Valkey" }}vk/{{ else if eq $labels.resource "ValkeyPool" }}vkp/{{ end }}` }}
{{- $status := print `kubectl valkey status -n {{ $labels.namespace }} ` $prefix `{{ $labels.cluster }}` }}
{{- $hibernated := `on (namespace, resource, cluster) valkey_operator_hibernated{@JOB@} == 1` }}
{{- /* The server closes such a connection at once, so the exporter may not get to read why. */}}
{{- $turnedAway := `redis_exporter_last_scrape_error{@EXPORTERS@, err=~".*(max number of clients|broken pipe|connection reset).*"}` }}
{{- /* The PodMonitor also finds the pods of other releases. The hour bridges a time with no leader. */}}
{{- $managed := `on (namespace, resource, cluster) last_over_time(valkey_operator_hibernated{@JOB@}[1h])` }}
{{- $exporters := include "valkey-tls-operator.exportersJob" . }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "valkey-tls-operator.metadataWith" (dict "root" . "options" $options) | nindent 2 }}
spec:
  groups:
    {{- range $group, $file := dict "valkey-tls-operator" "alerts.yaml" "valkey-tls-operator-servers" "server-alerts.yaml" }}
    {{- $alerts := $.Files.Get (print "files/" $file) | replace "@NAMESPACE@" $.Release.Namespace }}
    {{- $alerts = $alerts | replace "@HIBERNATED@" $hibernated | replace "@TURNED_AWAY@" $turnedAway }}
    {{- $rules := list }}
    {{- range $alerts | replace "@KIND@" $kind | replace "@NAME@" $name | replace "@STATUS@" $status | fromYamlArray }}
    {{- if not (has .alert $options.disabled) }}
    {{- if and $.Values.clusterSelector (contains "@EXPORTERS@" .expr) }}
    {{- $_ := set . "expr" (printf "(%s)\nand %s\n" (trim .expr) $managed) }}
    {{- end }}
    {{- $_ := set . "expr" (.expr | replace "@JOB@" (printf "job=%q" $job) | replace "@EXPORTERS@" (printf "job=%q" $exporters)) }}
    {{- $_ := set . "labels" (mergeOverwrite .labels ($options.alertLabels | default dict)) }}
    {{- $_ := set .annotations "runbook_url" (printf "%s#%s" $options.runbookURL (lower .alert)) }}
    {{- $rules = append $rules . }}
    {{- end }}
    {{- end }}
    - name: {{ $group }}
      rules:
        {{- toYaml $rules | nindent 8 }}
    {{- end }}
{{- end }}
