# One program, which every rank runs.
add_executable(plait_distributed_tests collectives_test.cpp einsum_test.cpp faults_test.cpp
               gradients_test.cpp main.cpp ../support/device_test.cpp ../support/expect.cpp)
target_include_directories(plait_distributed_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(plait_distributed_tests PRIVATE plait::plait plait_internals GTest::gmock)
plait_builds_quickly(plait_distributed_tests)

set(launch ${CMAKE_CURRENT_SOURCE_DIR}/launch.sh)
set(program $<TARGET_FILE:plait_distributed_tests>)
add_test(NAME distributed_alone COMMAND ${program} --gtest_brief=1)
set(names distributed_alone)
foreach(ranks 1 2 3 4)
  add_test(NAME distributed_${ranks} COMMAND ${launch} ${ranks} ${program} --gtest_brief=1)
  list(APPEND names distributed_${ranks})
endforeach()
add_test(NAME distributed_nccl COMMAND ${launch} 3 ${program} --apart --gtest_filter=*/cuda --gtest_brief=1)
set_tests_properties(distributed_nccl PROPERTIES SKIP_REGULAR_EXPRESSION "PASSED[^\n]*[ m]0 tests")
add_test(NAME distributed_uncaught COMMAND ${launch} 2 ${program} --throw)
set_tests_properties(distributed_uncaught PROPERTIES PASS_REGULAR_EXPRESSION "what\\(\\): +rank 1 gives up"
                                                     FAIL_REGULAR_EXPRESSION "went on")
set_tests_properties(${names} distributed_nccl distributed_uncaught PROPERTIES
  SKIP_RETURN_CODE 77 TIMEOUT 300 ENVIRONMENT "${own_cache};GALLIVM_PERF=nopt")

# plait's own declarations of MPI and NCCL, against each real header that this machine has.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND)
  add_executable(plait_abi_tests abi_test.cpp)
  target_link_libraries(plait_abi_tests PRIVATE plait::plait plait_internals MPI::MPI_CXX GTest::gtest_main)
  if(PLAIT_CUDA_INCLUDE_DIR)
    target_include_directories(plait_abi_tests SYSTEM PRIVATE ${PLAIT_CUDA_INCLUDE_DIR})
  endif()
  add_test(NAME distributed_abi COMMAND ${launch} 2 $<TARGET_FILE:plait_abi_tests>)
  set_tests_properties(distributed_abi PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endif()
