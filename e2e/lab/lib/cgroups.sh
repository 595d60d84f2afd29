# shellcheck shell=bash
# Gives each node a cgroup tree of its own, which its kubelet takes for the whole machine's.

CGROUP_ROOT=/sys/fs/cgroup

# The controllers of each v1 hierarchy and our path in it. None on a machine with v2 alone.
v1_hierarchies() { awk -F: '$2 != "" { print $2, $3 }' /proc/self/cgroup; }

# Needed twice: `ip netns exec` hides the machine's mounts, and a new cgroup namespace needs its own.
mount_cgroups() {
  local hierarchies controllers
  hierarchies=$(v1_hierarchies)
  ! mountpoint --quiet "$CGROUP_ROOT" || umount --recursive "$CGROUP_ROOT"
  if [[ -z $hierarchies ]]; then
    mount -t cgroup2 cgroup2 "$CGROUP_ROOT"
    return
  fi
  mount -t tmpfs tmpfs "$CGROUP_ROOT"
  while read -r controllers _; do
    mkdir "$CGROUP_ROOT/${controllers#name=}"
    mount -t cgroup -o "$controllers" cgroup "$CGROUP_ROOT/${controllers#name=}"
  done <<<"$hierarchies"
}

join_new_cgroup() {
  local group=$1 setting
  mkdir -p "$group"
  echo "$group" >>"$STATE/cgroups"
  # A v1 cpuset takes no process until it has CPUs and memory nodes.
  if [[ -f $group/tasks && -f $group/cpuset.cpus ]]; then
    for setting in cpuset.cpus cpuset.mems; do cat "$group/../$setting" >"$group/$setting"; done
  fi
  echo $$ >"$group/cgroup.procs"
}

delegate_v2_controllers() {
  local controller
  for controller in $(<"$CGROUP_ROOT/cgroup.controllers"); do
    echo "+$controller" >"$CGROUP_ROOT/cgroup.subtree_control" ||
      die "cannot delegate the $controller controller; in a container, its root cgroup must hold no process"
  done
}

# Under v1 a node nests below the caller, whose limits then still hold. Under v2 it cannot, since
# a cgroup that has processes hands no controllers down, so the node goes below the root.
enter_node_cgroup() {
  local name=$NETNS-$1 hierarchies controllers path
  mount_cgroups
  hierarchies=$(v1_hierarchies)
  if [[ -z $hierarchies ]]; then
    delegate_v2_controllers
    join_new_cgroup "$CGROUP_ROOT/$name"
    return
  fi
  while read -r controllers path; do
    join_new_cgroup "$CGROUP_ROOT/${controllers#name=}${path%/}/$name"
  done <<<"$hierarchies"
}

# Runs in the node's new cgroup namespace. By the same v2 rule, the daemons must leave its root.
prepare_node_cgroups() {
  mount_cgroups
  [[ -z $(v1_hierarchies) ]] || return 0
  mkdir -p "$CGROUP_ROOT/daemons"
  echo $$ >"$CGROUP_ROOT/daemons/cgroup.procs"
  delegate_v2_controllers
}

# Runs among the node's mounts, and moves the caller to where prepare_node_cgroups left the daemons.
join_node_daemons() {
  local controllers
  [[ -n $(v1_hierarchies) ]] || echo $$ >"$CGROUP_ROOT/daemons/cgroup.procs"
  v1_hierarchies | while read -r controllers _; do
    echo $$ >"$CGROUP_ROOT/${controllers#name=}/cgroup.procs"
  done
}

delete_cgroups() {
  local group
  [[ -f $STATE/cgroups ]] || return 0
  while read -r group; do
    [[ ! -d $group ]] || await "$group to empty" find "$group" -depth -type d -delete
  done <"$STATE/cgroups"
}
