# shellcheck shell=bash
# One bridge on the hub joins the nodes, and each node routes to its own pods. Nothing leads off the machine.

by_family() { if [[ $(option LAB_IP_FAMILY) == ipv6 ]]; then echo "$2"; else echo "$1"; fi; }

hub_address() { by_family 10.99.0.1 fd00:99::1; }
endpoint() { by_family "$1:$2" "[$1]:$2"; }
dns_endpoint() { endpoint "$(hub_address)" 53; }
node_address() { by_family "10.99.0.1${1#n}" "fd00:99::1${1#n}"; }
node_pod_range() { by_family "10.244.${1#n}.0/24" "fd00:244:${1#n}::/64"; }
pod_range() { by_family 10.244.0.0/16 fd00:244::/32; }
service_range() { by_family 10.96.0.0/16 fd00:96::/112; }
load_balancer_range() { by_family 10.97.0.0/16 fd00:97::/112; }
# The two ends of the link between the hub and the outside host.
edge_address() { by_family 10.98.0.1 fd00:98::1; }
outside_address() { by_family 10.98.0.2 fd00:98::2; }
default_route() { by_family 0.0.0.0/0 ::/0; }

ip_on() { ip -netns "$NETNS-$1" "${@:2}"; }

create_namespace() {
  ip netns add "$NETNS-$1"
  ip_on "$1" link set lo up
  # Duplicate address detection would keep each new IPv6 address unusable for a second or two.
  # shellcheck disable=SC2046 # A list of settings.
  on_network_of "$1" sysctl --quiet --write $(by_family net.ipv4.ip_forward=1 \
    "net.ipv6.conf.all.forwarding=1 net.ipv6.conf.all.accept_dad=0 net.ipv6.conf.default.accept_dad=0")
}

create_network() {
  local node peer prefix
  prefix=$(by_family 24 64)
  create_namespace hub
  ip_on hub link add br0 address 02:00:00:00:99:01 type bridge
  ip_on hub address add "$(hub_address)/$prefix" dev br0
  ip_on hub link set br0 up
  on_network_of hub sysctl --quiet --ignore --write net.bridge.bridge-nf-call-ip{,6}tables=0
  for node in $(nodes); do
    create_namespace "$node"
    ip_on hub link add "$node" type veth peer eth0 netns "$NETNS-$node"
    ip_on hub link set "$node" master br0 up
    ip_on hub route add "$(node_pod_range "$node")" via "$(node_address "$node")"
    ip_on "$node" address add "$(node_address "$node")/$prefix" dev eth0
    ip_on "$node" link set eth0 up
    ip_on "$node" route add "$(default_route)" via "$(hub_address)"
    for peer in $(nodes); do
      [[ $peer == "$node" ]] || ip_on "$node" route add "$(node_pod_range "$peer")" via "$(node_address "$peer")"
    done
  done
  route_services
}

# It gets no default route, and so no way to pods, Services or the control plane.
connect_outside() {
  local node prefix
  prefix=$(by_family 24 64)
  create_namespace outside
  ip_on hub link add outside type veth peer eth0 netns "$NETNS-outside"
  ip_on hub address add "$(edge_address)/$prefix" dev outside
  ip_on hub link set outside up
  ip_on outside address add "$(outside_address)/$prefix" dev eth0
  ip_on outside link set eth0 up
  ip_on outside route add "$(load_balancer_range)" via "$(edge_address)"
  for node in $(nodes); do ip_on outside route add "$(node_address "$node")" via "$(edge_address)"; done
  route_services
}

# The hub has no kube-proxy, so it reaches Services and load balancers through the first node that is connected.
route_services() {
  local gateway range
  gateway=$(ip_on hub -json link show master br0 | jq -r '.[0].ifname // empty')
  [[ -n $gateway ]] || return 0
  for range in "$(service_range)" "$(load_balancer_range)"; do
    ip_on hub route replace "$range" via "$(node_address "$gateway")"
  done
}

require_node() { nodes | grep -qxF -- "$1" || die "no node '$1'; there are: $(nodes | xargs)"; }

disconnect_node() {
  require_node "$1"
  ip_on hub link set "$1" nomaster
  route_services
}

connect_node() {
  require_node "$1"
  ip_on hub link set "$1" master br0
  route_services
}

delete_network() {
  local host
  for host in hub outside $(nodes); do
    [[ ! -e /run/netns/$NETNS-$host ]] || ip netns delete "$NETNS-$host"
  done
}
