{{/* CEL for a field, or a stand-in where it is absent or null. Takes the parent, the field and the stand-in. */}}
{{- define "valkey-tls-operator.celOr" -}}
{{ index . 0 }}.?{{ index . 1 }}.orValue(null) == null ? dyn({{ index . 2 }}) : {{ index . 0 }}.{{ index . 1 }}
{{- end }}

{{/*
CEL for the harmless values of `key` that a pod's and a container's securityContext share. Takes the value.
A null is not among them, since it takes the operator's default away.
*/}}
{{- define "valkey-tls-operator.celUnprivileged" -}}
key == 'runAsGroup' ||
key == 'runAsUser' && type({{ . }}) == int && {{ . }} > 0 ||
key == 'runAsNonRoot' && {{ . }} == true ||
key in ['seccompProfile', 'appArmorProfile'] && {{ . }} == {'type': 'RuntimeDefault'}
{{- end }}

{{/* The message for a value that is not on a list. Takes the field, the list's name in tenantPolicy, and the list. */}}
{{- define "valkey-tls-operator.notListed" -}}
spec.{{ index . 0 }} is not allowed like this in this namespace:
{{- with index . 2 }} use one of {{ toJson . }}, or{{ end }} have it added to tenantPolicy.{{ index . 1 }} of the chart
{{- end }}
