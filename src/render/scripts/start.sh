#!/bin/sh
# Starts valkey-server. The operator fills in the @NAMES@.
set -eu
cd /data

data_file='@DATA_FILE@'
resumes='@RESUMES@'
if [ -z "$data_file" ] || [ ! -e "$data_file" ]; then
  # What a past sync left behind is stale.
  [ -n "$data_file" ] || rm -f dump.rdb
  # A primary that came back empty under its old id would have its replicas copy that emptiness.
  if grep -qs 'myself,master' nodes.conf; then rm nodes.conf; fi
fi

new_password() { od -An -N32 -tx1 /dev/urandom | tr -d ' \n'; }

# Only a snapshot holds a replication offset, and so spares a full sync. The stop hook leaves one and marks it.
has_current_snapshot() {
  "$resumes" && [ -e snapshot-taken ] && [ -e dump.rdb ] && [ -d "$data_file" ] &&
    [ -z "$(find "$data_file" -newer snapshot-taken)" ]
}

# Valkey reads a snapshot only with the AOF off. The old AOF stays valid until the new one is complete.
resume_from_snapshot() {
  secret=$(new_password)
  echo 'appendonly no'
  echo "user @RESUME_USER@ on #$(printf %s "$secret" | sha256sum | cut -d ' ' -f 1) +config|set"
  : >/run/valkey/aof-is-off
  (
    unset VALKEYCLI_AUTH
    until REDISCLI_AUTH=$secret valkey-cli -e -s /run/valkey/valkey.sock --user '@RESUME_USER@' config set appendonly yes; do
      sleep 0.1
    done
    rm /run/valkey/aof-is-off
  ) >/dev/null 2>&1 &
}

shard=${POD_NAME%-*}
shard=${shard##*-}
umask 077
password=$(new_password)
printf %s "$password" >/run/valkey/probe-password
rm -f /run/valkey/was-ready /run/valkey/aof-is-off
{
  echo 'include /etc/valkey/valkey.conf'
  # Replicas reconnect by address, not by id, so a new node refuses them until the operator has placed it.
  if grep -qs -e 'myself,slave' -e 'myself.* connected [0-9]' nodes.conf; then sed "s/@SHARD@/$shard/" /etc/valkey/replication.conf; fi
  echo "primaryuser @REPLICATION_USER@$shard"
  echo "cluster-announce-ip $POD_IP"
  echo "cluster-announce-hostname $POD_NAME.$SERVICE_HOST"
  echo "user @PROBE_USER@ on >$password +ping +info +cluster|nodes$("$resumes" && echo ' +bgsave +client|pause')"
  if has_current_snapshot; then resume_from_snapshot; fi
  printf '%s\n' "${STARTUP_SETTINGS:-}"
} >/run/valkey/valkey.conf
rm -f snapshot-taken
umask 007
exec valkey-server /run/valkey/valkey.conf
