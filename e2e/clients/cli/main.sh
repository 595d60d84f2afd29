#!/bin/sh
# Sets each key that it reads, and answers "ok" or an error.
# Arguments: cluster ADDRESS DIRECTORY, gateway ADDRESS DIRECTORY, or plain BINDING.
case $1 in
  cluster) script=connect.sh ;;
  gateway) script=gateway.sh ;;
  *) script=plain.sh ;;
esac
shift
while read -r key; do
  if reply=$(sh "$(dirname "$0")/$script" "$@" SET "$key" "$key" </dev/null) && [ "${reply##*[!OK]}" = OK ]; then
    echo ok
  else
    echo "error: valkey-cli failed"
  fi
done
