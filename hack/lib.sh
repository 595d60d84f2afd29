# shellcheck shell=bash disable=SC2034
# What the scripts here share. They all run from the top of the checkout.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$ROOT"
LAB=$ROOT/e2e/lab/lab
CHART=$ROOT/charts/valkey-tls-operator
TARGET=${CARGO_TARGET_DIR:-$ROOT/target}
RELEASED=00d4ef6
# shellcheck source=e2e/lab/lib/tools.sh
source "$ROOT/e2e/lab/lib/tools.sh"

version() { sed -n 's/^version = "\(.*\)"/\1/p' "$ROOT/Cargo.toml"; }

# Sets WORK to a folder that is deleted when the script ends.
make_work_folder() {
  WORK=$(mktemp -d)
  trap 'rm -rf "$WORK"' EXIT
}

# unpack_release FOLDER [PATH...]: puts the released commit's files there.
unpack_release() {
  git cat-file -e "$RELEASED^{commit}" || die "the released commit $RELEASED is missing; run git fetch --unshallow"
  git archive "$RELEASED" "${@:2}" | tar -x -C "$1"
}

# add_version_suffix COPY SUFFIX: under the same version, cargo would take a copy's build for the real one's.
add_version_suffix() {
  sed -i "/^name = \"valkey-tls-operator\"\$/{n;s/\"\$/-$2\"/}" "$1/Cargo.toml" "$1/Cargo.lock"
}

# keep_library_only COPY: tests of the library need neither program, and each takes long to build.
keep_library_only() {
  rm -r "$1/src/bin" "$1/src/main.rs"
  sed -i '/^default-run = /d' "$1/Cargo.toml"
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
