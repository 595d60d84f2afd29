apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "valkey-tls-operator.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}

{{- $leaseRole := printf "%s-lease" (include "valkey-tls-operator.fullname" .) }}
{{- $leaseRules := include "valkey-tls-operator.leaseRules" . }}
{{- include "valkey-tls-operator.grant" (dict "root" . "name" $leaseRole "namespace" .Release.Namespace "rules" $leaseRules) }}

{{- $name := include "valkey-tls-operator.qualifiedName" . }}
{{- $rules := include "valkey-tls-operator.namespaceRules" . }}
{{- range .Values.watchNamespaces }}
{{- include "valkey-tls-operator.grant" (dict "root" $ "name" $name "namespace" . "rules" $rules) }}
{{- else }}
{{- $rules = printf "%s\n%s" $rules (include "valkey-tls-operator.clusterRules" .) }}
{{- include "valkey-tls-operator.grant" (dict "root" . "name" $name "rules" $rules) }}
{{- end }}
