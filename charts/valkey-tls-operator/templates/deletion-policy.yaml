{{- /* The operator looks for these two by name. They are kept as the CRDs are, since the resources outlive the release. */ -}}
{{- if .Values.crds.install }}
{{- $metadata := merge (dict "name" "deletion-protection.valkey.io") (include "valkey-tls-operator.keptMetadata" . | fromYaml) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [valkey.io]
        apiVersions: ["*"]
        resources: [valkeyclusters, valkeys, valkeypools]
        operations: [DELETE]
  validations:
    - expression: dyn(oldObject).?spec.?deletionProtection.orValue(false) != true
      reason: Forbidden
      messageExpression: >-
        'spec.deletionProtection is true. To delete it, first run: kubectl -n ' + request.namespace +
        ' patch ' + request.resource.resource + '.valkey.io ' + oldObject.metadata.name +
        ' --type merge -p \'{"spec":{"deletionProtection":false}}\''
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $metadata.name }}
  validationActions: [Deny]
{{- end }}
