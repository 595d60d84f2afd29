# shellcheck shell=bash
# Installs tools, each once, and puts them on PATH. Also sourced by hack/lib.sh.

TOOLS=${LAB_TOOLS:-/var/tmp/lab-tools}
KUBERNETES_VERSION=1.34.3
# The first is the one on PATH.
VALKEY_VERSIONS=(9.1.0 9.0.3)
export PATH=$TOOLS/k8s/bin:$TOOLS/valkey-${VALKEY_VERSIONS[0]}/bin:$TOOLS/vault/bin:$TOOLS/prometheus/bin:$PATH
PATH=$TOOLS/seaweedfs/bin:$TOOLS/redis/usr/bin:$PATH

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# conda_install FOLDER PROGRAM PACKAGE...: installs the packages unless FOLDER has PROGRAM.
conda_install() {
  local prefix=$TOOLS/$1 program=$2
  shift 2
  [[ ! -x $prefix/bin/$program ]] || return 0
  command -v micromamba >/dev/null || die "micromamba is needed to install $*"
  echo "installing $*" >&2
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" >&2
}

apt_install() {
  local package missing=()
  command -v apt-get >/dev/null || die "only Debian and Ubuntu are supported: apt-get must install $*"
  for package; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "installing ${missing[*]}" >&2
  apt-get update -qq >&2
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_kubernetes() {
  conda_install k8s kubelet kubernetes-{server,node,client}="$KUBERNETES_VERSION" \
    kubernetes-helm=4.2 etcd coredns
}

install_valkey() {
  local version
  for version in "${VALKEY_VERSIONS[@]}"; do
    conda_install "valkey-$version" valkey-server "valkey-server=$version"
  done
}

# The packages are only unpacked, since installing them starts a server. Debian 12 and Ubuntu 24.04 have Redis 7.0.
install_redis() {
  local prefix=$TOOLS/redis
  apt_install libatomic1 libjemalloc2 liblzf1
  [[ ! -x $prefix/usr/bin/redis-server ]] || return 0
  echo "installing redis-server" >&2
  apt-get update -qq >&2
  mkdir -p "$prefix"
  (
    cd "$prefix" || exit
    apt-get download -qq redis-server redis-tools >&2
    for package in ./*.deb; do dpkg-deb --extract "$package" .; done
    rm ./*.deb
  )
}

install_lab_tools() {
  apt_install busybox-static conntrack containernetworking-plugins crun iproute2 iptables jq pebble procps
  # Docker brings its own containerd, which Debian's package would replace.
  command -v containerd >/dev/null || apt_install containerd
  install_kubernetes
  install_valkey
  conda_install vault vault vault
  conda_install prometheus prometheus prometheus
  conda_install seaweedfs weed seaweedfs=4.18
  install_redis
}
