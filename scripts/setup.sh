# What plait needs, and how to set up its build. Source this file, with `root` set to the checkout.

build=$root/build/release
venv=$root/build/venv
extras=$root/build/extras

build_packages=(g++ cmake ninja-build ccache pkg-config libhwy-dev libsleef-dev libfmt-dev
  libxxhash-dev libzip-dev libcli11-dev nlohmann-json3-dev libgtest-dev libgmock-dev libopenblas-dev libvulkan-dev glslang-dev
  glslang-tools spirv-tools libvkfft-dev)
[[ $(uname -m) != x86_64 ]] || build_packages+=(libxbyak-dev)
test_packages=(mesa-vulkan-drivers vulkan-validationlayers libopenmpi-dev openmpi-bin graphviz)
python_packages=(python3-dev python3-venv)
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

# Installs environment.yml, if there is a conda client. A failure only leaves the extras out.
require_extras() {
  cmp -s "$root/environment.yml" "$extras/environment.yml" && return
  local client
  client=$(command -v micromamba || command -v mamba || command -v conda) || return 0
  echo "Installing environment.yml into build/extras"
  rm -rf "$extras"
  if "$client" env create --yes --quiet --prefix "$extras" --file "$root/environment.yml"; then
    cp "$root/environment.yml" "$extras"
  else
    echo "plait goes on without the extras"
    rm -rf "$extras"
  fi
  # What CMake has found before may have changed.
  rm -f "$build/CMakeCache.txt" "$build/build.ninja"
} >&2

configure() {
  local launcher=()
  if command -v ccache >/dev/null; then launcher=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
  (cd "$root" && cmake --preset release "${launcher[@]}" "$@")
} >&2

# Makes a virtual environment with the Python tools, and adds the package to the build.
require_python() {
  require_packages "${build_packages[@]}" "${python_packages[@]}"
  if ! cmp -s "$root/scripts/requirements.txt" "$venv/requirements.txt"; then
    echo "Installing scripts/requirements.txt into build/venv"
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$root/scripts/requirements.txt"
    cp "$root/scripts/requirements.txt" "$venv"
  fi
  grep -qsx PLAIT_BUILD_PYTHON:BOOL=ON "$build/CMakeCache.txt" ||
    configure -DPLAIT_BUILD_PYTHON=ON -DPython_EXECUTABLE="$venv/bin/python"
} >&2
