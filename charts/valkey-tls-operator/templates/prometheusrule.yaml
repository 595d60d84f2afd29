{{- if .Values.prometheusRule.enabled }}
{{- $options := .Values.prometheusRule }}
{{- $job := $options.job | default (include "valkey-tls-operator.job" .) }}
{{- $rules := list }}
{{- range .Files.Get "files/alerts.yaml" | replace "@NAMESPACE@" .Release.Namespace | fromYamlArray }}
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
