# For builds that only run the tests: under a sanitizer, optimising takes three quarters of the time.
option(PLAIT_QUICK_BUILD "Optimise only the CPU's kernels, and precompile the standard headers" OFF)

# The time goes into compiling the tests, not into running them.
function(plait_builds_quickly target)
  if(PLAIT_QUICK_BUILD)
    target_compile_options(${target} PRIVATE -O0)
    target_precompile_headers(${target} PRIVATE <algorithm> <array> <atomic> <complex> <filesystem>
      <functional> <map> <memory> <mutex> <ranges> <thread> <unordered_map> <variant> <vector> <fmt/format.h> ${ARGN})
  elseif(NOT target STREQUAL plait)
    target_compile_options(${target} PRIVATE -O1)
  endif()
endfunction()
