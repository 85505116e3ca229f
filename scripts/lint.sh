#!/usr/bin/env bash
# Runs every linter, after `./run test` has built everything. Arguments narrow the C++ files.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

files=("$@")
if ((${#files[@]} == 0)); then mapfile -t files < <(git ls-files '*.h' '*.cpp'); fi

build/venv/bin/ruff check --quiet
build/venv/bin/ruff format --quiet --check
# The built package has the sources beside the compiled module's stubs.
MYPYPATH=build/release/python build/venv/bin/mypy --no-error-summary -p plait
MYPYPATH=build/release/python build/venv/bin/mypy --no-error-summary benchmarks/*.py examples/*.py python/*.py
MYPYPATH=build/release/python build/venv/bin/mypy --no-error-summary scripts/site/*.py

scripts/check_layers.sh
clang-format-19 --dry-run --Werror "${files[@]}"

# The extras' is much the faster.
tidy=$(command -v build/extras/bin/clang-tidy || echo clang-tidy-19)

# Most files are compiled in batches, and those of a backend that this machine does not build not at all.
for unit in $(sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' build/release/compile_commands.json | sort -u); do
  if grep -qF -f <(printf "$PWD/%s\n" "${files[@]}") - "$unit" <<<"$unit"; then echo "$unit"; fi
done | xargs -r -P "$(nproc)" -n 1 "$tidy" -p build/release --quiet 2> >(grep -v 'warnings\? generated' >&2)
