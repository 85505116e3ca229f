# A program of its own, since it replaces operator new and needs kernels that are not compiled yet.
add_executable(plait_fault_tests injection_test.cpp failing_new.cpp ../support/device_test.cpp
                                 ../support/expect.cpp)
target_include_directories(plait_fault_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(plait_fault_tests PRIVATE plait::plait plait_internals GTest::gtest_main)
plait_builds_quickly(plait_fault_tests)

add_test(NAME faults COMMAND plait_fault_tests --gtest_brief=1)
set_tests_properties(faults PROPERTIES ENVIRONMENT "${own_cache};GALLIVM_PERF=nopt")
add_test(NAME faults_planned COMMAND plait_fault_tests --gtest_filter=*/cpu --gtest_brief=1)
set_tests_properties(faults_planned PROPERTIES ENVIRONMENT PLAIT_DIRECT=0)
