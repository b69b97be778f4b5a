# Stock kind, on the machine's own Docker.

RUN=$KIND_RUN
ENTER=(env "KUBECONFIG=$RUN/kubeconfig" KIND_EXPERIMENTAL_PROVIDER=docker)

provider_up() {
  local i
  docker info &>/dev/null || die "the kind provider needs a running Docker engine that you may use"
  need_tools kind kubectl helm
  # `down` deletes by name, so never take on a cluster that something else made.
  if inside kind get clusters 2>/dev/null | grep -qx "$CLUSTER"; then
    die "a kind cluster named $CLUSTER exists, and this script did not make it"
  fi
  mkdir -p "$RUN"
  {
    cat <<END
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
kubeadmConfigPatches:
- |
  kind: ClusterConfiguration
  networking: {dnsDomain: $DNS_DOMAIN}
nodes:
- role: control-plane
END
    for ((i = 1; i <= $1; i++)); do kind_worker "$i"; done
  } >"$RUN/kind.yaml"
  inside kind create cluster --name "$CLUSTER" --image "$KIND_NODE_IMAGE" --config "$RUN/kind.yaml"
  inside kubectl -n kube-system rollout status deployment/coredns --timeout=180s >/dev/null
}

provider_down() {
  inside kind delete cluster --name "$CLUSTER"
  rm -rf "$RUN"
}

provider_logs() { docker exec "$1" journalctl --no-pager -u containerd -u kubelet; }

provider_start_node() { docker start "$1" >/dev/null; }

# cable NODE -I|-C|-D: insert, check or delete the rules that drop all of a
# node's traffic. Disconnecting it in Docker could change its address.
cable() {
  docker exec "$1" iptables -t mangle "$2" PREROUTING -i eth0 -j DROP &&
    docker exec "$1" iptables -t mangle "$2" POSTROUTING -o eth0 -j DROP
}

provider_cut_node() { cable "$1" -C 2>/dev/null || cable "$1" -I; }

provider_heal_node() { ! cable "$1" -C 2>/dev/null || cable "$1" -D; }
