#!/bin/sh
# Usage: plain.sh BINDING COMMAND...
dir=$1 host=$(cat "$1/host")
shift
if [ -e "$dir/tls.crt" ]; then set -- --cert "$dir/tls.crt" --key "$dir/tls.key" "$@"; fi
if [ -e "$dir/password" ]; then
  set -- --user "$(cat "$dir/username")" "$@"
  VALKEYCLI_AUTH=$(cat "$dir/password") && export VALKEYCLI_AUTH
fi

# valkey-cli makes one attempt. Repeat only what is safe to repeat.
for _ in 1 2 3 4 5; do
  valkey-cli -e -t 2 -h "$host" -p "$(cat "$dir/port")" --tls --sni "$host" --cacert "$dir/ca.crt" "$@" && exit
  sleep 1
done
exit 1
