# Chooses the Dockerfile's base images: its defaults where they can be pulled, and
# otherwise images made here. The caller defines `engine`, the docker command to
# build with, and `engine_can_pull`.

dockerfile_default() { sed -n "s/^ARG $1=//p" "$ROOT/Dockerfile"; }

# import_root NAME RECIPE FUNCTION: see to it that the engine has localhost/klamm-NAME:RECIPE.
import_root() {
  local image=localhost/klamm-$1:$2
  engine image inspect "$image" &>/dev/null && return
  cache_root "$@"
  engine import -c 'ENV PATH=/usr/local/bin:/usr/bin' "$(root_archive "$1" "$2")" "$image" >/dev/null
}

# The C library and a shell, and little else: every byte is copied to every node.
make_run_root() {
  debian_root extract base-files,libc6,libgcc-s1,zlib1g,busybox "$1"
  rm -rf "$1"/usr/lib/*/gconv "$1"/usr/share/{doc,man} "$1"/var/{cache,lib}/apt
  chroot "$1" /usr/bin/busybox --install -s /usr/bin
}

make_rust_root() {
  local sysroot
  sysroot=$(rustc --print sysroot)
  [[ $sysroot != /usr && $sysroot != /usr/local ]] || die "the build image needs a Rust toolchain installed by rustup"
  debian_root essential gcc,libc6-dev "$1"
  cp -a "$sysroot"/{bin,lib} "$1/usr/local/"
}

# The machine's cargo fetches the crates, so the build itself needs no network.
make_crates_root() {
  mkdir -p "$1/.cargo"
  cargo vendor --quiet --locked --respect-source-config --manifest-path "$ROOT/Cargo.toml" "$1/vendor" >/dev/null
  printf '[source]\ncrates-io.replace-with = "vendor"\nvendor.directory = "/vendor"\n' >"$1/.cargo/config.toml"
}

# recipe FUNCTION [INPUT...]: a fingerprint of all that the function's result depends on.
recipe() { echo "$(declare -f debian_root "$1") $DEBIAN_SUITE $*" | fingerprint; }

# Sets RUN_IMAGE.
choose_run_image() {
  local run
  RUN_IMAGE=$(dockerfile_default RUN_IMAGE)
  engine_can_pull "$RUN_IMAGE" && return
  run=$(recipe make_run_root)
  import_root run "$run" make_run_root
  RUN_IMAGE=localhost/klamm-run:$run
}

# Sets BUILD_IMAGE.
choose_build_image() {
  local rust crates
  BUILD_IMAGE=$(dockerfile_default BUILD_IMAGE)
  engine_can_pull "$BUILD_IMAGE" && return
  need_rust
  rust=$(recipe make_rust_root "$(rustc --version)")
  crates=$(recipe make_crates_root "$(<"$ROOT/Cargo.lock")")
  import_root rust "$rust" make_rust_root
  import_root crates "$crates" make_crates_root
  BUILD_IMAGE=localhost/klamm-build:$rust-$crates
  printf 'FROM localhost/klamm-rust:%s\nCOPY --from=localhost/klamm-crates:%s / /\n' "$rust" "$crates" |
    engine build --quiet --tag "$BUILD_IMAGE" - >/dev/null
}
