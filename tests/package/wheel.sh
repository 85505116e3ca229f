#!/usr/bin/env bash
# Builds the wheel with the Python in $1, and uses it in a new environment outside the checkout.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$root/scripts/build_wheel.sh" "$1" .
(($(stat -c %s plait-*manylinux*.whl) < 25000000)) || { echo "the wheel is over 25 MB"; exit 1; }
"$1" -m venv new
new/bin/pip install --quiet --no-index plait-*.whl

unset PYTHONPATH
new/bin/python "$root/tests/package/installed.py"
new/bin/python - <<'END'
import re
import sys


def libraries():
    return set(re.findall(r"/\S+\.so\S*", open("/proc/self/maps").read()))


before = libraries()
import plait

for path in libraries() - before:
    if path.startswith(sys.prefix):
        assert re.search(r"/(_core|libplait|libglslang|libSPIRV)|-[0-9a-f]{8}\.so", path), f"not private: {path}"
    else:
        assert not re.search("hwy|sleef|fmt|xxhash|zip|crypto|glslang", path), f"not from the wheel: {path}"
END
