{{- if .Values.grafanaDashboard.enabled }}
{{- $options := mergeOverwrite (dict "labels" (dict "grafana_dashboard" "1")) .Values.grafanaDashboard }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "valkey-tls-operator.metadataWith" (dict "root" . "options" $options) | nindent 2 }}
data:
  valkey-tls-operator.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
  valkey-tls-operator-servers.json: |
    {{- .Files.Get "files/server-dashboard.json" | trim | nindent 4 }}
{{- end }}
