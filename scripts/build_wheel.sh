#!/usr/bin/env bash
# usage: scripts/build_wheel.sh PYTHON FOLDER
# Puts a manylinux wheel for that Python in the folder. PYTHON needs the build's requirements, auditwheel and patchelf.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
plain=$(mktemp -d)
trap 'rm -rf "$plain"' EXIT

"$1" -m pip wheel --quiet --no-build-isolation --no-deps --wheel-dir "$plain" \
  --config-settings "build-dir=$root/build/wheel" "$root"
# The libraries that it copies in get names of their own, so that they displace no other package's.
PATH=$(dirname "$1"):$PATH "$1" -m auditwheel repair --wheel-dir "$2" "$plain"/plait-*.whl 2>&1 | tail -n 1
