# shellcheck shell=bash
# A host is a set of namespaces: `hub` has the control plane, n1, n2... are the nodes, and `outside` is a client.
# Killing a host's process 1 ends all that runs on it and drops its mounts.

NETNS=valkey-lab
# Memory is cheaper than CPU on a test machine, so the Go daemons collect garbage less often.
DAEMON_GOGC=300

on_network_of() { ip netns exec "$NETNS-$1" "${@:2}"; }

# exec_on HOST RESOLV_CONF COMMAND...
exec_on() {
  # shellcheck disable=SC2016 # Expanded by the inner shell.
  exec ip netns exec "$NETNS-$1" sh -c 'mount --bind "$0" /etc/resolv.conf && exec "$@"' "${@:2}"
}

kube() { on_network_of hub kubectl "$@"; }

# start_host HOST FUNCTION ARGUMENT...: the function becomes the host's process 1.
start_host() {
  local host=$1
  shift
  GOGC=$DAEMON_GOGC setsid ip netns exec "$NETNS-$host" \
    unshare --mount --uts --pid --fork --kill-child --mount-proc "$LAB" internal "$@" \
    </dev/null >"$LOGS/$host.log" 2>&1 &
  echo $! >"$STATE/pids/host-$host"
  await "host $host" host_init "$host"
}

# Process ids are reused, so a recorded one counts only while it is still in the host's namespace.
host_is_running() {
  local file=$STATE/pids/host-$1
  [[ -f $file && $(ip netns identify "$(<"$file")" 2>/dev/null) == "$NETNS-$1" ]]
}

host_init() { pgrep --parent "$(<"$STATE/pids/host-$1")"; }

inside() { nsenter --target "$(host_init "$1")" --mount --net --pid "${@:2}"; }

reap_forever() {
  while true; do sleep infinity & wait $!; done
}

stop_host() {
  local init
  host_is_running "$1" || return 0
  init=$(host_init "$1") || return 0
  kill -KILL "$init"
  await "$1 to stop" test ! -d "/proc/$init"
}

stop_hosts() {
  local host
  for host in hub outside $(nodes); do stop_host "$host"; done
}

# start_daemon NAME COMMAND...: runs the command on the hub, unless it is running there already.
start_daemon() {
  local name=$1
  shift
  ! signal_daemon 0 "$name" || return 0
  # shellcheck disable=SC2016 # Expanded by the inner shell.
  GOGC=$DAEMON_GOGC inside hub setsid sh -c '"$@" & echo $! >"$0"' "$STATE/pids/$name" "$@" \
    </dev/null >>"$LOGS/$name.log" 2>&1
}

signal_daemon() {
  local file=$STATE/pids/$2
  [[ -f $file ]] && inside hub kill "-$1" "$(<"$file")" 2>/dev/null
}

daemon_has_ended() { ! signal_daemon 0 "$1"; }

stop_daemon() {
  signal_daemon KILL "$1" || return 0
  await "$1 to end" daemon_has_ended "$1"
  rm "$STATE/pids/$1"
}
