#!/bin/sh
# kubelet's probes and stop hook. They use the unix socket, so they depend on no certificate.
# A valkey-cli that hangs with the runtime's pipes open would put off a probe's timeout by two minutes.
exec >/dev/null 2>&1
REDISCLI_AUTH=$(cat /run/valkey/probe-password 2>/dev/null)
export REDISCLI_AUTH
unset VALKEYCLI_AUTH
resumes='@RESUMES@'
# A server that an earlier release started has only the name with no suffix.
suffix=
read -r suffix <"/run/valkey/probe-suffix-$(printf %.8s "$REDISCLI_AUTH")"
user="@PROBE_USER@$suffix"

ask() { valkey-cli -s /run/valkey/valkey.sock --user "$user" "$@" 2>/dev/null; }

# A server that has reached maxclients refuses us, but only one that runs can do that.
is_listening() { ! valkey-cli -s /run/valkey/valkey.sock --user "$user" ping 2>&1 | grep -q 'Could not connect'; }

# The start script holds a primary whose volume may be behind its replicas, and the operator lets it go.
is_held() {
  [ -e /data/held ] || return 1
  users=$(ask acl users)
  case $users in *@HELD_USER@*) return 0 ;; *_probe*) rm /data/held && return 1 ;; esac
}

# For a server that an earlier release's script started. The holder ends with the container.
lock_volume() {
  [ -e /run/valkey/locked ] && return
  : >/run/valkey/locked
  (umask 007 && exec setsid flock -n /data/server.lock sleep 2147483647) &
}

has_lost_its_primary() {
  nodes=$(ask cluster nodes)
  primary=$(echo "$nodes" | grep myself | cut -d ' ' -f 4)
  echo "$nodes" | grep "^$primary " | grep -q -e fail -e disconnected
}

# Ready means "holds a full copy", since the disruption budget counts on it.
is_ready() {
  case $(ask info replication) in
    *role:master*) ask cluster nodes | grep -q 'myself.* connected [0-9]' ;;
    *master_link_status:up*) true ;;
    # A replica whose primary is down may hold the last copy. One that never synced has a copy if it led before.
    *master_link_down_since_seconds:-1*) [ -e /run/valkey/was-ready ] && has_lost_its_primary ;;
    *role:slave*) has_lost_its_primary ;;
    # A full server stays as Ready as it was, or the budget would let an eviction take it.
    *) [ -e /run/valkey/is-ready ] && is_listening ;;
  esac
}

# After a sync or a start from a snapshot, the volume is behind until the AOF has been written anew.
is_on_its_volume() {
  ! "$resumes" || { [ ! -e /run/valkey/aof-is-off ] && ! ask info persistence | grep -qE 'aof_rewrite_(in_progress|scheduled):1'; }
}

is_first_ready() { [ ! -e /run/valkey/loading ] && ! is_held && is_ready && is_on_its_volume; }

# Tries a command five times a second, at most $1 times.
await() {
  tries=$1
  shift
  until "$@"; do
    tries=$((tries - 1))
    [ "$tries" -gt 0 ] || return 1
    sleep 0.2
  done
}

has_handed_over() { ! ask info replication | grep -q 'state=online'; }

# A failover leaves a second offset.
was_primary() {
  case $(ask info replication) in *role:master* | *second_repl_offset:-1* | '') return 1 ;; esac
}

has_given_up_its_slots() {
  nodes=$(ask cluster nodes)
  echo "$nodes" | grep -q 'myself,master.* connected$' && echo "$nodes" | grep -q 'connected [0-9]'
}

has_saved() { ask info persistence | grep -q 'rdb_bgsave_in_progress:0'; }

# For the next start. The pause keeps the AOF from running ahead of the snapshot; if it does, that start ignores it.
take_snapshot() {
  ask info replication | grep -q 'master_link_status:up' &&
    [ "$(ask client pause 60000 write)" = OK ] && : >/data/snapshot-begun &&
    ask bgsave | grep -q started && await 75 has_saved &&
    ask info persistence | grep -q 'rdb_last_bgsave_status:ok' && mv /data/snapshot-begun /data/snapshot-taken
}

case $1 in
  ready)
    if [ ! -e /run/valkey/was-ready ]; then
      rm -f /run/valkey/is-ready
      # Waiting here reports a new pod as soon as it has synced, and not a probe period later.
      await 40 is_first_ready || exit 1
      : >/run/valkey/was-ready
    elif ! is_ready; then
      rm -f /run/valkey/is-ready
      exit 1
    fi
    : >/run/valkey/is-ready
    lock_volume
    ;;
  # Any answer will do: a node that is loading, busy or full is alive. One that hangs runs into the timeout.
  alive) is_listening ;;
  # The operator promotes a replica meanwhile. Without it, Valkey does on SIGTERM.
  stop)
    # A pod that still waits for the lock must leave the volume alone.
    [ -S /run/valkey/valkey.sock ] || exit 0
    true >/data/stopping
    await 25 has_handed_over || true
    # Some clients learn of a new primary only from the old one's redirect, and may be between two connections.
    if was_primary; then sleep 2; fi
    # Only the last slots to move are news to a client, so it may take a while to ask for one.
    if has_given_up_its_slots; then sleep 10; fi
    if "$resumes"; then take_snapshot || true; fi
    ;;
esac
