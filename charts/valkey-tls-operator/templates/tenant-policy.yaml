{{- /* An upgrade with --reuse-values has no tenantPolicy at all, or only what was set. An absent list allows nothing. */}}
{{- $options := .Values.tenantPolicy | default dict }}
{{- if $options.enabled }}
{{- $name := printf "%s.%s" (include "valkey-tls-operator.fullname" .) .Release.Namespace }}
{{- $repositories := $options.imageRepositories | default list }}
{{- with .Values.defaultImage }}
{{- $repositories = append $repositories (regexReplaceAll "(:[^/@]+)?(@[^/]+)?$" . "") | uniq }}
{{- end }}
{{- $prefixes := $options.annotationPrefixes | default list }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "valkey-tls-operator.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [valkey.io]
        apiVersions: ["*"]
        resources: [valkeyclusters, valkeys, valkeypools]
        operations: [CREATE, UPDATE]
  variables:
    - name: spec
      expression: dyn(object).?spec.orValue({})
    - name: before
      expression: "oldObject == null ? {} : dyn(oldObject).?spec.orValue({})"
    {{- /* These count as one: a new image would run with the privileges that an old securityContext gives. */}}
    - name: podsAsBefore
      expression: >-
        oldObject != null &&
        ['containers', 'image', 'podSecurityContext', 'exporter', 'metadata', 'scheduling', 'config'].all(field,
          variables.spec[?field] == variables.before[?field])
    {{- /* The CRDs keep a null, so each of these stands for a field that is absent or null. */}}
    {{- range $variable, $empty := dict "containers" "[]" "users" "[]" "podSecurityContext" "{}" "exporter" "{}" "metadata" "{}" "scheduling" "{}" "config" "{}" "backup" "{}" "bootstrap" "{}" }}
    - name: {{ $variable }}
      expression: {{ include "valkey-tls-operator.celOr" (list "variables.spec" $variable $empty) | quote }}
    {{- end }}
    - name: external
      expression: >-
        variables.spec.?networking.orValue(null) == null ? dyn({}) : {{ include "valkey-tls-operator.celOr" (list "variables.spec.networking" "external" "{}") }}
    - name: externalAsBefore
      expression: >-
        variables.before.?networking.orValue(null) != null &&
        variables.before.networking.?external.orValue(null) == variables.external
    - name: refusedServiceAnnotations
      expression: >-
        ({{ include "valkey-tls-operator.celOr" (list "variables.external" "serviceAnnotations" "{}") }}).filter(key,
          !{{ toJson $prefixes }}.exists(prefix, key.startsWith(prefix)))
    - name: annotations
      expression: {{ include "valkey-tls-operator.celOr" (list "variables.metadata" "annotations" "{}") | quote }}
    - name: tolerations
      expression: {{ include "valkey-tls-operator.celOr" (list "variables.scheduling" "tolerations" "[]") | quote }}
    - name: usersBefore
      expression: {{ include "valkey-tls-operator.celOr" (list "variables.before" "users" "[]") | quote }}
    - name: exporterContext
      expression: {{ include "valkey-tls-operator.celOr" (list "variables.exporter" "securityContext" "{'allowPrivilegeEscalation': dyn(false), 'capabilities': dyn({'drop': ['ALL']})}") | quote }}
    - name: refusedOfPod
      expression: >-
        variables.podSecurityContext.filter(key, !(
          key in ['fsGroup', 'fsGroupChangePolicy', 'supplementalGroups', 'supplementalGroupsPolicy', 'seLinuxChangePolicy'] ||
          {{- include "valkey-tls-operator.celUnprivileged" "variables.podSecurityContext[key]" | nindent 10 }}))
    - name: refusedOfExporter
      expression: >-
        variables.exporterContext.filter(key, !(
          key in ['readOnlyRootFilesystem', 'allowPrivilegeEscalation', 'capabilities'] ||
          key == 'privileged' && variables.exporterContext[key] == false ||
          {{- include "valkey-tls-operator.celUnprivileged" "variables.exporterContext[key]" | nindent 10 }}))
    - name: refusedAnnotations
      expression: >-
        variables.annotations.filter(key, !{{ toJson $prefixes }}.exists(prefix, key.startsWith(prefix)))
    {{- /* The operator reads a setting's name in any case. */}}
    - name: refusedSettings
      expression: >-
        variables.config.filter(key, key.lowerAscii() == 'loadmodule' ||
          key.lowerAscii() in ['enable-module-command', 'enable-debug-command', 'enable-protected-configs'] &&
          variables.config[key] != 'no' && variables.config[key] != false)
    - name: refusedUsers
      expression: >-
        variables.users.filter(user, user.?passwordSecret.orValue(null) != null &&
          user.?allowNamespaces.orValue(null) != null && size(user.allowNamespaces) > 0 &&
          !variables.usersBefore.exists(old, ['name', 'passwordSecret', 'allowNamespaces'].all(field, old[?field] == user[?field])))
    {{- /* A Job's account and what it talks to count as one. When it runs, and what it keeps, may always change. */}}
    - name: backupAsBefore
      expression: >-
        size(variables.backup) == 0 || variables.before.?backup.orValue(null) != null &&
        ['s3', 'serviceAccountName'].all(field, variables.backup[?field] == variables.before.backup[?field])
    - name: bootstrapAsBefore
      expression: size(variables.bootstrap) == 0 || variables.before.?bootstrap.orValue(null) == variables.bootstrap
    {{- range $block := list "backup" "bootstrap" }}
    - name: {{ $block }}Bucket
      expression: {{ include "valkey-tls-operator.celOr" (list (print "variables." $block) "s3" "{}") | quote }}
    {{- end }}
    - name: backupAccount
      expression: {{ include "valkey-tls-operator.celOr" (list "variables.backup" "serviceAccountName" "''") | quote }}
    - name: bootstrapAccount
      expression: >-
        variables.bootstrap.?serviceAccountName.orValue(null) in [dyn(null), dyn('')] ?
        variables.backupAccount : variables.bootstrap.serviceAccountName
    - name: replicaOf
      expression: {{ include "valkey-tls-operator.celOr" (list "variables.bootstrap" "replicaOf" "{}") | quote }}
  validations:
    - expression: variables.podsAsBefore || size(variables.containers) == 0
      message: "spec.containers is not allowed in this namespace: remove it, and use spec.resources, spec.config and spec.exporter"
    {{- if not (has "*" $repositories) }}
    {{- range $field, $parent := dict "image" "spec" "exporter.image" "exporter" }}
    - expression: >-
        variables.podsAsBefore || variables.{{ $parent }}.?image.orValue(null) == null || variables.{{ $parent }}.image == '' ||
        {{ toJson $repositories }}.exists(repository, variables.{{ $parent }}.image.startsWith(repository) &&
          variables.{{ $parent }}.image.substring(size(repository)).matches('^(:[^/@]+)?(@[^/]+)?$'))
      message: "spec.{{ $field }} is not allowed in this namespace: remove it{{ with $repositories }}, or take it from {{ join " or " . }}{{ end }}"
    {{- end }}
    {{- end }}
    - expression: variables.podsAsBefore || size(variables.refusedOfPod) == 0
      messageExpression: "'spec.podSecurityContext.' + variables.refusedOfPod[0] + ' is not allowed like this in this namespace: remove it'"
    - expression: variables.podsAsBefore || size(variables.refusedOfExporter) == 0
      messageExpression: "'spec.exporter.securityContext.' + variables.refusedOfExporter[0] + ' is not allowed like this in this namespace: remove it'"
    {{- /* It replaces the operator's own, so what it leaves out counts too. */}}
    - expression: >-
        variables.podsAsBefore || variables.exporterContext.?allowPrivilegeEscalation.orValue(true) == false &&
        variables.exporterContext.?capabilities.orValue(null) == {'drop': ['ALL']}
      message: >-
        spec.exporter.securityContext is not allowed like this in this namespace: remove it, or give it
        allowPrivilegeEscalation: false and capabilities: {drop: [ALL]}
    - expression: variables.podsAsBefore || size(variables.refusedAnnotations) == 0
      messageExpression: >-
        'spec.metadata.annotations: ' + variables.refusedAnnotations[0] +
        ' is not allowed in this namespace: remove it, or have it added to tenantPolicy.annotationPrefixes of the chart'
    - expression: variables.podsAsBefore || size(variables.refusedSettings) == 0
      messageExpression: "'spec.config.' + variables.refusedSettings[0] + ' is not allowed in this namespace: remove it'"
    - expression: >-
        variables.podsAsBefore || variables.scheduling.?priorityClassName.orValue(null) == null ||
        !variables.scheduling.priorityClassName.startsWith('system-')
      message: "spec.scheduling.priorityClassName may not be a system class in this namespace: remove it, or name another"
    - expression: >-
        variables.podsAsBefore || variables.tolerations.all(toleration, toleration.?key.orValue(null) != null &&
          !(toleration.key in ['', 'node-role.kubernetes.io/control-plane', 'node-role.kubernetes.io/master', 'CriticalAddonsOnly']))
      message: "spec.scheduling.tolerations may not reach the control plane in this namespace: give each the key of another taint"
    {{- /* The operator would make load balancers, and claim any name at a Gateway and in DNS. */}}
    {{- $domains := $options.externalDomains | default list }}
    {{- if not (has "*" $domains) }}
    - expression: >-
        variables.externalAsBefore || size(variables.external) == 0 ||
        {{ toJson $domains }}.exists(domain, variables.external.domain.endsWith('.' + request.namespace + '.' + domain))
      message: "spec.networking.external is not allowed like this in this namespace: remove it{{ with $domains }}, or take a domain under <namespace>.{{ join " or <namespace>." . }}{{ end }}"
    {{- end }}
    - expression: variables.externalAsBefore || size(variables.refusedServiceAnnotations) == 0
      messageExpression: >-
        'spec.networking.external.serviceAnnotations: ' + variables.refusedServiceAnnotations[0] +
        ' is not allowed in this namespace: remove it, or have it added to tenantPolicy.annotationPrefixes of the chart'
    {{- /* The operator would copy any Secret of the namespace for somebody who may not read it. */}}
    - expression: size(variables.refusedUsers) == 0
      messageExpression: >-
        'spec.users: ' + variables.refusedUsers[0].name +
        ' may not have allowNamespaces beside passwordSecret in this namespace: use generatedSecret'
    {{- $accounts := $options.serviceAccounts | default list }}
    {{- $endpoints := $options.s3Endpoints | default list }}
    {{- range $block := list "backup" "bootstrap" }}
    {{- /* A Job would act with the cloud identity of any account in the namespace. */}}
    {{- if not (has "*" $accounts) }}
    - expression: variables.{{ $block }}AsBefore || variables.{{ $block }}Account in {{ toJson (prepend $accounts "") }}
      message: {{ include "valkey-tls-operator.notListed" (list (print $block ".serviceAccountName") "serviceAccounts" $accounts) | quote }}
    {{- end }}
    {{- /* It would show a Secret's key id and session token to any host. AWS's host names are made from the region. */}}
    {{- if not (has "*" $endpoints) }}
    - expression: >-
        variables.{{ $block }}AsBefore || size(variables.{{ $block }}Bucket) == 0 ||
        ({{ include "valkey-tls-operator.celOr" (list (print "variables." $block "Bucket") "endpoint" "''") }}) in {{ toJson $endpoints }}
      message: {{ include "valkey-tls-operator.notListed" (list (print $block ".s3.endpoint") "s3Endpoints" $endpoints) | quote }}
    {{- end }}
    - expression: >-
        variables.{{ $block }}AsBefore || variables.{{ $block }}Bucket.?region.orValue(null) == null ||
        variables.{{ $block }}Bucket.region.matches('^[A-Za-z0-9_-]*$')
      message: "spec.{{ $block }}.s3.region is not allowed like this in this namespace: use only letters, digits and dashes"
    {{- end }}
    {{- /* It would send the value of any Secret of the namespace to any host, as a password. */}}
    {{- $sources := $options.replicaOfSources | default list }}
    {{- if not (has "*" $sources) }}
    - expression: >-
        variables.bootstrapAsBefore || size(variables.replicaOf) == 0 ||
        variables.replicaOf.host + ':' + string({{ include "valkey-tls-operator.celOr" (list "variables.replicaOf" "port" "6379") }}) in {{ toJson $sources }}
      message: {{ include "valkey-tls-operator.notListed" (list "bootstrap.replicaOf" "replicaOfSources" $sources) | quote }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "valkey-tls-operator.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  {{- /* Not by clusterSelector: a tenant could add the label afterwards. */}}
  {{- if or .Values.watchNamespaces $options.exemptNamespaces }}
  matchResources:
    namespaceSelector:
      matchExpressions:
        {{- range $operator, $namespaces := dict "In" .Values.watchNamespaces "NotIn" $options.exemptNamespaces }}
        {{- if $namespaces }}
        - {key: kubernetes.io/metadata.name, operator: {{ $operator }}, values: {{ toJson $namespaces }}}
        {{- end }}
        {{- end }}
  {{- end }}
{{- end }}
