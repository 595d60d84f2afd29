#!/bin/sh
# Runs a second Sentinel, for clients outside Kubernetes. It reaches no server and decides nothing: it repeats what
# the Sentinel beside it says, under the outside names. The operator fills in the @NAMES@.
set -u
cd /run/sentinel || exit
unset VALKEYCLI_AUTH
export REDISCLI_AUTH='@PASSWORD@'

# The process and the config file of the Sentinel that decides.
decider=$1 decided=$2
own=outward.cfg
# As pod:port.
announced='@ANNOUNCED@'
# In milliseconds. Some libraries refuse a primary that is called down, as one that is never reached would be.
century=3153600000000

ask() { valkey-cli --user '@USER@' "$@"; }

# A pod that is not announced yet is likely to get the port of the others.
address_of() {
  for entry in $announced; do
    [ "${entry%:*}" != "$1" ] || break
  done
  echo "$1.@DOMAIN@ ${entry#*:}"
}

# A Sentinel rewrites its config file with every change.
primary_in() { sed -n "s/^sentinel monitor $2 \([^.]*\).*/\1/p" "$1"; }
shards=$(sed -n 's/^sentinel monitor \([^ ]*\) .*/\1/p' "$decided")

# By a hello, so that subscribers get +switch-master. Sentinel compares addresses and not names, and behind a Gateway
# all are the same, so it first watches one that is nobody's. The reset forgets that again.
switch_to() {
  ask -s outward.sock >/dev/null <<COMMANDS
sentinel remove $1
sentinel monitor $1 127.0.0.1 1 2
publish __sentinel__:hello 127.0.0.1,1,$(printf '%040d' 0),1,$1,$(address_of "$2" | tr ' ' ,),1
sentinel reset $1
sentinel set $1 down-after-milliseconds $century
COMMANDS
}

# A switch fails while the name does not resolve.
catch_up() {
  for name in $shards; do
    primary=$(primary_in "$decided" "$name")
    [ "$primary" != "$(primary_in "$own" "$name")" ] || continue
    switch_to "$name" "$primary"
    [ "$primary" = "$(primary_in "$own" "$name")" ] || return
  done
}

# Until the Sentinel that decides has stopped.
repeat_decisions() {
  until ask -e -s outward.sock ping && ask -e -s '@SOCKET@' ping; do
    kill -0 "$decider" $$ || return
    sleep 0.05
  done >/dev/null 2>&1
  {
    # It would otherwise look up every name once a second.
    echo "sentinel debug ping-period $century"
    for name in $shards; do echo "sentinel set $name down-after-milliseconds $century"; done
  } | ask -s outward.sock >/dev/null
  ask -s '@SOCKET@' subscribe +switch-master +promoted-slave 2>/dev/null | while read -r line; do
    case $line in subscribe | message) ;; *) continue ;; esac
    until catch_up || ! kill -0 "$decider"; do sleep 1; done
  done
}

{
  cat <<'SETTINGS'
@SETTINGS@
SETTINGS
  for name in $shards; do echo "sentinel monitor $name $(address_of "$(primary_in "$decided" "$name")") 2"; done
} >"$own"

{
  repeat_decisions
  kill $$
} &
exec valkey-server "$PWD/$own" --sentinel
