# shellcheck shell=sh disable=SC2034
# The demo is POSIX sh and uses no GNU option, since with CONTEXT it also runs on macOS.
set -eu
cd "$(dirname "$0")/../.."

LAB=e2e/lab/lab
# Present while the lab is one that the demo started.
OWN_LAB=${LAB_STATE:-/var/tmp/valkey-lab}/started-by-demo
NAMESPACE=valkey-demo
RELEASE=demo
CONTEXT=${CONTEXT:-}

say() { printf '\n== %s\n' "$*"; }

die() {
  echo "demo: $*" >&2
  exit 1
}

# Both name their cluster every time, so that the current context is never used.
if [ -n "$CONTEXT" ]; then
  KUBECTL="kubectl --context $CONTEXT"
  HELM="helm --kube-context $CONTEXT"
else
  KUBECTL="$LAB run kubectl"
  HELM="$LAB run helm"
fi
kube() { $KUBECTL --namespace "$NAMESPACE" "$@"; }
