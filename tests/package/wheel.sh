#!/usr/bin/env bash
# Builds the wheel with the Python in $1, and uses it in a new environment outside the checkout.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$1" -m pip wheel --quiet --no-build-isolation --no-deps --config-settings "build-dir=$root/build/wheel" "$root"
(($(stat -c %s plait-*.whl) < 25000000)) || { echo "the wheel is over 25 MB"; exit 1; }
"$1" -m venv new
new/bin/pip install --quiet --no-index plait-*.whl

unset PYTHONPATH
[[ $(new/bin/plait eval 'sum(arange(5))') == 10 ]]
new/bin/python - <<'END'
import sys
import plait

assert plait.sort(plait.sin(plait.arange(5)))[0] < 0
plait.save("x.npz", {"x": plait.arange(3)}, compress=True)
assert plait.load("x.npz", "x").tolist() == [0, 1, 2]
for line in open("/proc/self/maps"):
    if any(f"/lib{name}" in line for name in ["plait", "hwy", "sleef", "fmt", "xxhash", "zip", "glslang"]):
        assert sys.prefix in line, f"not from the wheel: {line}"
END
