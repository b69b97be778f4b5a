# Assembles the lab's node image, and inside it the images of Kubernetes itself.
# Debian 13 has containerd 1.7 and etcd 3.5; kubeadm's probes are too new for etcd 3.4.

readonly COREDNS_VERSION=1.8.4 NODE_IMAGE=$REPOSITORY/node:v$KUBERNETES_VERSION

# pack ROOTFS NAME:TAG CONFIG_JSON ARCHIVE: turn a directory into a one-layer image archive.
pack() {
  local scratch=$1.image
  mkdir "$scratch"
  tar -C "$1" --numeric-owner -cf "$scratch/layer.tar" .
  jq -n --argjson config "$3" --arg arch "$(dpkg --print-architecture)" \
    --arg id "sha256:$(sha256sum "$scratch/layer.tar" | cut -d' ' -f1)" \
    '{architecture: $arch, os: "linux", config: ({Env: ["PATH=/usr/local/bin:/bin"]} + $config),
      rootfs: {type: "layers", diff_ids: [$id]}}' >"$scratch/config.json"
  jq -n --arg tag "$2" '[{Config: "config.json", RepoTags: [$tag], Layers: ["layer.tar"]}]' >"$scratch/manifest.json"
  tar -C "$scratch" -cf "$4" manifest.json config.json layer.tar
  rm -rf "$scratch" "$1"
}

# bake NODE_ROOT ROLE NAME:TAG CONFIG_JSON PROGRAM...: put an image of the programs, and
# the libraries they need, into the node's file system, for nodes of ROLE to import at boot.
bake() {
  local root=$1 role=$2 name=$3 config=$4 image=$1.bake program library
  shift 4
  for program; do
    install -D "$root$program" "$image/usr/local/bin/${program##*/}"
  done
  # ldd calls the Kubernetes programs static, yet they need the loader, as sh does.
  for library in $(chroot "$root" ldd /bin/sh "$@" 2>/dev/null | grep -oP '/\S+(?= \(0x)' | sort -u); do
    install -D "$root$(chroot "$root" realpath "$library")" "$image$library"
  done
  install -d -m 1777 "$image/tmp"
  if [[ $name == busybox:* ]]; then
    mkdir "$image/bin"
    chroot "$image" /usr/local/bin/busybox --list | xargs -I{} ln -s /usr/local/bin/busybox "$image/bin/{}"
  fi
  pack "$image" "$REPOSITORY/$name" "$config" "$root/kind/images/$role/${name%:*}.tar"
}

make_node_root() {
  local root=$1 programs=$1.programs name etcd
  conda_install "$programs" kubernetes-{server,client}="$KUBERNETES_VERSION" "coredns=$COREDNS_VERSION"
  debian_root essential containerd,runc,containernetworking-plugins,etcd-server,nftables,iptables,iproute2,mount,procps,busybox-static,catatonit "$root"
  mkdir -p "$root"/kind/images/{all,control-plane} "$root"/etc/{cni/net.d,kubernetes/manifests}
  install -t "$root/usr/local/bin" "$programs"/bin/{kube{adm,let,ctl,-apiserver,-controller-manager,-scheduler,-proxy},coredns}

  for name in kube-{apiserver,controller-manager,scheduler}; do
    bake "$root" control-plane "$name:v$KUBERNETES_VERSION" '{}' "/usr/local/bin/$name"
  done
  etcd=$(chroot "$root" etcd --version | awk 'NR == 1 {print $3 "-0"}')
  bake "$root" control-plane "etcd:$etcd" '{}' /usr/bin/etcd
  bake "$root" control-plane "coredns:v$COREDNS_VERSION" '{"Entrypoint": ["coredns"]}' /usr/local/bin/coredns
  install -D "$LAB/node/nft" "$root/opt/nft"
  install "$root/usr/sbin/nft" "$root/opt/nft.real"
  bake "$root" all "kube-proxy:v$KUBERNETES_VERSION" '{}' /usr/local/bin/kube-proxy /opt/nft{,.real} /usr/bin/dash
  bake "$root" all pause:lab '{"Entrypoint": ["catatonit", "-P"]}' /usr/bin/catatonit
  bake "$root" all busybox:lab '{"Cmd": ["sh"]}' /usr/bin/busybox
  rm "$root"/usr/local/bin/{kube-*,coredns} "$root/usr/bin/etcd"

  : >"$root/etc/machine-id"
  printf 'v%s' "$KUBERNETES_VERSION" >"$root/kind/version"
  echo "$etcd" >"$root/kind/etcd-tag"
  install -D "$LAB/node/init" "$root/usr/local/bin/node-init"
  install -D -m 0644 "$LAB/node/containerd.toml" "$root/etc/containerd/config.toml"
  install -D -m 0644 "$LAB/node/cni.json" "$root/etc/cni/template.json"
  install -D -m 0644 "$LAB/node/storage-class.yaml" "$root/kind/manifests/default-storage.yaml"
}

node_recipe() { cat - "$LAB/node-image.sh" "$LAB"/node/* <<<"$KUBERNETES_VERSION $DEBIAN_SUITE" | fingerprint; }

prepare_node_image() { cache_root node "$(node_recipe)" make_node_root; }

import_node_image() {
  inside docker import -c 'ENTRYPOINT ["catatonit", "--", "node-init"]' \
    -c 'ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin' "$(root_archive node "$(node_recipe)")" "$NODE_IMAGE" >/dev/null
}

etcd_tag() { tar -xOf "$(root_archive node "$(node_recipe)")" ./kind/etcd-tag; }
