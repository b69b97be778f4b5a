# What every script here shares: paths, messages and waiting.
# shellcheck disable=SC2034 # the scripts that source this file use its variables

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
readonly ROOT
# Tools and base images, which outlive clusters and checkouts.
readonly CACHE=${KLAMM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/klamm}

say() { printf '%s: [%3ds] %s\n' "${0##*/}" "$SECONDS" "$*" >&2; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

have() { type -P "$1" >/dev/null; }

# retry SECONDS CMD...: run CMD quietly until it succeeds.
retry() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@" &>/dev/null; do
    ((SECONDS < deadline)) || die "timed out waiting for: $*"
    sleep 0.5
  done
}

# A short digest of standard input, to name what was made from it.
fingerprint() { sha256sum | cut -c1-12; }

# can_pull IMAGE: whether the machine's Docker has the image, or can get it.
can_pull() {
  docker info &>/dev/null || return 1
  docker image inspect "$1" &>/dev/null && return 0
  say "pulling $1"
  docker pull "$1" >&2 2>/dev/null
}
