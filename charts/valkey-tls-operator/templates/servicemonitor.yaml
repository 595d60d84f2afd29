{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "valkey-tls-operator.metadataWith" (dict "root" . "options" .Values.serviceMonitor) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "valkey-tls-operator.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: http
      # Otherwise the operator's namespace would replace each cluster's own.
      honorLabels: true
      relabelings:
        - action: replace
          targetLabel: job
          replacement: {{ include "valkey-tls-operator.job" . | quote }}
        # The operator's pod becomes `instance`, so that `pod` always means a Valkey pod.
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_name]
          targetLabel: instance
        - action: labeldrop
          regex: pod|container
      {{- include "valkey-tls-operator.endOfEndpoint" .Values.serviceMonitor | trimPrefix "\n" | nindent 6 }}
{{- end }}
