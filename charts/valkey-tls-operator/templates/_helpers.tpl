{{- define "valkey-tls-operator.fullname" -}}
{{- if .Values.fullnameOverride -}}
{{ .Values.fullnameOverride }}
{{- else if contains "valkey-tls-operator" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ printf "%s-valkey-tls-operator" .Release.Name | trunc 63 | trimSuffix "-" }}
{{- end -}}
{{- end }}

{{/* For objects outside the release's namespace, where two releases of one name would collide. */}}
{{- define "valkey-tls-operator.qualifiedName" -}}
{{ .Release.Namespace }}:{{ include "valkey-tls-operator.fullname" . }}
{{- end }}

{{- define "valkey-tls-operator.selectorLabels" -}}
app.kubernetes.io/name: valkey-tls-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "valkey-tls-operator.labels" -}}
{{ include "valkey-tls-operator.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of an object named after the release, in its namespace. */}}
{{- define "valkey-tls-operator.metadata" -}}
name: {{ include "valkey-tls-operator.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "valkey-tls-operator.labels" . | nindent 2 }}
{{- end }}

{{- define "valkey-tls-operator.image" -}}
{{- if .Values.image.digest -}}
{{ .Values.image.repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}

{{/* For what all releases share, and which neither an uninstall, a rollback nor a GitOps prune may remove. */}}
{{- define "valkey-tls-operator.keptMetadata" -}}
annotations:
  helm.sh/resource-policy: keep
  argocd.argoproj.io/sync-options: Prune=false,Delete=false
  kustomize.toolkit.fluxcd.io/prune: disabled
labels:
  app.kubernetes.io/name: valkey-tls-operator
{{- end }}
