# shellcheck shell=bash
# A host outside the cluster, with its own DNS, and what a cloud would put between the two.

OUTSIDE=$STATE/outside
OUTSIDE_BUILD=$TOOLS/outside-build

build_outside() {
  local checksum
  checksum=$(cat "$LAB_SOURCE"/{cloud,dialer}/*.go "$LAB_SOURCE"/../go.{mod,sum} | sha256sum)
  [[ $(cat "$OUTSIDE_BUILD/checksum" 2>/dev/null) != "$checksum" ]] || return 0
  echo "building the outside host's programs" >&2
  go build -C "$LAB_SOURCE" -ldflags '-s -w' -o "$OUTSIDE_BUILD/" ./cloud ./dialer
  echo "$checksum" >"$OUTSIDE_BUILD/checksum"
  # A lab that was left running would otherwise keep the old build.
  stop_daemon cloud
  stop_host outside
}

start_outside() {
  build_outside
  mkdir -p "$OUTSIDE"
  [[ -e /run/netns/$NETNS-outside ]] || connect_outside
  start_gateway
  start_cloud
  if ! host_is_running outside; then
    configure_outside
    start_host outside run_outside_host
  fi
  await "the outside host's dialer" test -S "$OUTSIDE/dialer.sock"
  if ! outside_dns_answers; then
    configure_dns
    signal_daemon USR1 coredns
  fi
  await "the outside DNS" outside_dns_answers
}

# Only the outside DNS can say that there is no such name.
outside_dns_answers() {
  [[ $(on_network_of hub busybox nslookup none.outside.test "$(hub_address)" 2>&1) == *NXDOMAIN* ]]
}

start_cloud() {
  start_daemon cloud "$OUTSIDE_BUILD/cloud" -zones "$OUTSIDE" -range "$(load_balancer_range)" -gateway "$(edge_address)"
  await "the zone files" test -f "$OUTSIDE/hidden.test" -a -f "$OUTSIDE/test"
}

configure_outside() {
  rm -f "$OUTSIDE/dialer.sock"
  echo "nameserver $(outside_address)" >"$OUTSIDE/resolv.conf"
  cat >"$OUTSIDE/Corefile" <<CONF
test:53 {
  bind $(outside_address)
  file $OUTSIDE/test {
    reload 250ms
  }
}
CONF
}

run_outside_host() {
  hostname outside
  mount --bind "$OUTSIDE/resolv.conf" /etc/resolv.conf
  coredns -conf "$OUTSIDE/Corefile" &
  "$OUTSIDE_BUILD/dialer" "$OUTSIDE/dialer.sock" &
  reap_forever
}

# The part of the cluster's Corefile for the outside names.
outside_zones() {
  local cache=$1
  [[ -f $OUTSIDE/hidden.test ]] || return 0
  cat <<CONF
outside.test:53 {
  bind $(hub_address)
  forward . $(outside_address)
  ${cache:+cache $cache}
}
hidden.test:53 {
  bind $(hub_address)
  file $OUTSIDE/hidden.test {
    reload 250ms
  }
  ${cache:+cache $cache}
}
CONF
}

run_outside() {
  host_is_running outside || die "there is no outside host; start it with: $LAB outside"
  exec_on outside "$OUTSIDE/resolv.conf" env --unset KUBECONFIG "$@"
}
