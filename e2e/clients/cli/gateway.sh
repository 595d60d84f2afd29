#!/bin/sh
# Usage: gateway.sh HOST:PORT DIRECTORY COMMAND...
seed=$1 address=$1 dir=$2
shift 2
if [ -e "$dir/tls.crt" ]; then set -- --cert "$dir/tls.crt" --key "$dir/tls.key" "$@"; fi
if [ -e "$dir/password" ]; then
  set -- --user "$(cat "$dir/username")" "$@"
  VALKEYCLI_AUTH=$(cat "$dir/password") && export VALKEYCLI_AUTH
fi

# With -c, valkey-cli would send the first name to every node. Repeat only what is safe to repeat.
for _ in 1 2 3 4 5 6 7 8 9 10; do
  host=${address%:*}
  if reply=$(valkey-cli -e -t 2 -h "$host" -p "${address#*:}" --tls --sni "$host" --cacert "$dir/ca.crt" "$@" 2>&1); then
    printf '%s\n' "$reply"
    exit
  fi
  case $reply in
    MOVED*) address=${reply##* } ;;
    *) address=$seed && sleep 1 ;;
  esac
done
printf '%s\n' "$reply" >&2
exit 1
