#!/usr/bin/env bash
# Checks the layers, the formatting and clang-tidy's advice, for the given files or for all.
# build/release must have been configured.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

files=("$@")
if ((${#files[@]} == 0)); then mapfile -t files < <(git ls-files '*.h' '*.cpp'); fi

scripts/check_layers.sh
clang-format-19 --dry-run --Werror "${files[@]}"

# Files of a backend that this machine does not build are left out.
for file in "${files[@]}"; do
  if grep -qF "\"$PWD/$file\"" build/release/compile_commands.json; then echo "$file"; fi
done | xargs -r -P "$(nproc)" -n 1 clang-tidy-19 -p build/release --quiet 2> >(grep -v 'warnings\? generated' >&2)
