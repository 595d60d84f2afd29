apiVersion: v1
kind: Pod
metadata:
  name: load
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: load
      image: valkey-load:demo
      imagePullPolicy: Never
      args:
        - -address=valkey-demo-client.valkey-demo.svc:6379
        - -ca-file=/ca/ca.crt
        # Certificates are checked only at a handshake, so keep making new ones.
        - -reconnect=2s
        - -duration=30m
        - -listen=:8080
      readinessProbe:
        httpGet: {path: /progress, port: 8080}
        periodSeconds: 2
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: ca, mountPath: /ca}
  volumes:
    - name: ca
      configMap: {name: valkey-demo-ca}
