# shellcheck shell=bash
# etcd, the API server, the controller manager, the scheduler and CoreDNS, all on the hub.

PKI=$STATE/pki

# kubeadm refuses a machine whose host name is not a DNS name, so it gets another.
kubeadm_phase() {
  on_network_of hub unshare --uts sh -c 'hostname hub && exec kubeadm init phase "$@"' sh "$@"
}

create_credentials() {
  local common=(--cert-dir "$PKI" --kubernetes-version "v$KUBERNETES_VERSION"
    --apiserver-advertise-address "$(hub_address)")
  {
    kubeadm_phase certs all "${common[@]}" \
      --service-cidr "$(service_range)" --service-dns-domain "$(option LAB_DOMAIN)" &&
      kubeadm_phase kubeconfig super-admin "${common[@]}" --kubeconfig-dir "$STATE"
  } >"$LOGS/kubeadm.log" 2>&1 || die "kubeadm failed: $(tail -n 3 "$LOGS/kubeadm.log")"
  mv "$STATE/super-admin.conf" "$KUBECONFIG"
}

start_apiserver() {
  # Only pods log in as service accounts here, so this is a record of what the operators asked for.
  cat >"$STATE/audit-policy.yaml" <<YAML
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    userGroups: [system:serviceaccounts]
YAML
  start_daemon apiserver kube-apiserver \
    --etcd-servers http://127.0.0.1:2379 \
    --advertise-address "$(hub_address)" --bind-address "$(hub_address)" \
    --service-cluster-ip-range "$(service_range)" \
    --authorization-mode RBAC --allow-privileged \
    --enable-admission-plugins OwnerReferencesPermissionEnforcement \
    --audit-policy-file "$STATE/audit-policy.yaml" --audit-log-path "$LOGS/audit.log" \
    --audit-log-maxsize 10000 \
    --client-ca-file "$PKI/ca.crt" \
    --tls-cert-file "$PKI/apiserver.crt" --tls-private-key-file "$PKI/apiserver.key" \
    --kubelet-preferred-address-types InternalIP \
    --kubelet-client-certificate "$PKI/apiserver-kubelet-client.crt" \
    --kubelet-client-key "$PKI/apiserver-kubelet-client.key" \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file "$PKI/sa.pub" --service-account-signing-key-file "$PKI/sa.key"
  await "the API server" kube get --raw /readyz
}

configure_dns() {
  local domain cache
  domain=$(option LAB_DOMAIN)
  cache=$(option LAB_DNS_CACHE)
  cat >"$STATE/Corefile" <<CONF
.:53 {
  bind $(hub_address)
  kubernetes $domain in-addr.arpa ip6.arpa {
    kubeconfig $KUBECONFIG $(kubectl config current-context)
    ttl 30
  }
  ${cache:+cache $cache}
}
$(outside_zones "$cache")
CONF
  cat >"$STATE/resolv.conf" <<CONF
nameserver $(hub_address)
search default.svc.$domain svc.$domain $domain
options ndots:5
CONF
}

start_dns() {
  configure_dns
  start_daemon coredns coredns -conf "$STATE/Corefile"
}

dns_cache() {
  local seconds
  seconds=$(option LAB_DNS_CACHE)
  echo "${seconds:-0}"
}

dns_answers() { on_network_of hub busybox nslookup "kubernetes.default.svc.$(option LAB_DOMAIN)" "$(hub_address)"; }

set_dns_cache() {
  [[ $1 =~ ^(0|[1-9][0-9]*)$ ]] || die "the DNS cache must be a number of seconds, not '$1'"
  if [[ $1 != "$(dns_cache)" ]]; then
    stop_daemon coredns
    sed -i "s/^LAB_DNS_CACHE=.*/LAB_DNS_CACHE=${1#0}/" "$STATE/options"
    start_dns
  fi
  await CoreDNS dns_answers
}

start_control_plane() {
  local client=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
    --kube-api-qps 200 --kube-api-burst 400)
  create_credentials
  start_host hub reap_forever
  start_daemon etcd etcd --data-dir "$STATE/etcd" --unsafe-no-fsync \
    --heartbeat-interval 250 --election-timeout 2500
  start_apiserver
  start_daemon controller-manager kube-controller-manager "${client[@]}" \
    --root-ca-file "$PKI/ca.crt" --service-account-private-key-file "$PKI/sa.key"
  start_daemon scheduler kube-scheduler "${client[@]}"
  start_dns
}
