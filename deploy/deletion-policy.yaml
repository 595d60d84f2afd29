# Enforces spec.deletionProtection. Generated from the chart by make generate.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/name: valkey-tls-operator
  name: deletion-protection.valkey.io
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
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/name: valkey-tls-operator
  name: deletion-protection.valkey.io
spec:
  policyName: deletion-protection.valkey.io
  validationActions: [Deny]
