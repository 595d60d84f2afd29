# Headless, since only the leader has the clusters' metrics and each pod must be scraped by itself.
apiVersion: v1
kind: Service
metadata:
  {{- include "valkey-tls-operator.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "valkey-tls-operator.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      port: 8080
      targetPort: http
      protocol: TCP
