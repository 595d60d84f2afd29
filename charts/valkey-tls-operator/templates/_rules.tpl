{{/* What the operator needs in each namespace that it manages. */}}
{{- define "valkey-tls-operator.namespaceRules" -}}
- apiGroups: [valkey.io]
  resources: [valkeyclusters, valkeys, valkeypools]
  verbs: [get, list, watch]
- apiGroups: [valkey.io]
  resources: [valkeyclusters/status, valkeys/status, valkeypools/status, valkeybackups/status]
  verbs: [patch]
{{- /* It makes those of a schedule, and deletes those that retention took out of the bucket. */}}
- apiGroups: [valkey.io]
  resources: [valkeybackups]
  verbs: [get, list, watch, create, delete]
{{- /* Each is owned by its pod, so Kubernetes deletes it. */}}
- apiGroups: [valkey.io]
  resources: [valkeynodes]
  verbs: [get, list, watch, create, patch]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [""]
  resources: [configmaps, services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [pods, persistentvolumeclaims]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, delete]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [gateway.networking.k8s.io]
  resources: [tlsroutes]
  verbs: [get, list, watch, create, patch, delete]
{{- /* For the port of its listener. */}}
- apiGroups: [gateway.networking.k8s.io]
  resources: [gateways]
  verbs: [get]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
{{- /* To quote why Kubernetes refuses a pod or a volume. */}}
- apiGroups: [""]
  resources: [events]
  verbs: [list]
{{- /* For OpenShift's range of user ids. A Role grants this for its own namespace. */}}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [cert-manager.io]
  resources: [certificates, certificaterequests]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [cert-manager.io]
  resources: [certificates/status]
  verbs: [patch]
{{- /* It writes only the two that make a managed internal CA. */}}
- apiGroups: [cert-manager.io]
  resources: [issuers]
  verbs: [get, list, watch, create, patch, delete]
{{- end }}

{{/* What it does without in namespaced mode. */}}
{{- define "valkey-tls-operator.clusterRules" -}}
- apiGroups: [cert-manager.io]
  resources: [clusterissuers]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
{{- /* To tell whether deletionProtection is enforced. */}}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [get, list, watch]
{{- end }}

{{/* A role and its binding. Takes root, name and rules, and namespace unless it is cluster-wide. */}}
{{- define "valkey-tls-operator.grant" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "valkey-tls-operator.grantMetadata" . | nindent 2 }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "valkey-tls-operator.grantMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "valkey-tls-operator.fullname" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- define "valkey-tls-operator.grantMetadata" -}}
name: {{ .name | quote }}
{{- with .namespace }}
namespace: {{ . | quote }}
{{- end }}
labels:
  {{- include "valkey-tls-operator.labels" .root | nindent 2 }}
{{- end }}

{{/* RBAC cannot limit `create` to a name. */}}
{{- define "valkey-tls-operator.leaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "valkey-tls-operator.fullname" . }}]
  verbs: [get, update]
{{- end }}
