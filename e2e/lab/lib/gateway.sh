# shellcheck shell=bash
# The Gateway API's standard CRDs, and traefik on the hub as the Gateway `edge` in the namespace `gateway`.

TRAEFIK_VERSION=3.7.1
# The version that this traefik is built on.
GATEWAY_API_VERSION=v1.5.1
GATEWAY_CRDS=$TOOLS/gateway-api-$GATEWAY_API_VERSION
GATEWAY_PORT=8443

install_gateway() {
  local module
  conda_install traefik traefik "traefik=$TRAEFIK_VERSION"
  [[ ! -d $GATEWAY_CRDS ]] || return 0
  module=$(go mod download -C / -json "sigs.k8s.io/gateway-api@$GATEWAY_API_VERSION" | jq --exit-status --raw-output .Dir)
  grep -lx 'kind: CustomResourceDefinition' "$module"/config/crd/standard/*.yaml | xargs install -D -m 644 -t "$GATEWAY_CRDS"
}

start_gateway() {
  install_gateway
  if daemon_has_ended traefik; then
    kube apply --server-side -f "$GATEWAY_CRDS" >/dev/null
    await "the Gateway API's CRDs" kube wait --for condition=Established --timeout 0 -f "$GATEWAY_CRDS"
    create_gateway
    start_daemon traefik "$TOOLS/traefik/bin/traefik" --global.checkNewVersion=false --log.level=INFO --log.noColor \
      "--entryPoints.tls.address=$(endpoint "$(edge_address)" "$GATEWAY_PORT")" \
      --providers.kubernetesGateway "--providers.kubernetesGateway.statusAddress.ip=$(edge_address)"
    # It looks for the TLSRoute CRD only when it starts.
    stop_daemon cloud
  fi
  await "the Gateway" kube wait --for condition=Programmed --timeout 0 --namespace gateway gateway/edge
}

create_gateway() {
  kube apply --server-side -f - >/dev/null <<YAML
apiVersion: v1
kind: Namespace
metadata: {name: gateway}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: traefik}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: gateway}
spec:
  gatewayClassName: traefik
  listeners:
    - name: tls
      port: $GATEWAY_PORT
      protocol: TLS
      tls: {mode: Passthrough}
      allowedRoutes: {namespaces: {from: All}}
YAML
}

# Deleting the CRDs deletes every Gateway and route.
remove_gateway() {
  stop_daemon traefik
  [[ ! -d $GATEWAY_CRDS ]] || kube delete --ignore-not-found -f "$GATEWAY_CRDS" >/dev/null
}
