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

# For a server that an earlier release's script started. The holder ends with the container.
lock_volume() {
  [ -e /run/valkey/locked ] && return
  : >/run/valkey/locked
  (umask 007 && exec setsid flock -n /data/server.lock sleep 2147483647) &
}

# A full server stays as Ready as it was, or the budget would let an eviction take it.
is_full_and_was_ready() { [ -e /run/valkey/is-ready ] && is_listening; }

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

has_saved() { ask info persistence | grep -q 'rdb_bgsave_in_progress:0'; }

# For the next start. The pause keeps the AOF from running ahead of the snapshot; if it does, that start ignores it.
take_snapshot() {
  ask info replication | grep -q 'master_link_status:up' &&
    [ "$(ask client pause 60000 write)" = OK ] && : >/data/snapshot-begun &&
    ask bgsave | grep -q started && await 75 has_saved &&
    ask info persistence | grep -q 'rdb_last_bgsave_status:ok' && mv /data/snapshot-begun /data/snapshot-taken
}

# The topology's part defines is_held, is_ready and await_handover.
# shellcheck source=cluster/probe.sh
. "@TOPOLOGY@"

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
  stop)
    # A pod that still waits for the lock must leave the volume alone.
    [ -S /run/valkey/valkey.sock ] || exit 0
    true >/data/stopping
    await_handover
    if "$resumes"; then take_snapshot || true; fi
    ;;
esac
