# shellcheck shell=bash
# Makes images from local files and puts them on every node, in place of a registry.

PAUSE_IMAGE=registry.k8s.io/pause:3.10
# A release that no longer cuts a certificate's name. conda-forge has no such build.
STAND_IN_VERSION=9.1.2

ctr_on() { inside "$1" ctr --address "$STATE/nodes/$1/containerd.sock" --namespace k8s.io "${@:2}"; }

# When a tag moves, the image it named stays under its id and would fill the disk over many builds.
remove_untagged_images() {
  local untagged
  mapfile -t untagged < <(ctr_on "$1" images list | awk '
    NR > 1 { if ($1 ~ /^sha256:/) ids[$1] = $3; else tagged[$3] }
    END { for (id in ids) if (!(ids[id] in tagged)) print id }')
  ((${#untagged[@]} == 0)) || ctr_on "$1" images remove "${untagged[@]}"
}

load_archive() {
  local archive=$1 node job jobs=()
  [[ -f $archive ]] || die "no such archive: $archive"
  for node in $(nodes); do
    { ctr_on "$node" images import - <"$archive" && remove_untagged_images "$node"; } >/dev/null &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || die "could not import $archive"; done
}

# A Docker archive with one uncompressed layer. Equal files give an equal image id.
make_image() (
  local ref=$1 rootfs=$2 entrypoint=${3:-null} user=${4:-} digest
  [[ -d $rootfs ]] || die "no such folder: $rootfs"
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  tar -C "$rootfs" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner -cf "$work/layer.tar" .
  digest=$(openssl dgst -sha256 -r "$work/layer.tar")
  jq -n --arg arch "$(dpkg --print-architecture)" --arg layer "sha256:${digest%% *}" \
    --argjson entrypoint "$entrypoint" --arg user "$user" '{
      os: "linux", architecture: $arch, rootfs: {type: "layers", diff_ids: [$layer]},
      config: {Env: ["PATH=/usr/local/bin:/usr/bin:/bin"], Entrypoint: $entrypoint, User: $user}
    }' >"$work/config.json"
  jq -n --arg ref "$ref" '[{Config: "config.json", RepoTags: [$ref], Layers: ["layer.tar"]}]' >"$work/manifest.json"
  tar -C "$work" -cf "$work/image.tar" manifest.json config.json layer.tar
  load_archive "$work/image.tar"
)

# copy_libraries PROGRAM ROOTFS. conda's programs look for their own libraries in ../lib.
copy_libraries() {
  local library
  for library in $(ldd "$1" | grep -o '/[^ ]*'); do
    if [[ $library == "$TOOLS"/* ]]; then
      install -D "$library" "$2/usr/local/lib/${library##*/}"
    else
      install -D "$library" "$2$library"
    fi
  done
}

# Stands in for valkey/valkey, with its paths and its user. The shell and its tools are busybox.
make_valkey_image() {
  local version=$1 root=$STATE/rootfs/valkey-$1 programs=$TOOLS/valkey-$1/bin
  install -d "$root"/{etc,usr/local/bin}
  install -d -m 1777 "$root"/{data,tmp}
  install -D /bin/busybox "$root/bin/busybox"
  chroot "$root" /bin/busybox --install -s /bin
  install "$programs"/valkey-{server,cli,benchmark} "$root/usr/local/bin"
  ln -s valkey-server "$root/usr/local/bin/valkey-sentinel"
  copy_libraries "$programs/valkey-server" "$root"
  # The official images have flock, and Debian's busybox does not.
  install /usr/bin/flock "$root/bin/flock"
  copy_libraries /usr/bin/flock "$root"
  printf '%s\n' root:x:0:0::/:/bin/sh valkey:x:999:999::/data:/bin/sh >"$root/etc/passwd"
  make_image "docker.io/valkey/valkey:$version" "$root"
}

# The operator's default may be a release that conda-forge lacks, so the newest build takes its name.
make_default_image() {
  local ref
  ref=$(grep -om1 'valkey/valkey:[^"]*' "$LAB_SOURCE/../../src/runtime/cli.rs") ||
    die "found no default image in src/runtime/cli.rs"
  [[ " ${VALKEY_VERSIONS[*]} " == *" ${ref##*:} "* ]] ||
    make_image "docker.io/$ref" "$STATE/rootfs/valkey-${VALKEY_VERSIONS[0]}"
}

# The newest build with another version text, of the same length, and no other change.
make_stand_in_image() {
  local version=${VALKEY_VERSIONS[0]} root=$STATE/rootfs/stand-in
  rm -rf "$root"
  cp -a "$STATE/rootfs/valkey-$version" "$root"
  LC_ALL=C sed -i "s/${version//./\\.}\x00/$STAND_IN_VERSION\x00/g" "$root/usr/local/bin/valkey-server"
  [[ $("$root/usr/local/bin/valkey-server" --version) == *" v=$STAND_IN_VERSION "* ]] ||
    die "could not make Valkey $version say that it is $STAND_IN_VERSION"
  make_image "docker.io/valkey/valkey:$version-says-$STAND_IN_VERSION" "$root"
}

load_base_images() {
  local version
  install -D /bin/busybox "$STATE/rootfs/pause/bin/busybox"
  make_image $PAUSE_IMAGE "$STATE/rootfs/pause" '["/bin/busybox", "sleep", "inf"]'
  for version in "${VALKEY_VERSIONS[@]}"; do make_valkey_image "$version"; done
  make_default_image
  make_stand_in_image
}
