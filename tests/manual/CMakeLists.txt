# The manual's C++ samples. tests/python/test_manual.py runs those in Python.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md ${PROJECT_SOURCE_DIR}/README.md)
add_custom_command(OUTPUT samples.cpp DEPENDS samples.awk ${pages}
                   COMMAND awk -f ${CMAKE_CURRENT_SOURCE_DIR}/samples.awk ${pages} > samples.cpp)

add_executable(plait_manual_tests samples.cpp)
target_include_directories(plait_manual_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(plait_manual_tests PRIVATE plait::plait GTest::gtest_main)
target_compile_options(plait_manual_tests PRIVATE -O0 -Wno-shadow -Wno-unused)

add_test(NAME manual COMMAND plait_manual_tests --gtest_brief=1)
set_tests_properties(manual PROPERTIES ENVIRONMENT "${own_cache};GALLIVM_PERF=nopt")
