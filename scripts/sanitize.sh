#!/usr/bin/env bash
# usage: scripts/sanitize.sh PRESET [FILTER]
# Runs the C++ tests in a build of the preset `sanitize` (addresses and undefined behaviour) or
# `threads`, on every device there is; `sanitize_cpu` leaves out Vulkan and WebGPU. FILTER picks tests, as --gtest_filter does.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

preset=${1:?name a preset: sanitize or threads}
cmake --preset "$preset" >/dev/null
cmake --build --preset "$preset" --parallel "$(nproc)" --target plait_tests plait_fault_tests plait_distributed_tests

# CUDA maps memory where ASan would keep a gap.
export ASAN_OPTIONS=protect_shadow_gap=0:allocator_may_return_null=1
export LSAN_OPTIONS=suppressions=$PWD/tests/support/lsan.txt:print_suppressions=0
export TSAN_OPTIONS=halt_on_error=1:die_after_fork=0:suppressions=$PWD/tests/support/tsan.txt:allocator_may_return_null=1
export UBSAN_OPTIONS=print_stacktrace=1
export PLAIT_CACHE_DIR=$PWD/build/$preset/kernels GALLIVM_PERF=nopt XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-/tmp}
# A sanitizer calls dlopen on plait's behalf, which loses plait's own path to the extras.
export LD_LIBRARY_PATH=$PWD/build/extras/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# The large tests would take many times their 9 GB, and TSan allows no new thread after fork.
left_out='On/Large.*'
[[ $preset == threads ]] && left_out+=':*AfterFork*'
filter=${2:-*}
[[ $filter == *-* ]] && filter+=:$left_out || filter+=-$left_out

# Under TSan, lavapipe keeps megabytes for each kernel. So a process gets few tests, and 8 GB.
room=$(awk '/MemAvailable/ { print ($2 < 8 * 2^20) ? 1 : int($2 / 8 / 2^20) }' /proc/meminfo)
at_once=$((room < $(nproc) ? room : $(nproc)))
run_in_shards() {
  seq 0 $(($2 - 1)) | xargs -P $at_once -I {} env GTEST_TOTAL_SHARDS="$2" GTEST_SHARD_INDEX={} \
    "build/$preset/bin/$1" --gtest_filter="$filter" --gtest_brief=1 | sed '/: Skipped$/,+1d'
}
run_in_shards plait_tests 32
run_in_shards plait_fault_tests 2

# MPI leaks, from modules that are unloaded before a report could name them.
ASAN_OPTIONS+=:detect_leaks=0 tests/distributed/launch.sh 3 \
  "build/$preset/bin/plait_distributed_tests" --gtest_filter="$filter" --gtest_brief=1 | sed '/: Skipped$/,+1d'
