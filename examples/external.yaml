# A Valkey that applications outside Kubernetes reach as orders.example.com, with TLS to the node.
# It needs an issuer, such as the one in cluster-issuer.yaml, and something that provides load balancers.
#
# external-dns makes the DNS record. Without it, point the name at the address of the Service valkey-orders-external.
apiVersion: valkey.io/v1alpha1
kind: Valkey
metadata:
  name: orders
spec:
  replicas: 1
  networking:
    external:
      mode: LoadBalancer
      domain: orders.example.com
      sourceRanges: [203.0.113.0/24]
  tls:
    enabled: true
    issuerRef:
      name: valkey-ca
      kind: ClusterIssuer
    # Other certificates from that issuer then let nobody in.
    internalCA: {managed: true}
  resources:
    limits:
      memory: 256Mi
