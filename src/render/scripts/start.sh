#!/bin/sh
# Starts valkey-server. The operator fills in the @NAMES@.
set -eu
cd /data

data_file='@DATA_FILE@'
if [ -z "$data_file" ] || [ ! -e "$data_file" ]; then
  # What a past sync left behind is stale.
  [ -n "$data_file" ] || rm -f dump.rdb
  # A primary that came back empty under its old id would have its replicas copy that emptiness.
  if grep -qs 'myself,master' nodes.conf; then rm nodes.conf; fi
fi

shard=${POD_NAME%-*}
shard=${shard##*-}
umask 077
password=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
printf %s "$password" >/run/valkey/probe-password
rm -f /run/valkey/was-ready
{
  echo 'include /etc/valkey/valkey.conf'
  # Replicas reconnect by address, not by id, so a new node refuses them until the operator has placed it.
  if grep -vs -e myself -e '^vars' nodes.conf | grep -q .; then sed "s/@SHARD@/$shard/" /etc/valkey/replication.conf; fi
  echo "primaryuser @REPLICATION_USER@$shard"
  echo "cluster-announce-ip $POD_IP"
  echo "cluster-announce-hostname $POD_NAME.$SERVICE_HOST"
  echo "user @PROBE_USER@ on >$password +ping +info +cluster|nodes"
  printf '%s\n' "${STARTUP_SETTINGS:-}"
} >/run/valkey/valkey.conf
umask 007
exec valkey-server /run/valkey/valkey.conf
