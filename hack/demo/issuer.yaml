apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata:
  name: valkey-demo-bootstrap
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: valkey-demo-ca
  namespace: cert-manager
spec:
  isCA: true
  commonName: Valkey demo CA
  secretName: valkey-demo-ca
  duration: 8760h
  privateKey: {algorithm: ECDSA}
  issuerRef: {name: valkey-demo-bootstrap, kind: ClusterIssuer}
---
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata:
  name: valkey-demo
spec:
  ca: {secretName: valkey-demo-ca}
