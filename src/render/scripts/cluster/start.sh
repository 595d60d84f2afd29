# shellcheck shell=sh

# Valkey writes these two fields unescaped, and then cannot read the file. Gossip brings them back.
if grep -qs -e ',availability-zone=' -e ',nodename=' nodes.conf; then
  sed -i -E 's/,(availability-zone|nodename)=.*(,tls-port=[0-9]+)/\2/; s/,(availability-zone|nodename)=.*(,shard-id=[0-9a-f]{40})/\2/' nodes.conf
fi

# A primary that came back empty under its old id would have its replicas copy that emptiness.
if ! has_data && grep -qs 'myself,master' nodes.conf; then rm nodes.conf; fi

is_primary_with_replicas() {
  id=$(grep -s 'myself,master.* connected [0-9]' nodes.conf | cut -d ' ' -f 1)
  [ -n "$id" ] && grep -q "slave[^ ]* $id " nodes.conf
}

# The stop hook makes the one file, and Valkey removes the other once it has saved.
stopped_cleanly() { [ -e stopping ] && [ ! -e running ]; }

# Its replicas may have writes that its volume lacks. It stays held until the operator has compared them.
if ! is_primary_with_replicas; then
  rm -f held
elif ! stopped_cleanly && [ ! -s held ]; then
  echo "$data_time" >held
fi
if [ -e held ]; then is_unfinished=true; fi

# A replica has no use for the hold, and would keep it after an election.
end_hold() {
  {
    echo 'CONFIG SET min-replicas-to-write 0 min-replicas-max-lag 10'
    sed -n -E 's/^min-(replicas|slaves)-/CONFIG SET &/p' /etc/valkey/valkey.conf
    replication_users | sed 's/^user /ACL SETUSER /'
    echo "ACL DELUSER @HELD_USER@$(cat held)"
  } | as_starter
}

# While a held primary answers on the bus, Valkey elects no successor. So it stays away once, if there is a majority.
stand_aside() {
  [ ! -e /run/valkey/stood-aside ] && [ "$(grep -c 'master.*connected [0-9]' nodes.conf)" -ge 3 ] &&
    : >/run/valkey/stood-aside && : >/run/valkey/standing-aside && kill $$
}

after_loading() {
  seconds=0
  while [ -e held ] && operator_has_not_come; do
    if as_starter info replication | grep -q role:slave; then end_hold && return; fi
    if [ "$seconds" = 15 ]; then stand_aside; fi
    seconds=$((seconds + 1))
    sleep 1
  done
}

announce_outside_address() {
  # As pod:port.
  announced='@ANNOUNCED@'
  for entry in $announced; do
    [ "${entry%:*}" = "$POD_NAME" ] || continue
    echo "cluster-announce-hostname $POD_NAME.@OUTSIDE_DOMAIN@"
    echo "cluster-announce-client-port ${entry#*:}"
    echo "cluster-announce-client-tls-port ${entry#*:}"
  done
}

topology_settings() {
  if [ -e held ]; then
    echo "user @HELD_USER@$(cat held) off"
    echo 'min-replicas-to-write 1'
    echo 'min-replicas-max-lag 10'
  # Replicas reconnect by address, not by id, so a new node refuses them until the operator has placed it.
  elif grep -qs -e 'myself,slave' -e 'myself.* connected [0-9]' nodes.conf; then
    replication_users
  fi
  echo "cluster-announce-ip $POD_IP"
  echo "cluster-announce-hostname $POD_NAME.$SERVICE_HOST"
  announce_outside_address
}

if [ -e /run/valkey/standing-aside ]; then
  rm /run/valkey/standing-aside
  echo 'Waiting 30 s, so that the other primaries elect the replica.'
  sleep 30
fi
