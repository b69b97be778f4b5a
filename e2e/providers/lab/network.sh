# The lab's network: the hub, its routes to pods and Services, and DNS.

create_hub() {
  ip netns add "$HUB"
  ip -n "$HUB" link set lo up
  printf '%s\n' "nameserver $DNS_ADDRESS" "search svc.$DNS_DOMAIN $DNS_DOMAIN" 'options ndots:5' >"$RUN/resolv.conf"
  inside sysctl -qw net.ipv4.ip_forward=1 net.ipv4.conf.{all,default}.send_redirects=0
}

create_node_network() {
  inside docker network create --subnet "$NODE_NET" -o "com.docker.network.bridge.name=$BRIDGE" kind >/dev/null
}

# The hub is every node's gateway, so its routes are the pod network.
add_routes() {
  local name address cidr
  inside kubectl wait --for=jsonpath='{.spec.podCIDR}' node --all --timeout=120s >/dev/null
  inside kubectl get nodes -o json |
    jq -r '.items[] | [.metadata.name, (.status.addresses[] | select(.type == "InternalIP").address), .spec.podCIDR] | @tsv' |
    while read -r name address cidr; do
      echo "$address" >"$RUN/addresses/$name"
      ip -n "$HUB" route add "$cidr" via "$address"
    done
  ip -n "$HUB" route add "$SERVICE_NET" via "$(<"$RUN/addresses/$CLUSTER-control-plane")"
}

# CoreDNS answers for the cluster only, with no forwarder and no option that is
# too new for it. It runs on the control plane, so faults of workers spare it.
set_up_dns() {
  inside kubectl -n kube-system patch configmap coredns --patch-file /dev/stdin >/dev/null <<END
data:
  Corefile: |
    $DNS_DOMAIN in-addr.arpa ip6.arpa {
      errors
      health
      ready
      kubernetes {
        pods insecure
      }
    }
    . {
      template ANY ANY {
        rcode NXDOMAIN
      }
    }
END
  inside kubectl -n kube-system patch deployment coredns --patch-file /dev/stdin >/dev/null <<'END'
spec:
  replicas: 1
  template: {spec: {nodeSelector: {node-role.kubernetes.io/control-plane: ""}}}
END
  inside kubectl -n kube-system rollout status deployment/coredns --timeout=180s >/dev/null
  retry 60 inside getent hosts kubernetes.default
}

# The hub's end of a node's cable.
node_port() {
  local index
  index=$(inside docker exec "$1" ip -j link show eth0 | jq '.[0].link_index')
  ip -n "$HUB" -j link | jq -r --argjson index "$index" '.[] | select(.ifindex == $index).ifname'
}
