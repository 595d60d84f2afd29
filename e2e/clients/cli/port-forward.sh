#!/bin/sh
# Usage: port-forward.sh NAMESPACE NAME FOLDER
set -eu
umask 077
mkdir -p "$3"
for entry in host port ca.crt username password; do
  kubectl --namespace "$1" get secret "valkey-$2-binding" \
    --output "go-template={{index .data \"$entry\" | base64decode}}" >"$3/$entry"
done
remote=$(cat "$3/port")
printf 16379 >"$3/port"

echo "Add to /etc/hosts: 127.0.0.1 $(cat "$3/host")"
exec kubectl --namespace "$1" port-forward "service/valkey-$2-client" "16379:$remote"
