{{- /*
Kubernetes adds these to its own view, edit and admin. They name only our kinds: rights on pods and
Certificates are for Kubernetes and cert-manager to give. Only the operator writes a status or a ValkeyNode.
An upgrade with --reuse-values has no crds.userRoles at all.
*/ -}}
{{- if and .Values.crds.install (dig "userRoles" true .Values.crds) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s:view" (include "valkey-tls-operator.qualifiedName" .) | quote }}
  labels:
    {{- include "valkey-tls-operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [valkey.io]
    resources: [valkeyclusters, valkeys, valkeypools, valkeybackups, valkeynodes]
    verbs: [get, list, watch]
  - apiGroups: [valkey.io]
    resources: [valkeyclusters/status, valkeys/status, valkeypools/status, valkeybackups/status]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s:edit" (include "valkey-tls-operator.qualifiedName" .) | quote }}
  labels:
    {{- include "valkey-tls-operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [valkey.io]
    resources: [valkeyclusters, valkeys, valkeypools, valkeybackups]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
