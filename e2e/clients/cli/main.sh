#!/bin/sh
# Sets each key that it reads, and answers "ok" or an error.
while read -r key; do
  if reply=$(sh "$(dirname "$0")/connect.sh" "$1" "$2" SET "$key" "$key" </dev/null) && [ "${reply##*[!OK]}" = OK ]; then
    echo ok
  else
    echo "error: valkey-cli failed"
  fi
done
