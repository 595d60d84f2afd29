{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "valkey-tls-operator.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "valkey-tls-operator.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- with .Values.networkPolicy.metricsFrom }}
  ingress:
    - from:
        {{- toYaml . | nindent 8 }}
      ports:
        - {port: 8080, protocol: TCP}
  {{- end }}
  egress:
    # DNS. OpenShift's listens on 5353.
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        - {port: 5353, protocol: UDP}
        - {port: 5353, protocol: TCP}
    # The API server, which no selector can name.
    - ports:
        {{- range .Values.networkPolicy.apiServerPorts }}
        - {port: {{ . }}, protocol: TCP}
        {{- end }}
    # Valkey pods, on any port, since each cluster chooses its own.
    - to:
        {{- /* The pods of a ValkeyCluster have the first label, and those of a Valkey or a ValkeyPool the second. */}}
        {{- range $label := list "valkey.io/cluster" "valkey.io/instance" }}
        - podSelector:
            matchExpressions:
              - {key: {{ $label }}, operator: Exists}
          {{- with $.Values.watchNamespaces }}
          namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
          {{- else }}
          namespaceSelector: {}
          {{- end }}
        {{- end }}
{{- end }}
