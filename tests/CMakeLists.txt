find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS devices/*.cpp host/*.cpp support/*.cpp cuda/*_test.cpp)
if(TARGET plait_glslang)
  file(GLOB vulkan_sources CONFIGURE_DEPENDS vulkan/*.cpp)
endif()
if(PLAIT_WEBGPU AND PLAIT_WEBGPU_INCLUDE_DIR)
  file(GLOB webgpu_sources CONFIGURE_DEPENDS webgpu/*.cpp)
endif()
if(NOT TARGET plait_cli)
  list(FILTER sources EXCLUDE REGEX "/cli_test.cpp")
endif()

add_executable(plait_tests ${sources} ${vulkan_sources} ${webgpu_sources})
target_include_directories(plait_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(plait_tests PRIVATE plait::plait plait_internals GTest::gmock)
plait_builds_in_batches(plait_tests)
plait_builds_quickly(plait_tests <gmock/gmock.h>)
if(TARGET plait_cli)
  add_dependencies(plait_tests plait_cli)
endif()

set(own_cache PLAIT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernels)
gtest_discover_tests(plait_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST TEST_FILTER -*/vulkan:*/webgpu
                     PROPERTIES ENVIRONMENT ${own_cache})
if(TARGET plait_glslang)
  include(vulkan.cmake)
endif()
if(webgpu_sources)
  include(webgpu.cmake)
endif()
add_subdirectory(cuda)
add_subdirectory(distributed)
add_subdirectory(faults)
add_subdirectory(manual)
add_subdirectory(rocm)

# The device suite again: with each operation a kernel of its own, with small work planned as large work
# is, with every kernel in machine code, and without SIMD.
add_test(NAME unfused COMMAND plait_tests --gtest_filter=On/*-*/vulkan:*/webgpu:On/Large.* --gtest_brief=1)
set_tests_properties(unfused PROPERTIES ENVIRONMENT "${own_cache};PLAIT_FUSION=0")
add_test(NAME planned COMMAND plait_tests --gtest_filter=On/*/cpu:Cpu*-On/Large.* --gtest_brief=1)
set_tests_properties(planned PROPERTIES ENVIRONMENT PLAIT_DIRECT=0)
add_test(NAME assembled COMMAND plait_tests --gtest_filter=On/*/cpu:CpuProducts*-On/Large.* --gtest_brief=1)
set_tests_properties(assembled PROPERTIES ENVIRONMENT "PLAIT_JIT=always;PLAIT_DIRECT=0")
add_test(NAME baseline_instructions
         COMMAND plait_tests --baseline --gtest_filter=On/*/cpu-On/Large.* --gtest_brief=1)
set_tests_properties(baseline_instructions PROPERTIES ENVIRONMENT PLAIT_DIRECT=0)

if(TARGET kmeans)
  add_test(NAME example COMMAND kmeans ${PROJECT_SOURCE_DIR}/examples/data/digits.csv)
  set_tests_properties(example PROPERTIES ENVIRONMENT ${own_cache}
                                          PASS_REGULAR_EXPRESSION "purity:  [78][0-9]\\.")
endif()

if(TARGET digits)
  add_test(NAME digits COMMAND digits ${PROJECT_SOURCE_DIR}/examples/data/digits.csv)
  set_tests_properties(digits PROPERTIES ENVIRONMENT ${own_cache}
                                         PASS_REGULAR_EXPRESSION "digits: (9[789]|100)\\.")
endif()

if(TARGET dmrg)
  # It fails unless it agrees with exact diagonalisation.
  add_test(NAME dmrg COMMAND dmrg 10)
  set_tests_properties(dmrg PROPERTIES ENVIRONMENT ${own_cache})
endif()

if(TARGET _core)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  add_test(NAME python COMMAND Python::Interpreter -m pytest -q WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  # It is the longest, so it starts first.
  set_tests_properties(python PROPERTIES COST 1000 ENVIRONMENT "${own_cache};GALLIVM_PERF=nopt;PYTHONPATH=${PROJECT_BINARY_DIR}/python")
  add_test(NAME python_planned WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/python
           COMMAND Python::Interpreter -m pytest -q -k cpu test_attention.py test_functions.py
                   test_fused_products.py test_gradient_programs.py test_programs.py test_unused_values.py)
  set_tests_properties(python_planned PROPERTIES ENVIRONMENT "PLAIT_DIRECT=0;PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endif()

add_test(NAME package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/test.sh ${PROJECT_BINARY_DIR})
set_tests_properties(package PROPERTIES
  ENVIRONMENT "${own_cache};CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS}")
