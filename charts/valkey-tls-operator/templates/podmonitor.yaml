{{- if (.Values.podMonitor).enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "valkey-tls-operator.metadataWith" (dict "root" . "options" .Values.podMonitor) | nindent 2 }}
spec:
  namespaceSelector:
    {{- with .Values.watchNamespaces }}
    matchNames: {{ toJson . }}
    {{- else }}
    any: true
    {{- end }}
  {{- /* Pods lack their resource's labels, so clusterSelector cannot apply here. The alerts apply it. */}}
  selector:
    matchLabels:
      app.kubernetes.io/managed-by: valkey-tls-operator
  podMetricsEndpoints:
    - port: metrics
      relabelings:
        # A sidecar may have a port of the same name.
        - action: keep
          sourceLabels: [__meta_kubernetes_pod_container_name]
          regex: metrics-exporter
        - action: replace
          targetLabel: job
          replacement: {{ include "valkey-tls-operator.exportersJob" . | quote }}
        # No label has the address or the role, so that a series outlasts a restart and a failover.
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_name]
          targetLabel: instance
        # As in the operator's series. A pod has just one of these two labels.
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_valkey_io_cluster, __meta_kubernetes_pod_label_valkey_io_instance]
          regex: (.*);(.*)
          replacement: $1$2
          targetLabel: cluster
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_valkey_io_kind]
          targetLabel: resource
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_valkey_io_shard_index]
          targetLabel: shard
      {{- include "valkey-tls-operator.endOfEndpoint" .Values.podMonitor | trimPrefix "\n" | nindent 6 }}
{{- end }}
