# shellcheck shell=bash
# The state folder, and the options that a running lab was started with.

STATE=${LAB_STATE:-/var/tmp/valkey-lab}
LOGS=$STATE/logs
export LAB_STATE=$STATE KUBECONFIG=$STATE/admin.conf
OPTIONS=(LAB_DNS_CACHE LAB_DOMAIN LAB_IP_FAMILY)

is_up() { [[ -f $STATE/ready ]] && host_is_running hub; }

nodes() { ls "$STATE/nodes"; }

option() { sed -n "s/^$1=//p" "$STATE/options"; }

create_state() {
  local count=$1 index name
  : "${LAB_DNS_CACHE:=}" "${LAB_DOMAIN:=cluster.local}" "${LAB_IP_FAMILY:=ipv4}"
  [[ $LAB_DNS_CACHE =~ ^(0|[1-9][0-9]*)?$ ]] || die "LAB_DNS_CACHE must be a number of seconds"
  LAB_DNS_CACHE=${LAB_DNS_CACHE#0}
  [[ $LAB_DOMAIN =~ ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$ ]] || die "LAB_DOMAIN must be a DNS name"
  [[ $LAB_IP_FAMILY =~ ^ipv[46]$ ]] || die "LAB_IP_FAMILY must be ipv4 or ipv6"
  mkdir -p "$LOGS" "$STATE/pids"
  for name in "${OPTIONS[@]}"; do echo "$name=${!name}"; done >"$STATE/options"
  for index in $(seq "$count"); do mkdir -p "$STATE/nodes/n$index"; done
}

# A test that asked for IPv6 must not pass on an IPv4 lab that happened to be running.
require_saved_options() {
  local name
  [[ ${LAB_DNS_CACHE:-} != "$(dns_cache)" ]] || LAB_DNS_CACHE=
  for name in "${OPTIONS[@]}"; do
    [[ -z ${!name:-} || ${!name} == "$(option "$name")" ]] ||
      die "already running with $name='$(option "$name")'; run '$LAB down' first"
  done
}

# await WHAT COMMAND...: repeats the command until it succeeds.
await() {
  local what=$1 deadline=$((SECONDS + 180))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "gave up waiting for $what; the logs are in $LOGS"
    sleep 0.3
  done
}
