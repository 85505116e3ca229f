# The runs of the WebGPU tests. Without a GPU, wgpu finds lavapipe.

# LLVM's optimiser would take most of the time, and Mesa complains of having no XDG_RUNTIME_DIR.
set(webgpu_environment GALLIVM_PERF=nopt XDG_RUNTIME_DIR=${CMAKE_CURRENT_BINARY_DIR})

foreach(shard 0 1)
  add_test(NAME webgpu_${shard} COMMAND plait_tests --gtest_filter=*/webgpu --gtest_brief=1)
  set_tests_properties(webgpu_${shard} PROPERTIES ENVIRONMENT
    "${own_cache};${webgpu_environment};GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}")
endforeach()
