# shellcheck shell=bash
# A provisioner for the default StorageClass. A volume is a folder, tied to one node; its size is
# recorded and can grow, but is not enforced.

PROVISIONER=lab.valkey.io/folder

start_provisioner() {
  kube apply -f - >/dev/null <<YAML
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: $PROVISIONER
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
YAML
  start_daemon claims "$LAB" internal follow persistentvolumeclaims "$CLAIM_WORK"
  start_daemon volumes "$LAB" internal follow persistentvolumes "$VOLUME_WORK"
}

# jq programs that turn an object into the function to call for it, if any, and its arguments.
# shellcheck disable=SC2016
CLAIM_WORK='
  select(.metadata.deletionTimestamp == null)
  | select(.metadata.annotations["volume.kubernetes.io/storage-provisioner"] == env.PROVISIONER)
  | [.metadata.namespace, .metadata.name, .spec.resources.requests.storage] as $claim
  | .metadata.annotations["volume.kubernetes.io/selected-node"] as $node
  | if .spec.volumeName == null and $node != null then
      ["create_volume"] + $claim + [.metadata.uid, $node, .spec.storageClassName]
    elif .status.phase == "Bound" and .status.capacity.storage != .spec.resources.requests.storage then
      ["expand_volume"] + $claim + [.spec.volumeName]
    else empty end'
VOLUME_WORK='
  select(.metadata.deletionTimestamp == null)
  | select(.metadata.annotations["pv.kubernetes.io/provisioned-by"] == env.PROVISIONER)
  | select(.status.phase == "Released" and .spec.persistentVolumeReclaimPolicy == "Delete")
  | ["delete_volume", .metadata.name]'

# Each new watch starts with a full list, which also retries whatever failed.
follow() {
  local resource=$1 program=$2 call
  export PROVISIONER
  while sleep 1; do
    kubectl get "$resource" --all-namespaces --watch --output json --request-timeout 2m |
      jq --unbuffered --raw-output "$program | join(\" \")" |
      while read -ra call; do "${call[@]}" || echo "failed: ${call[*]}"; done || true
  done
}

create_volume() {
  local namespace=$1 claim=$2 size=$3 uid=$4 node=$5 class=$6
  mkdir -p "$STATE/volumes/pvc-$uid"
  kubectl apply --server-side --validate=false -f - <<YAML
apiVersion: v1
kind: PersistentVolume
metadata:
  name: pvc-$uid
  annotations: {pv.kubernetes.io/provisioned-by: $PROVISIONER}
spec:
  storageClassName: "$class"
  capacity: {storage: "$size"}
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: Delete
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, namespace: "$namespace", name: "$claim", uid: "$uid"}
  local: {path: $STATE/volumes/pvc-$uid}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [$node]}]
YAML
}

expand_volume() {
  local namespace=$1 claim=$2 capacity="{\"capacity\": {\"storage\": \"$3\"}}" volume=$4
  kubectl patch persistentvolume "$volume" --patch "{\"spec\": $capacity}" &&
    kubectl patch persistentvolumeclaim "$claim" --namespace "$namespace" --subresource status \
      --patch "{\"status\": $capacity}"
}

delete_volume() {
  rm -rf "$STATE/volumes/$1"
  kubectl delete persistentvolume "$1" --wait=false --ignore-not-found
}
