# The lab: kind without a container registry. Its node image is assembled from
# Debian and conda-forge packages, and it runs on a private Docker engine in a
# network namespace, the hub, that has no route out of the machine.

((EUID == 0)) || die "the registry-free cluster needs root on Debian; stock kind needs a Docker engine that can pull images"

RUN=$LAB_RUN
readonly LAB=$ROOT/e2e/providers/lab
readonly HUB=k8s-lab BRIDGE=lab0 REPOSITORY=localhost/k8s
readonly NODE_NET=172.30.0.0/24 POD_NET=10.244.0.0/16 SERVICE_NET=10.96.0.0/16 DNS_ADDRESS=10.96.0.10

# shellcheck disable=SC2016 # expanded by the inner shell
ENTER=(nsenter "--net=/run/netns/$HUB" unshare --mount
  sh -c 'mount --bind "$0" /etc/resolv.conf && exec "$@"' "$RUN/resolv.conf"
  env -u HTTP_PROXY -u HTTPS_PROXY -u ALL_PROXY -u http_proxy -u https_proxy -u all_proxy
  -u DOCKER_CONTEXT -u DOCKER_TLS_VERIFY "KUBECONFIG=$RUN/kubeconfig" "KUBECACHEDIR=$RUN/cache"
  "DOCKER_HOST=unix://$RUN/docker.sock" KIND_EXPERIMENTAL_PROVIDER=docker)

. "$LAB/engine.sh"
. "$LAB/network.sh"
. "$LAB/node-image.sh"

kind_config() {
  local i
  cat <<END
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
# kindnet comes only as an image. In nftables mode, kube-proxy's image needs only nft.
networking: {disableDefaultCNI: true, kubeProxyMode: nftables, podSubnet: $POD_NET, serviceSubnet: $SERVICE_NET}
kubeadmConfigPatches:
# Without fsync and leader election, the control plane stays steady while builds load the machine.
- |
  kind: ClusterConfiguration
  imageRepository: $REPOSITORY
  networking: {dnsDomain: $DNS_DOMAIN}
  dns: {imageTag: v$COREDNS_VERSION}
  etcd: {local: {imageTag: $(etcd_tag), extraArgs: {unsafe-no-fsync: "true"}}}
  controllerManager: {extraArgs: {leader-elect: "false"}}
  scheduler: {extraArgs: {leader-elect: "false"}}
# Nodes have no systemd. Lowering an OOM score needs CAP_SYS_RESOURCE, which they lack too.
- |
  kind: KubeletConfiguration
  cgroupDriver: cgroupfs
  cgroupRoot: /
  oomScoreAdj: 0
nodes:
- role: control-plane
END
  for ((i = 1; i <= $1; i++)); do
    kind_worker "$i"
    echo "  extraMounts: [{hostPath: $RUN/disks/$(worker_name "$i"), containerPath: /mnt/disks}]"
  done
}

provider_up() {
  local i
  need_debian_packages dockerd=docker.io ip=iproute2 iptables=iptables jq=jq sysctl=procps
  need_debian_packages docker=docker-cli # a package of its own since Debian 13
  need_tools kind kubectl helm
  prepare_node_image
  install -d -m 0700 "$RUN" "$RUN/addresses"
  for ((i = 1; i <= $1; i++)); do mkdir -p "$RUN/disks/$(worker_name "$i")"; done

  say "starting the engine"
  create_hub
  start_engine
  create_node_network
  import_node_image

  say "creating the cluster"
  kind_config "$1" >"$RUN/kind.yaml"
  inside kind create cluster --name "$CLUSTER" --image "$NODE_IMAGE" --config "$RUN/kind.yaml" --retain \
    &>"$RUN/kind.log" || die "kind failed:"$'\n'"$(tail -n 40 "$RUN/kind.log")"

  say "waiting for nodes and DNS"
  add_routes
  start_in_hub "$RUN/volumes.log" "$LAB/volumes" "$RUN/disks"
  set_up_dns
}

provider_down() {
  if [[ -e /run/netns/$HUB ]]; then
    [[ $(ip netns identify) != "$HUB" ]] || die "run this outside 'e2e/cluster exec'"
    retry 60 kill_everything_in_hub
    ip netns delete "$HUB"
  fi
  retry 60 remove_cgroups
  rm -rf --one-file-system "$RUN"
}

# Copies the files out, which works on a stopped node too.
provider_logs() {
  local name
  for name in containerd kubelet; do
    echo "==> $name"
    inside docker cp "$1:/var/log/$name.log" - | tar -xO
  done
}

# Docker would hand out the lowest free address, which swaps nodes that were stopped together.
provider_start_node() {
  inside docker network disconnect kind "$1"
  inside docker network connect --ip "$(<"$RUN/addresses/$1")" kind "$1"
  inside docker start "$1" >/dev/null
}

provider_cut_node() { ip -n "$HUB" link set "$(node_port "$1")" nomaster; }

provider_heal_node() { ip -n "$HUB" link set "$(node_port "$1")" master "$BRIDGE"; }
