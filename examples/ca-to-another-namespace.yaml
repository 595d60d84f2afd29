# trust-manager copies the roots of the cluster "shop" to the ConfigMap shop-valkey-ca, in every namespace
# that has the label below, and keeps the copies current through a change of CA:
#
#   kubectl label namespace my-app valkey.example.com/shop=client
#
# trust-manager reads sources only from its trust namespace (app.trust.namespace in its chart), so that
# must be the namespace of the ValkeyCluster.
apiVersion: trust.cert-manager.io/v1alpha1
kind: Bundle
metadata:
  name: shop-valkey-ca
spec:
  sources:
    - configMap:
        name: valkey-shop-ca
        key: ca.crt
  target:
    configMap:
      key: ca.crt
    namespaceSelector:
      matchLabels:
        valkey.example.com/shop: client
