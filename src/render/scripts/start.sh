#!/bin/sh
# Starts valkey-server. The operator fills in the @NAMES@.
set -eu
cd /data
umask 007

# After a forced deletion the old pod's server may still run. The lock passes to ours, and ends with it.
if [ "${1:-}" != locked ]; then
  trap 'exit 1' TERM
  exec 9>>server.lock
  flock 9 &
  wait $! || echo 'Cannot lock the volume, so nothing keeps a second server off it. Does the image have flock?' >&2
  : >/run/valkey/locked
  # The mounted files may have changed during the wait.
  exec /bin/sh "$0" locked
fi

data_file='@DATA_FILE@'
resumes='@RESUMES@'
default_user=$(cat /etc/valkey/default-user 2>/dev/null || true)

new_password() { od -An -N32 -tx1 /dev/urandom | tr -d ' \n'; }
hash_of() { printf %s "$1" | sha256sum | cut -d ' ' -f 1; }

# A certificate's common name can be a login. Later versions read all of it, so a long name no longer keeps it from ours.
hides_users='@HIDES_USERS@'
has_padded_users=true
if "$hides_users"; then
  case $(valkey-server --version) in *' v=9.0.'[0-5]' '* | *' v=9.1.'[01]' '*) ;; *) has_padded_users=false ;; esac
fi
secret_suffix=$(new_password | cut -c 1-32)
resume_user="@RESUME_USER@$secret_suffix"
starter_user="@STARTER_USER@$secret_suffix"

replication_users() {
  if "$has_padded_users"; then lines=2; else lines=1; fi
  sed "s/@SHARD@/$shard/" /etc/valkey/replication.conf | tail -n "$lines"
}

# Up to when each file has the data, in seconds. 0 if there is no such file.
aof_time=0
if [ -e appendonlydir/appendonly.aof.manifest ]; then
  aof_time=$(stat -c %Y appendonlydir/*.aof appendonlydir/*.rdb 2>/dev/null | sort -n | tail -n 1)
  aof_time=${aof_time:-0}
fi
snapshot_time=0
if [ -e dump.rdb ]; then
  # The header's field `ctime`, a little-endian integer, is when the snapshot began. The file is dated when it ended.
  snapshot_time=$(od -An -N256 -v -tx1 dump.rdb | tr -d ' \n' | sed -n 's/.*056374696d65c2\(..\)\(..\)\(..\)\(..\).*/\4\3\2\1/p')
  snapshot_time=$((0x${snapshot_time:-1}))
fi
data_time=$((aof_time > snapshot_time ? aof_time : snapshot_time))

has_data() { [ -n "$data_file" ] && [ "$data_time" != 0 ]; }

# What a past sync left behind is stale.
[ -n "$data_file" ] || rm -f dump.rdb

# Only a snapshot holds a replication offset, and so spares a full sync. The stop hook leaves one and marks it.
has_current_snapshot() {
  "$resumes" && [ -e snapshot-taken ] && [ -e dump.rdb ] && [ -d "$data_file" ] &&
    [ -z "$(find "$data_file" -newer snapshot-taken)" ]
}

# Valkey reads a snapshot only with the AOF off. The old AOF stays valid until the new one is complete.
resume_from_snapshot() {
  secret=$(new_password)
  echo 'appendonly no'
  echo "user $resume_user on #$(hash_of "$secret") +config|set"
  : >/run/valkey/aof-is-off
  (
    unset VALKEYCLI_AUTH
    until REDISCLI_AUTH=$secret valkey-cli -e -s /run/valkey/valkey.sock --user "$resume_user" config set appendonly yes; do
      sleep 0.1
    done
    rm /run/valkey/aof-is-off
  ) >/dev/null 2>&1 &
}

# `appendonly` says which file Valkey reads, but the last server may have run with another value.
load_newest_file() {
  if has_current_snapshot; then
    resume_from_snapshot
  elif [ "$data_file" = appendonlydir ] && [ "$snapshot_time" -gt "$aof_time" ]; then
    # Valkey takes a lone file of this name for the base of a new AOF.
    ln -f dump.rdb appendonly.aof 2>/dev/null || cp dump.rdb appendonly.aof
    rm -f appendonlydir/appendonly.aof.manifest
    rm -rf appendonlydir
  elif [ "$data_file" = dump.rdb ] && [ "$aof_time" -gt "$snapshot_time" ]; then
    echo 'appendonly yes'
    is_unfinished=true
  fi
}

as_starter() { REDISCLI_AUTH=$secret valkey-cli -s /run/valkey/valkey.sock --user "$starter_user" "$@" 2>&1; }
operator_has_not_come() { as_starter acl whoami | grep -q '^_starter'; }

# What has to wait until the data is loaded. The operator deletes this user, and then does the rest itself.
finish_start() {
  secret=$(new_password)
  echo "user $starter_user on #$(hash_of "$secret") +info +multi +exec +acl|setuser +acl|deluser +acl|whoami +config|set"
  : >/run/valkey/loading
  (
    set +e
    unset VALKEYCLI_AUTH
    until as_starter info persistence | grep -q -e '^loading:0' -e WRONGPASS; do sleep 0.1; done
    if operator_has_not_come; then printf '%s\n' "$default_user" | as_starter; fi
    rm /run/valkey/loading
    after_loading
  ) >/dev/null 2>&1 &
}

# A share of the container's own limit. Cgroup v1 gives 19 digits for no limit.
default_maxmemory() {
  limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || cat /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null || true)
  case $limit in '' | max | ?????????????????*) return ;; esac
  percent='@MEMORY_PERCENT@'
  echo "maxmemory $((limit * percent / 100))"
}

has_shards='@HAS_SHARDS@'
shard=0
if "$has_shards"; then
  shard=${POD_NAME%-*}
  shard=${shard##*-}
fi
is_unfinished=false
config=/run/valkey/valkey.conf

# The topology's part readies the volume, and defines topology_settings and after_loading.
# shellcheck source=cluster/start.sh
. "@TOPOLOGY@"

limits_memory='@LIMITS_MEMORY@'
umask 077
password=$(new_password)
printf %s "$password" >/run/valkey/probe-password
# An earlier release's script knows nothing of the suffix, so it goes with this password alone.
printf %s "$secret_suffix" >"/run/valkey/probe-suffix-$(printf %.8s "$password")"
probe_rules="on >$password +ping +info +cluster|nodes +acl|users$("$resumes" && echo ' +bgsave +client|pause' || true)"
rm -f /run/valkey/was-ready /run/valkey/aof-is-off /run/valkey/loading
{
  if "$limits_memory"; then default_maxmemory; fi
  echo 'include /etc/valkey/valkey.conf'
  topology_settings
  if "$has_padded_users"; then
    if "$hides_users"; then cat /etc/valkey/padded-users.conf; fi
    echo "primaryuser @REPLICATION_USER@$shard"
    echo "user @PROBE_USER@ $probe_rules"
  else
    echo "primaryuser @SECRET_REPLICATION_USER@$shard"
  fi
  echo 'pidfile /data/running'
  echo "user @PROBE_USER@$secret_suffix $probe_rules"
  load_newest_file
  if "$is_unfinished" || [ -n "$default_user" ]; then finish_start; fi
  printf '%s\n' "${STARTUP_SETTINGS:-}"
} >"$config.new"
mv "$config.new" "$config"
umask 007
rm -f snapshot-taken stopping
: >running
exec valkey-server "$config"
