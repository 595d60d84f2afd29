#!/bin/sh
# Usage: connect.sh HOST:PORT DIRECTORY COMMAND...
address=$1 dir=$2
shift 2
if [ -e "$dir/tls.crt" ]; then set -- --cert "$dir/tls.crt" --key "$dir/tls.key" "$@"; fi
if [ -e "$dir/password" ]; then
  set -- --user "$(cat "$dir/username")" "$@"
  VALKEYCLI_AUTH=$(cat "$dir/password") && export VALKEYCLI_AUTH
fi

# valkey-cli makes one attempt, and may meet a pod that is stopping. Repeat only what is safe to repeat.
for _ in 1 2 3; do
  valkey-cli -c -e -t 2 -h "${address%:*}" -p "${address#*:}" --tls --cacert "$dir/ca.crt" "$@" && exit
  sleep 1
done
exit 1
