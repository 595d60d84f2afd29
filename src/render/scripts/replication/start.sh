# shellcheck shell=sh disable=SC2154

# The readiness probe keeps this file on a primary's volume.
has_data || rm -f led data-time dated-as

# A server that is never placed saves its old data under a new date. So the first date stays, until the probe
# removes this file from a server that leads or follows.
# Such a snapshot may outlast that, so `dated-as` pairs its date with the first one.
first_time=$(grep -sx "$data_time [0-9]\{1,12\}" dated-as || echo "$data_time")
if has_data && [ ! -s data-time ]; then echo "${first_time#* }" >data-time || true; fi
volume_time=$(grep -sx '[0-9]\{1,12\}' data-time || echo "$data_time")
if has_data; then echo "$data_time $volume_time" >dated-as || true; fi

config=/run/valkey-config/valkey.conf

# kubelet may not have refreshed this script since the pod got a replica. The last server's config file knows better.
is_standalone() {
  standalone_pods='@STANDALONE_PODS@'
  case " $standalone_pods " in *" $POD_NAME "*) ;; *) return 1 ;; esac
  ! grep -qs '^user @REPLICATED_USER@ ' "$config"
}

# The operator compares volumes by the last two disabled users. No user for replicas is made here, so that no replica
# copies a server that has come back empty or stale.
topology_settings() {
  if ! is_standalone; then
    echo 'replicaof 127.0.0.1 0'
    echo 'user @REPLICATED_USER@ off'
  fi
  echo "replica-announce-ip $POD_NAME.$SERVICE_HOST"
  if [ -e /etc/valkey/sentinel-users.conf ]; then sed "s/@SHARD@/$shard/" /etc/valkey/sentinel-users.conf; fi
  if has_data; then echo "user @VOLUME_USER@$volume_time off"; fi
  if [ -e led ]; then echo "user @LED_USER@$(stat -c %Y led) off"; fi
}

after_loading() { :; }

if [ -e /etc/valkey/minder.env ]; then
  trap 'exit 1' TERM
  # Only a container that restarts in its pod finds that file.
  if [ -e "$config" ]; then /bin/sh /etc/valkey/minder.sh await-verdict; fi
  /bin/sh /etc/valkey/minder.sh &
fi
