#!/bin/sh
# Usage: plain.sh BINDING COMMAND...
dir=$1
shift

# valkey-cli makes one attempt. Repeat only what is safe to repeat.
for _ in 1 2 3 4 5; do
  VALKEYCLI_AUTH=$(cat "$dir/password") valkey-cli -e -t 2 -h "$(cat "$dir/host")" -p "$(cat "$dir/port")" \
    --tls --cacert "$dir/ca.crt" "$@" && exit
  sleep 1
done
exit 1
