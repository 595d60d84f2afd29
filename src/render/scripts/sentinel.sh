#!/bin/sh
# Runs a Sentinel, and runs it again from the mounted files whenever the operator shuts it down.
# The operator fills in the @NAMES@. All settings are in this one file, so that they are of one revision.
set -eu
umask 077
cd /run/sentinel

# New pods get their DNS names a moment after they start, and DNS remembers for a while that one was missing.
[ -e learnt ] || sleep 3

# What the last process in this pod had learnt.
cat ./*.conf 2>/dev/null | grep -E '^sentinel (monitor|(current|config|leader)-epoch) ' >learnt || true
recall() { sed -n "s/^sentinel $1 //p" learnt | head -n 1; }

# As pod:id.
sentinels='@SENTINELS@'
port='@PORT@'

# The name of a shard, its primary's pod, the epoch of that choice, and all its pods.
watch() {
  name=$1 primary=$2.$SERVICE_HOST epoch=$3
  shift 3
  learnt_epoch=$(recall "config-epoch $name")
  if [ "${learnt_epoch:-0}" -gt "$epoch" ]; then
    epoch=$learnt_epoch
    primary=$(recall "monitor $name" | cut -d ' ' -f 1)
  fi
  echo "sentinel monitor $name $primary $port @QUORUM@"
  echo "sentinel config-epoch $name $epoch"
  # It must not vote twice in one epoch.
  grep "^sentinel leader-epoch $name " learnt || true
  # With everyone listed, it can act at once, and has no entry for a pod that is gone.
  for pod in "$@"; do
    [ "$pod.$SERVICE_HOST" = "$primary" ] || echo "sentinel known-replica $name $pod.$SERVICE_HOST $port"
  done
  for one in $sentinels; do
    [ "${one%:*}" = "$POD_NAME" ] || echo "sentinel known-sentinel $name ${one%:*}.$SERVICE_HOST @SENTINEL_PORT@ ${one#*:}"
  done
}

config='/run/sentinel/@FILE_NAME@'
{
  echo "sentinel announce-ip $POD_NAME.$SERVICE_HOST"
  echo "sentinel myid $(printf %s "$POD_NAME.$SERVICE_HOST" | sha256sum | cut -c 1-40)"
  grep '^sentinel current-epoch ' learnt || true
  # @WATCHES@
  cat <<'SETTINGS'
@SETTINGS@
SETTINGS
} >next
rm -f ./*.conf
mv next "$config"

valkey-server "$config" --sentinel &
sentinel=$!
if [ -e /etc/valkey/outward.sh ]; then
  while kill -0 "$sentinel" 2>/dev/null; do
    /bin/sh /etc/valkey/outward.sh "$sentinel" "$config" || sleep 1
  done &
fi
# The Service drops a stopping pod a moment late.
trap 'sleep 2; kill "$sentinel"; wait; exit 0' TERM
wait "$sentinel"
wait
exec /bin/sh "$0"
