#!/bin/sh
# kubelet's probes and stop hook. They use the unix socket, so they depend on no certificate.
REDISCLI_AUTH=$(cat /run/valkey/probe-password 2>/dev/null)
export REDISCLI_AUTH
unset VALKEYCLI_AUTH

ask() { valkey-cli -s /run/valkey/valkey.sock --user '@PROBE_USER@' "$@" 2>/dev/null; }

# Ready means "holds a full copy", since the disruption budget counts on it.
is_ready() {
  case $(ask info replication) in
    *role:master*) ask cluster nodes | grep -q 'myself.* connected [0-9]' ;;
    *master_link_status:up*) true ;;
    *master_link_down_since_seconds:-1*) false ;;
    # A replica whose primary is down may hold the last copy.
    *role:slave*)
      nodes=$(ask cluster nodes)
      primary=$(echo "$nodes" | grep myself | cut -d ' ' -f 4)
      echo "$nodes" | grep "^$primary " | grep -q -e fail -e disconnected
      ;;
    *) false ;;
  esac
}

# Tries a command ten times a second, at most $1 times.
await() {
  tries=$1
  shift
  until "$@"; do
    tries=$((tries - 1))
    [ "$tries" -gt 0 ] || return 1
    sleep 0.1
  done
}

has_handed_over() { ! ask info replication | grep -q 'state=online'; }

# A failover leaves a second offset. Two of the clients are this script and the new primary.
was_primary_with_clients() {
  info=$(ask info replication clients | tr -d '\r')
  case $info in *role:master* | *second_repl_offset:-1* | '') return 1 ;; esac
  [ "$(echo "$info" | sed -n 's/^connected_clients://p')" -gt 2 ]
}

case $1 in
  ready)
    if [ -e /run/valkey/was-ready ]; then
      is_ready
    else
      # Waiting here reports a new pod as soon as it has synced, and not a probe period later.
      await 40 is_ready && : >/run/valkey/was-ready
    fi
    ;;
  # Any answer will do: a node that is loading or busy is alive.
  alive) [ -n "$(ask ping)" ] ;;
  # The operator promotes a replica meanwhile. Without it, Valkey does on SIGTERM.
  stop)
    await 50 has_handed_over || true
    # Some clients learn of a new primary only from the old one's redirect.
    if was_primary_with_clients; then sleep 2; fi
    ;;
esac
