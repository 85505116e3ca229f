#!/usr/bin/env bash
# usage: scripts/rocm_without_gpu.sh BUILD [FILTER]
# Runs the device suite on the tests' fake HIP, with wavefronts of 64 and of 32, and then compiles
# every kernel of those runs with the real hiprtc. FILTER picks tests, as --gtest_filter does.
set -euo pipefail

build=$(realpath "${1:?name a build folder, such as build/release}")
filter=${2:-*/rocm}
jobs=$(nproc)
export FAKE_HIP_KERNELS=$build/tests/rocm/suite
rm -rf "$FAKE_HIP_KERNELS"/wavefront*

for architecture in gfx90a gfx1100; do
  echo "Running on a fake $architecture"
  seq 0 $((jobs - 1)) | xargs -P "$jobs" -I {} env GTEST_TOTAL_SHARDS="$jobs" GTEST_SHARD_INDEX={} \
    FAKE_HIP_DEVICES=$architecture PLAIT_TEST_REQUIRES=rocm PLAIT_CACHE_DIR="$FAKE_HIP_KERNELS/cache" \
    LD_LIBRARY_PATH="$build/tests/rocm/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
    "$build/bin/plait_tests" --gtest_filter="$filter" --gtest_brief=1
done

if [[ ! -d $FAKE_HIP_KERNELS/wavefront64 ]]; then
  echo "No test that matches $filter ran a kernel on rocm" >&2
  exit 1
fi
if [[ ! -x $build/bin/rocm_compile_kernels ]]; then
  echo "hiprtc was not found, so no kernel was compiled for a GPU" >&2
  exit 77
fi

for target in gfx90a/64 gfx942/64 gfx1100/32; do
  sources=("$FAKE_HIP_KERNELS/wavefront${target#*/}"/*.hip)
  printf '%s\0' "${sources[@]}" | xargs -0 -P "$jobs" -n 16 "$build/bin/rocm_compile_kernels" "${target%/*}"
  echo "${#sources[@]} kernels compile for ${target%/*}"
done
