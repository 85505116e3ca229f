# The system packages that plait needs, under Debian's names, and how to get them. Source this file.

build_packages=(g++ cmake ninja-build ccache pkg-config libhwy-dev libsleef-dev libfmt-dev
  libxxhash-dev libcli11-dev libgtest-dev libgmock-dev libopenblas-dev)
lint_packages=(git clang-format-19 clang-tidy-19)

# Installs those of the given packages that are missing. Without apt it only names them.
require_packages() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    if [[ ! -d $root/build ]]; then
      echo "plait needs this system's equivalents of these Debian packages: $*" >&2
    fi
    return
  fi

  local installed package missing=() as_root=()
  installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package in "$@"; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "plait needs these packages, and there is no sudo to install them: ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo)
  fi
  echo "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}
