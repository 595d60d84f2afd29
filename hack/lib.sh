# shellcheck shell=bash disable=SC2034
# What the scripts here share. They all run from the top of the checkout.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$ROOT"
LAB=$ROOT/e2e/lab/lab
CHART=$ROOT/charts/valkey-tls-operator
TARGET=${CARGO_TARGET_DIR:-$ROOT/target}
# shellcheck source=e2e/lab/lib/tools.sh
source "$ROOT/e2e/lab/lib/tools.sh"

version() { sed -n 's/^version = "\(.*\)"/\1/p' "$ROOT/Cargo.toml"; }

# Sets WORK to a folder that is deleted when the script ends.
make_work_folder() {
  WORK=$(mktemp -d)
  trap 'rm -rf "$WORK"' EXIT
}

# conda-forge has no promtool. Debian's package is only unpacked, since installing it starts a server.
install_promtool() {
  local prefix=$TOOLS/promtool package=prometheus
  PATH=$prefix/usr/bin:$PATH
  ! command -v promtool >/dev/null || return 0
  command -v apt-get >/dev/null || die "put promtool on PATH"
  echo "installing promtool" >&2
  apt-cache show prometheus &>/dev/null || apt-get update -qq >&2
  # Newer releases give it a package of its own.
  [[ -z $(apt-cache search --names-only '^promtool$') ]] || package=promtool
  mkdir -p "$prefix"
  (cd "$prefix" && apt-get download -qq "$package" && dpkg-deb --extract ./*.deb . && rm ./*.deb)
}

# need TOOL...: installs each unless the tools folder has it, and puts it on PATH.
need() {
  local tool
  for tool; do
    case $tool in
      helm | kubectl) install_kubernetes ;;
      valkey) install_valkey ;;
      buildah) command -v buildah >/dev/null || apt_install buildah ;;
      promtool) install_promtool ;;
      rustfmt | clippy) cargo "${tool#rust}" --version >/dev/null 2>&1 || rustup component add "$tool" ;;
      *)
        conda_install "$tool" "$tool" "$tool"
        PATH=$TOOLS/$tool/bin:$PATH
        ;;
    esac
  done
}

# step WHAT COMMAND...
step() {
  echo "== $1"
  "${@:2}"
}
