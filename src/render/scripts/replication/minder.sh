#!/bin/sh
# Runs beside a server that has Sentinels, and does what they cannot while no operator runs: it places a server that
# has restarted, and stops one that has been replaced from taking writes.
exec >/dev/null 2>&1
unset VALKEYCLI_AUTH
folder=/run/valkey-config
exec 8>"$folder/minder.lock"
flock -n 8 || exit 0

# Of seconds in a row. A planned switch is over sooner, and an operator that is alive needs no help with it.
doubts_to_step_down=3
doubts_in_a_switch=12
# When a partition ends, a Sentinel has its quorum back before it hears of a failover.
assurances_to_resume=4
# After so many seconds with no link, a replica asks whether it has missed a failover.
patience=10
# A restarted primary waits for no Sentinels that take more seconds than this to call it down.
longest_absence=30

name=${POD_NAME%-*}
name=${name#valkey-}
has_shards='@HAS_SHARDS@'
shard=0
if "$has_shards"; then shard=${name##*-}; fi

# The operator writes these, and they change with every rotation.
user='' password='' port='' replicas='' has_quorum=''
sentinels='' sentinel_options='' sentinel_password='' sentinel_user='' sentinel_rights=''
# shellcheck source=/dev/null
read_settings() { [ -e /etc/valkey/minder.env ] && . /etc/valkey/minder.env; }

server() { REDISCLI_AUTH=$password valkey-cli -s /run/valkey/valkey.sock --user "$user" "$@"; }

# It runs out by itself, and never shortens the operator's fence.
hold_writes() {
  is_fenced || refuse_hellos
  server client pause 2500 write
}

is_held() { case $info in *paused_actions:write*) ! is_fenced ;; *) false ;; esac; }

# A Sentinel's hello counts as a write, and its pings would wait behind that. It would then replace this server, which
# may be taking writes again by that time.
refuse_hellos() {
  refuses_hellos=true
  echo "acl setuser $sentinel_user$shard -publish" | server
}

allow_hellos() {
  [ "$(echo "acl setuser $sentinel_user$shard +publish" | server)" = OK ] && refuses_hellos=false
}

# Only the operator pauses writes for years.
is_fenced() { case $info in *paused_timeout_milliseconds:[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]*) ;; *) false ;; esac; }

# Busybox's `timeout` would leave the server a zombie each time.
ask_sentinel() {
  printf 'sentinel ckquorum %s\nsentinel primary %s\n' "$name" "$name" >"$folder/question"
  # shellcheck disable=SC2086
  REDISCLI_AUTH=$sentinel_password valkey-cli -h "$1.$SERVICE_HOST" $sentinel_options <"$folder/question" >"$folder/answer" &
  asking=$!
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    sleep 0.1
    kill -0 "$asking" || break
  done
  kill "$asking"
  wait "$asking"
  answer=$(tr '\n' ' ' <"$folder/answer")
}

# Sets `primary` to another server that the Sentinel names and hears from, or `is_named` if it names this one.
read_answer() {
  primary='' is_named=false
  case $answer in
    *" ip $POD_NAME."*) is_named=true ;;
    *' runid  '*) ;;
    *' flags master '*' role-reported master '*)
      primary=${answer#* ip }
      primary=${primary%% *}
      ;;
  esac
}

# A decision stands though the quorum that made it has gone. So of all Sentinels, the highest epoch has this word.
note_decision() {
  epoch=${answer#* config-epoch }
  epoch=${epoch%% *}
  # The leader of a failover gives its epoch with the former primary's name, until the other replicas have followed.
  if "$is_named" && [ "$epoch" -gt "$newest_epoch" ]; then is_replaced=false newest_epoch=$epoch; fi
  if [ -n "$primary" ] && [ "$epoch" -ge "$newest_epoch" ]; then is_replaced=true newest_epoch=$epoch; fi
}

# Reads the answer of the first Sentinel with a quorum. Fails if there is none.
find_primary() {
  for sentinel in $sentinels; do
    if "$is_holding"; then hold_writes; fi
    ask_sentinel "$sentinel"
    read_answer
    note_decision
    # One that is back from a partition has its quorum before it hears of the last failover.
    if [ -n "$primary" ] && [ "$epoch" -lt "$newest_epoch" ]; then continue; fi
    case $answer in OK*) return 0 ;; esac
  done
  return 1
}

# A Sentinel that cannot resolve a new primary's name takes its epoch, and goes on naming the former one.
is_named_by_most() {
  balance=0
  for sentinel in $sentinels; do
    ask_sentinel "$sentinel"
    read_answer
    if "$is_named"; then balance=$((balance + 1)); else balance=$((balance - 1)); fi
  done
  [ "$balance" -gt 0 ]
}

follow_sentinels() {
  find_primary || return
  chosen=$primary
  if "$is_named"; then has_misled_clients=true; fi
  [ -z "$chosen" ] || is_named_by_most || server replicaof "$chosen" "$port"
}

# A Sentinel that has missed a failover would make the new primary copy the former one. So a primary that lacks a
# replica takes that order from no Sentinel, and steps down by itself.
refuse_demotion() {
  refuses_demotion=true
  echo "acl setuser $sentinel_user$shard -replicaof -slaveof" | server
}

allow_promotion() {
  [ "$(echo "acl setuser $sentinel_user$shard +replicaof +slaveof" | server)" = OK ] && refuses_demotion=false
}

# They came while the Sentinels still named this pod. Some libraries ask again only when their connection closes.
dismiss_misled_clients() {
  case $info in *master_port:0*) return ;; esac
  if "$has_misled_clients"; then server client kill type normal; fi
  has_misled_clients=false
}

# Only a full copy may be copied or promoted.
admit_others() {
  replication_user=$(server config get primaryuser | tail -n 1)
  [ -n "$replication_user" ] || return
  if ! server acl users | grep -qxF "$replication_user"; then
    sed -e "s/@SHARD@/$shard/" -e 's/^user/acl setuser/' /etc/valkey/replication.conf | grep -F "\"$replication_user\"" | server
  fi
  [ "$(echo "acl setuser $sentinel_user$shard $sentinel_rights" | server)" = OK ] && has_admitted=true
}

# Its clients go first, or their waiting writes would get READONLY.
step_down() {
  printf '%s\n' multi 'client kill type normal' 'client kill type pubsub' "replicaof $primary $port" 'client unpause' exec | server
}

has_all_replicas() { [ "$in_reach" -ge "$replicas" ] && [ "$in_reach" = "$most_in_reach" ]; }

mind_primary() {
  has_misled_clients=false
  in_reach=$(printf %s "$info" | grep -c 'state=online.*lag=[012][^0-9]')
  [ "$in_reach" = 0 ] || had_replica=true
  # A temporary replica must not stand in for one that is lost.
  [ "$in_reach" -le "$most_in_reach" ] || most_in_reach=$in_reach
  limit=$doubts_to_step_down
  # The former primary is fenced, and its successor has had no replica yet.
  if is_fenced || ! "$had_replica"; then limit=$doubts_in_a_switch; fi

  has_all_replicas || refuse_demotion
  if has_all_replicas; then
    is_holding=false is_replaced=false doubts=0 assurances=0
  elif ! find_primary; then
    is_holding=$is_replaced doubts=0 assurances=0
    # It is cut off, and the Sentinels may be promoting the replica that it has lost.
    if "$had_replica" && "$has_quorum"; then is_holding=true; fi
  elif [ -n "$primary" ]; then
    is_holding=true doubts=$((doubts + 1)) assurances=0
  else
    doubts=0
    if "$is_named"; then assurances=$((assurances + 1)); fi
    [ "$assurances" -lt "$assurances_to_resume" ] || is_holding=false is_replaced=false most_in_reach=$in_reach
  fi
  if [ "$doubts" -ge "$limit" ]; then
    step_down
  elif "$is_holding"; then
    hold_writes
  fi
}

mind_replica() {
  is_holding=false had_replica=false doubts=0 most_in_reach=0
  if "$refuses_demotion"; then allow_promotion; fi
  dismiss_misled_clients
  # A Sentinel that demotes a primary leaves its fence up.
  if is_fenced; then server client unpause; fi
  case $info in
    *master_link_status:up*) "$has_admitted" || admit_others ;;
    *master_sync_in_progress:1* | *[!_]loading:1*) ;;
    *master_port:0*) follow_sentinels ;;
    *)
      seconds_unlinked=$((seconds_unlinked + 1))
      [ $((seconds_unlinked % patience)) != 0 ] || follow_sentinels
      return
      ;;
  esac
  seconds_unlinked=0
}

# A server that listens again makes the Sentinels count `down-after-milliseconds` anew. So a primary whose container
# restarts stays away until they agree that it is down, unless they are too patient for that.
await_verdict() {
  began=$(date +%s)
  while "$has_quorum" && find_primary && "$is_named"; do
    case $answer in *o_down*) return ;; esac
    down_after=${answer#* down-after-milliseconds }
    down_after=$((${down_after%% *} / 1000))
    [ "$down_after" -le "$longest_absence" ] && [ $(($(date +%s) - began)) -le $((down_after + 2)) ] || return
    sleep 0.1
  done
}

has_admitted=false has_misled_clients=false is_holding=false is_replaced=false had_replica=false
refuses_demotion=false
# An earlier minder of this server may have died during a hold.
refuses_hellos=true
doubts=0 assurances=0 seconds_unlinked=0 newest_epoch=0 most_in_reach=0
if [ "${1:-}" = await-verdict ]; then
  read_settings && await_verdict
  exit 0
fi
while read_settings; do
  info=$(server info replication clients persistence)
  if "$refuses_hellos" && ! is_held; then allow_hellos; fi
  case $info in
    *role:master*) mind_primary ;;
    *role:slave*)
      mind_replica
      # What it has heard as a replica says nothing against its promotion.
      is_replaced=false
      ;;
  esac
  sleep 1
done
