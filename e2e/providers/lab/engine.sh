# The lab's private dockerd. It has network, mount and PID namespaces of its own,
# so it leaves the machine's routes, firewall and Docker alone, and killing its
# PID 1 removes every node, pod and mount.

readonly CGROUP=k8s-lab

# start_in_hub LOG CMD...: start a process that runs until `down`.
start_in_hub() (
  local log=$1 descriptor
  shift
  # It must not keep its caller's pipes and locks open.
  for descriptor in /proc/self/fd/*; do
    descriptor=${descriptor##*/}
    ((descriptor <= 2)) || exec {descriptor}>&-
  done
  cd /
  exec setsid -f "${ENTER[@]}" "$@" </dev/null &>"$log"
)

start_engine() {
  # Copies, so that the cluster outlives the checkout that started it.
  cp "$LAB"/engine/{init,runc} "$RUN"
  jq -n --arg run "$RUN" --arg cgroup "/$CGROUP" '{
    "data-root": "\($run)/docker", hosts: ["unix://\($run)/docker.sock"],
    bridge: "none", iptables: false, "storage-driver": "overlay2",
    runtimes: {lab: {path: "\($run)/runc"}}, "default-runtime": "lab",
    "cgroup-parent": $cgroup, "exec-opts": ["native.cgroupdriver=cgroupfs"]}' >"$RUN/daemon.json"
  start_in_hub "$RUN/dockerd.log" unshare --pid --fork --mount-proc "$RUN/init" "$RUN/daemon.json"
  (retry 90 inside docker info) || die "the engine did not start:"$'\n'"$(tail -n 20 "$RUN/dockerd.log")"
}

# Succeeds once nothing is left to kill.
kill_everything_in_hub() {
  local pids
  mapfile -t pids < <(ip netns pids "$HUB")
  ((${#pids[@]})) || return 0
  kill -KILL "${pids[@]}" || true
  return 1
}

remove_cgroups() {
  local directory
  for directory in /sys/fs/cgroup/{,*/}"$CGROUP"; do
    [[ ! -d $directory ]] || find "$directory" -depth -type d -delete || return 1
  done
}
