# Finds or installs the programs that the scripts run.

readonly KUBERNETES_VERSION=1.34.3
# The Debian release of every image, and of the Dockerfile's default base images.
readonly DEBIAN_SUITE=trixie

export PATH=$CACHE/bin:$PATH

conda_package() {
  case $1 in
    actionlint) echo actionlint=1.7.12 ;;
    helm) echo kubernetes-helm=4.2.0 ;;
    kind) echo kubernetes-kind=0.31.0 ;;
    kubectl) echo "kubernetes-client=$KUBERNETES_VERSION" ;;
    ruff) echo ruff=0.16.9 ;;
    shellcheck) echo shellcheck=0.11.0 ;;
    *) die "no such tool: $1" ;;
  esac
}

# conda_install PREFIX PACKAGE...
conda_install() {
  local prefix=$1
  shift
  have micromamba || die "micromamba is needed to install $*. It is a single program:" \
    "get it as https://mamba.readthedocs.io describes under Installation, and put it on PATH."
  say "installing $*"
  rm -rf "$prefix"
  micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$@" >/dev/null
}

# need_tools TOOL...: put the pinned version of each on PATH. Without
# micromamba, any version that is already there will do.
need_tools() {
  local tool package prefix
  for tool; do
    package=$(conda_package "$tool")
    prefix=$CACHE/tools/${package/=/-}
    [[ $CACHE/bin/$tool -ef $prefix/bin/$tool ]] && continue
    if ! have micromamba && have "$tool"; then continue; fi
    conda_install "$prefix" "$package"
    mkdir -p "$CACHE/bin"
    ln -sf "$prefix/bin/$tool" "$CACHE/bin/$tool"
  done
  hash -r
}

# need_debian_packages PROGRAM=PACKAGE...: install the package of each missing program.
need_debian_packages() {
  local pair missing=()
  for pair; do
    have "${pair%=*}" || missing+=("${pair#*=}")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)) || ! have apt-get; then
    die "install these Debian packages, or their equivalents: ${missing[*]}"
  fi
  say "installing ${missing[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_rust() {
  have cargo || die "cargo is needed: install Rust from https://rustup.rs"
}

# debian_root VARIANT PACKAGES DIRECTORY: make a Debian file system with a comma-separated list of packages.
debian_root() {
  ((EUID == 0)) || die "images cannot be pulled here, and making them locally needs root"
  need_debian_packages mmdebstrap=mmdebstrap
  unshare --mount mmdebstrap --quiet --variant="$1" --include="$2" \
    --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*' "$DEBIAN_SUITE" "$3"
}

# cache_root NAME RECIPE FUNCTION: keep an archive of the file system that
# `FUNCTION DIRECTORY` makes, until RECIPE, a fingerprint, changes.
cache_root() {
  local archive scratch=$CACHE/images/$1.partial
  archive=$(root_archive "$1" "$2")
  if [[ ! -e $archive ]]; then
    say "making the $1 image"
    rm -rf --one-file-system "$scratch" "$CACHE/images/$1"-*.tar
    mkdir -p "$scratch"
    "$3" "$scratch/root" >&2
    tar -C "$scratch/root" --numeric-owner -cf "$scratch/root.tar" .
    mv "$scratch/root.tar" "$archive"
    rm -rf --one-file-system "$scratch"
  fi
}

root_archive() { echo "$CACHE/images/$1-$2.tar"; }
