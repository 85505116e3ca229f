# How the Vulkan tests run: under the validation layer, with its synchronisation checks, where a
# message is a failure. Sets `vulkan_environment`, and adds the runs on lavapipe.
set(vulkan_message "VUID-|SYNC-HAZARD|Validation (Error|Warning)")

# LLVM's optimiser would take most of the time of a run on lavapipe.
set(vulkan_environment GALLIVM_PERF=nopt)

find_library(PLAIT_VALIDATION_LAYER VkLayer_khronos_validation HINTS ${PLAIT_EXTRAS_DIR}/lib)
if(PLAIT_VALIDATION_LAYER)
  list(APPEND vulkan_environment VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
       VK_LAYER_SETTINGS_PATH=${CMAKE_CURRENT_SOURCE_DIR}/vulkan/vk_layer_settings.txt)
endif()

set(least_environment ${vulkan_environment} LP_NATIVE_VECTOR_WIDTH=128)
file(GLOB system_lavapipe /usr/share/vulkan/icd.d/lvp_icd*.json)
if(system_lavapipe)
  list(JOIN system_lavapipe : drivers)
  list(APPEND least_environment VK_ICD_FILENAMES=${drivers})
endif()

# The extras' lavapipe and layer know cooperative matrices. A hardware GPU still comes first.
file(GLOB new_lavapipe ${PLAIT_EXTRAS_DIR}/share/vulkan/icd.d/lvp_icd*.json)
if(new_lavapipe)
  list(APPEND vulkan_environment VK_ADD_DRIVER_FILES=${new_lavapipe} LD_LIBRARY_PATH=${PLAIT_EXTRAS_DIR}/lib
       VK_LAYER_PATH=${PLAIT_EXTRAS_DIR}/share/vulkan/explicit_layer.d)
endif()

function(add_vulkan_test name environment)
  add_test(NAME ${name} COMMAND plait_tests ${ARGN} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${own_cache};${environment}"
                                          FAIL_REGULAR_EXPRESSION ${vulkan_message})
endfunction()

# In two processes, rather than one for each test, so that kernels are compiled once.
foreach(shard 0 1)
  set(sharded GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX=${shard})
  add_vulkan_test(vulkan_${shard} "${vulkan_environment};${sharded}" --gtest_filter=*/vulkan)
endforeach()

# With the least limits that a device may have, and subgroups of four. Derivatives add no kind of kernel.
add_vulkan_test(vulkan_least "${least_environment}" --least-vulkan --gtest_filter=*/vulkan-On/Derivatives.*)

if(PLAIT_VALIDATION_LAYER)
  add_test(NAME vulkan_is_validated COMMAND plait_tests --gtest_also_run_disabled_tests
                                                        --gtest_filter=*TwoCopiesRace/vulkan)
  set_tests_properties(vulkan_is_validated PROPERTIES ENVIRONMENT "${own_cache};${vulkan_environment}"
                       PASS_REGULAR_EXPRESSION SYNC-HAZARD SKIP_REGULAR_EXPRESSION SKIPPED)
endif()
