# shellcheck shell=bash
# A node: containerd, kubelet and kube-proxy.

start_node() {
  configure_node "$1"
  start_host "$1" boot_node "$1"
  await "containerd on $1" test -S "$STATE/nodes/$1/containerd.sock"
}

configure_node() {
  local node=$1 dir=$STATE/nodes/$1
  mkdir -p "$dir/cni"
  cat >"$dir/cni/10-lab.conflist" <<JSON
{
  "cniVersion": "0.4.0",
  "name": "lab",
  "plugins": [{
    "type": "ptp",
    "ipam": {"type": "host-local", "subnet": "$(node_pod_range "$node")", "routes": [{"dst": "$(default_route)"}]}
  }]
}
JSON
  # Every exec probe starts the runtime, and crun costs less CPU to start than runc.
  cat >"$dir/containerd.toml" <<TOML
version = 2
root = "$dir/containerd"
grpc.address = "$dir/containerd.sock"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE_IMAGE"
restrict_oom_score_adj = true
disable_apparmor = true
stats_collect_period = 300
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$dir/cni" }

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { BinaryName = "crun" }
TOML
  # syncFrequency keeps its default: the delay before a mounted Secret changes must be the real one.
  cat >"$dir/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: "$(node_address "$node")"
containerRuntimeEndpoint: unix://$dir/containerd.sock
authentication: {x509: {clientCAFile: $PKI/ca.crt}}
authorization: {mode: AlwaysAllow}
clusterDNS: ["$(hub_address)"]
clusterDomain: $(option LAB_DOMAIN)
resolvConf: ""
kubeAPIQPS: 200
kubeAPIBurst: 400
volumeStatsAggPeriod: 10m
failSwapOn: false
failCgroupV1: false
oomScoreAdj: 0
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, imagefs.available: 0%}
YAML
  # The zeros leave the machine's conntrack settings as they are.
  cat >"$dir/kube-proxy.yaml" <<YAML
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: $KUBECONFIG}
bindAddress: "$(node_address "$node")"
clusterCIDR: "$(pod_range)"
iptables: {syncPeriod: 5m}
oomScoreAdj: 0
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
YAML
}

boot_node() {
  enter_node_cgroup "$1"
  exec unshare --cgroup "$LAB" internal run_node "$1"
}

isolate_node_files() {
  local dir=$STATE/nodes/$1 path
  mount -t tmpfs tmpfs /run
  for path in /var/lib/kubelet /var/lib/cni /var/log; do
    mkdir -p "$path" "$dir/fs$path"
    mount --bind "$dir/fs$path" "$path"
  done
}

# kubelet overwrites these machine-wide settings unless they already have its values. It gets copies.
shield_kernel_settings() {
  local setting copy
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    [[ -e /proc/sys/${setting%=*} ]] || continue
    copy=$(mktemp --tmpdir=/run)
    echo "${setting#*=}" >"$copy"
    mount --bind "$copy" "/proc/sys/${setting%=*}"
  done
}

run_node() {
  local node=$1 dir=$STATE/nodes/$1
  hostname "$node"
  prepare_node_cgroups
  isolate_node_files "$node"
  shield_kernel_settings
  mount --make-rshared /
  containerd --config "$dir/containerd.toml" >"$LOGS/$node-containerd.log" 2>&1 &
  await containerd test -S "$dir/containerd.sock"
  launch_kubelet "$node"
  kube-proxy --config "$dir/kube-proxy.yaml" >"$LOGS/$node-kube-proxy.log" 2>&1 &
  reap_forever
}

launch_kubelet() {
  local node=$1
  kubelet --config "$STATE/nodes/$node/kubelet.yaml" --kubeconfig "$KUBECONFIG" --node-ip "$(node_address "$node")" \
    --node-labels "topology.kubernetes.io/zone=zone-${node#n}" --housekeeping-interval 60s \
    >>"$LOGS/$node-kubelet.log" 2>&1 &
}

kubelet_pid() { pgrep --parent "$(host_init "$1")" --exact kubelet; }

kubelet_is_healthy() { inside "$1" busybox wget -q -O /dev/null http://127.0.0.1:10248/healthz; }

stop_kubelet() {
  local pid
  require_node "$1"
  pid=$(kubelet_pid "$1") || return 0
  kill -KILL "$pid"
  await "the kubelet of $1 to end" test ! -d "/proc/$pid"
}

start_kubelet() {
  require_node "$1"
  kubelet_pid "$1" >/dev/null ||
    GOGC=$DAEMON_GOGC inside "$1" setsid "$LAB" internal rejoin_node "$1" </dev/null >>"$LOGS/$1.log" 2>&1
  await "the kubelet of $1" kubelet_is_healthy "$1"
}

# The cgroups come first: from inside their namespace, a process that is outside them may not move.
rejoin_node() {
  join_node_daemons
  exec nsenter --target 1 --uts --cgroup "$LAB" internal launch_kubelet "$1"
}
