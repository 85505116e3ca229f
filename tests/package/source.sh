#!/usr/bin/env bash
# usage: tests/package/source.sh REQUIREMENT
# Installs plait from an sdist or a git URL in a new environment, and uses it. That builds all of it.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

python3 -m venv "$work/new"
"$work/new/bin/pip" install --quiet "$1"
cd "$work"
env -u PYTHONPATH new/bin/python "$root/tests/package/installed.py"
