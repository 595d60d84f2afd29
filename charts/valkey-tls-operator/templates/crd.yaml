{{- /* A template, because Helm never upgrades what is in a chart's crds/ folder. */ -}}
{{- if .Values.crds.install }}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- /* Deleting the CRD would delete every ValkeyCluster, and with them the data. */ -}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "kustomize.toolkit.fluxcd.io/prune" "disabled" }}
{{- $labels := dict "app.kubernetes.io/name" "valkey-tls-operator" }}
{{- merge $crd (dict "metadata" (dict "annotations" $keep "labels" $labels)) | toYaml }}
{{- end }}
