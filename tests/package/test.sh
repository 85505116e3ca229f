#!/usr/bin/env bash
# Installs the build in $1 outside the checkout, and uses it in each way that a user may.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$here/CMakeLists.txt" "$here/consumer.cpp" .

expect_20() {
  local printed
  printed=$("$@")
  [[ $printed == 20 ]] || { echo "$* printed '$printed', not 20"; exit 1; }
}

# The package must survive being moved.
cmake --install "$1" --prefix "$work/first" >/dev/null
mv first prefix

cmake -S . -B found -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix"
cmake --build found
expect_20 found/consumer

PKG_CONFIG_PATH=$(dirname "$(find "$work/prefix" -name plait.pc)")
export PKG_CONFIG_PATH
read -ra flags <<<"${CXXFLAGS-} $(pkg-config --cflags --libs plait)"
"$CXX" -std=c++20 consumer.cpp -o by_pkg_config "${flags[@]}"
expect_20 ./by_pkg_config

if [[ -e prefix/bin/plait ]]; then expect_20 prefix/bin/plait eval 'sum(arange(5) * 2)'; fi

# Building the whole library a second time would show little more than compiling against it does.
cmake -S . -B nested -G Ninja -DPLAIT_SOURCE="$here/../.."
cmake --build nested --target CMakeFiles/consumer.dir/consumer.cpp.o
