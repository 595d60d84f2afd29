apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "valkey-tls-operator.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "valkey-tls-operator.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "valkey-tls-operator.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "valkey-tls-operator.fullname" . }}
      enableServiceLinks: false
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "valkey-tls-operator.selectorLabels" . | nindent 14 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "valkey-tls-operator.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | default "IfNotPresent" }}
          args:
            - --lease-name={{ include "valkey-tls-operator.fullname" . }}
            - --lease-duration={{ .Values.leaseDuration }}
            - --log-format={{ .Values.logFormat }}
            - {{ printf "--log-level=%s" .Values.logLevel | quote }}
            - --cluster-resource-namespace={{ .Values.certManager.clusterResourceNamespace }}
            {{- with .Values.watchNamespaces }}
            - --watch-namespaces={{ join "," . }}
            {{- end }}
            {{- with .Values.clusterSelector }}
            - {{ printf "--cluster-selector=%s" . | quote }}
            {{- end }}
            {{- with .Values.defaultImage }}
            - {{ printf "--default-image=%s" . | quote }}
            {{- end }}
            {{- with .Values.clusterDomain }}
            - --cluster-domain={{ . }}
            {{- end }}
          env:
            - name: VALKEY_OPERATOR_IDENTITY
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: VALKEY_OPERATOR_LEASE_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- /* These are not flags, so that the image of an older release still starts. */}}
            - name: VALKEY_OPERATOR_IMAGE
              value: {{ include "valkey-tls-operator.image" . | quote }}
            {{- if or .Values.crds.install .Values.crds.hasDeletionPolicy }}
            - name: VALKEY_OPERATOR_HAS_DELETION_POLICY
              value: "true"
            {{- end }}
            {{- /* An upgrade with --reuse-values has no `fleet`, and `default` would swallow a 0. */}}
            {{- $fleet := .Values.fleet | default dict }}
            - name: VALKEY_OPERATOR_MAX_CONCURRENT_RESTARTS
              value: {{ dig "maxConcurrentRestarts" 10 $fleet | int | quote }}
            - name: VALKEY_OPERATOR_FLEET_PAUSED
              value: {{ dig "paused" false $fleet | quote }}
          ports:
            - name: http
              containerPort: 8080
              protocol: TCP
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 20
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext:
            {{- toYaml . | nindent 12 }}
          {{- end }}
