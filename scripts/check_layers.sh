#!/usr/bin/env bash
# Fails if a file includes one from a later layer, or belongs to no layer, or if the library calls the
# operating system from outside src/os/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Each line is a folder of src/, and then the public headers of that layer.
layers='
base error dtype dtype_info scalar shape detail/interrupt
os
kernel
backend/cpu
backend/gpu
backend/stream
backend/cuda
backend/rocm
backend/vulkan detail/vulkan_handles
backend/webgpu
planner
runtime device settings stats vulkan label anomalies detail/watching
graph detail/ref
tensor tensor detail/trees autograd hooks evaluation interop dlpack detail/dlpack_abi
ops creation random indexing manipulation elementwise reduction activation products print cumulative sorting special statistics future webgpu detail/alias detail/number detail/short_dot
autograd transforms detail/history
einsum einsum plan
linalg linalg
fft fft
quantized quantized
io io
inspection profiling
nn nn nn/functions nn/losses nn/loss_modules nn/module nn/layers nn/activations nn/containers nn/recurrent nn/transformer nn/sampling nn/init nn/optimizers nn/checkpoints detail/optimizer_step
distributed distributed
function_table detail/use detail/function_table
expression expression
everything plait'

find src include cli examples python -name '*.h' -o -name '*.cpp' | sort | xargs awk -v layers="$layers" '
  function layer_of(path) {
    sub(/^(src|include)\//, "", path)
    if (path ~ /^plait\//) return rank[path]
    while (sub(/\/[^\/]*$/, "", path)) if (path in rank) return rank[path]
  }
  function refuse(fault) { print FILENAME ":" FNR ": " fault; failed = 1 }

  BEGIN {
    count = split(layers, lines, "\n")
    for (i = 2; i <= count; ++i) {
      words = split(lines[i], word, " ")
      rank[word[1]] = i
      for (j = 2; j <= words; ++j) rank["plait/" word[j] ".h"] = i
    }
  }
  FNR == 1 {
    is_library = FILENAME ~ /^(src|include)\//
    if (is_library && !layer_of(FILENAME)) refuse("belongs to no layer")
  }
  /^#include/ {
    header = substr($2, 2, length($2) - 2)
    is_public = header ~ /^plait\//
    if (is_library && layer_of(header) > layer_of(FILENAME)) refuse(header " is of a later layer")
    if (FILENAME !~ /^src\// && layer_of(header) && !is_public) refuse(header " is not public")
    if (is_library && FILENAME !~ /^src\/os\// && header ~ /^(sys\/.*|linux\/.*|(unistd|fcntl|dlfcn|pthread|sched|link)\.h)$/)
      refuse(header " belongs in src/os/")
    if (FILENAME ~ /^include\// && header ~ /\./ && !is_public) refuse(header " is third-party")
  }
  END { exit failed }'
