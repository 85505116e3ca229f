# What can be known of ROCm without an AMD GPU. docs/rocm.md says what each part shows.

# The fake has the newest version that plait looks for, so that it comes before a real library.
set(fake_folder ${CMAKE_CURRENT_BINARY_DIR}/lib)
add_library(fake_amdhip64 SHARED fake/runtime.cpp fake/host_kernel.cpp)
add_library(fake_hiprtc SHARED fake/compiler.cpp)
foreach(name amdhip64 hiprtc)
  set_target_properties(fake_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION 7
                                                LIBRARY_OUTPUT_DIRECTORY ${fake_folder})
endforeach()
target_link_libraries(fake_amdhip64 PUBLIC plait_internals PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(fake_hiprtc PRIVATE fake_amdhip64)
# Neither sanitizers nor a shadow stack follow its fibres.
set_source_files_properties(fake/host_kernel.cpp PROPERTIES
  COMPILE_OPTIONS "-fno-sanitize=all;-fcf-protection=none")
target_compile_definitions(fake_amdhip64 PRIVATE
  FAKE_HIP_COMPILER="${CMAKE_CXX_COMPILER}"
  FAKE_HIP_BUILTINS="${CMAKE_CURRENT_SOURCE_DIR}/fake/builtins.h"
  FAKE_HIP_DEFAULT_KERNELS="${CMAKE_CURRENT_BINARY_DIR}/kernels")

find_library(PLAIT_HIPRTC hiprtc HINTS ENV ROCM_PATH /opt/rocm ${PLAIT_EXTRAS_DIR} PATH_SUFFIXES lib)
if(PLAIT_HIPRTC)
  add_executable(rocm_compile_kernels compile_kernels.cpp)
  target_link_libraries(rocm_compile_kernels PRIVATE plait::plait plait_internals)
  target_compile_definitions(rocm_compile_kernels PRIVATE PLAIT_HIPRTC="${PLAIT_HIPRTC}")
endif()

add_executable(rocm_tests compiler_test.cpp driver_test.cpp failure_test.cpp ../support/expect.cpp)
target_include_directories(rocm_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(rocm_tests PRIVATE plait::plait fake_amdhip64 GTest::gmock GTest::gtest_main)
plait_builds_quickly(rocm_tests)
set_source_files_properties(compiler_test.cpp PROPERTIES
  COMPILE_DEFINITIONS PLAIT_HIPRTC="${PLAIT_HIPRTC}")
add_dependencies(rocm_tests fake_hiprtc)
gtest_discover_tests(rocm_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
                     PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${fake_folder})

# These have every kind of kernel.
set(sample Elementwise.SpecialValues Elementwise.EveryRoundingToHalfIsKept
           Manipulation.TransposesEveryItemSize Reduction.SoftmaxAlongEitherAxisOfAnyShape
           Matmul.ComplexNumbers Matmul.Float32KeepsAllItsDigits Indexing.TheLastOfEqualIndicesWins
           Cumulative.ProductsAndOtherDTypes Sorting.NanGoesLastAndZerosAreEqual)
list(TRANSFORM sample REPLACE "(.+)" "On/\\1/rocm")
list(JOIN sample : filter)
add_test(NAME rocm_sample
         COMMAND ${PROJECT_SOURCE_DIR}/scripts/rocm_without_gpu.sh ${PROJECT_BINARY_DIR} ${filter})
set_tests_properties(rocm_sample PROPERTIES SKIP_RETURN_CODE 77 PROCESSORS 2)

if(TARGET _core)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  add_test(NAME rocm_python COMMAND Python::Interpreter -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(rocm_python PROPERTIES ENVIRONMENT
    "LD_LIBRARY_PATH=${fake_folder};PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endif()

find_path(PLAIT_HIP_INCLUDE_DIR hip/hip_runtime_api.h
          HINTS ENV ROCM_PATH /opt/rocm ${PLAIT_EXTRAS_DIR} PATH_SUFFIXES include)
if(PLAIT_HIP_INCLUDE_DIR)
  set(names "")
  foreach(header ${PROJECT_SOURCE_DIR}/src/backend/rocm/hip.h fake/control.h)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
    file(READ ${header} text)
    string(REGEX MATCHALL "(hip|HIP)[A-Za-z0-9_]+[({]" declared "${text}")
    list(TRANSFORM declared REPLACE "(.+)[{]" "CONSTANT(\\1)\n")
    list(TRANSFORM declared REPLACE "(.+)[(]$" "FUNCTION(\\1)\n")
    string(APPEND names ${declared})
  endforeach()
  file(CONFIGURE OUTPUT hip_names.inc CONTENT "${names}")
  add_executable(rocm_declarations declarations.cpp)
  target_include_directories(rocm_declarations PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(rocm_declarations SYSTEM PRIVATE ${PLAIT_HIP_INCLUDE_DIR}
                                                              ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_definitions(rocm_declarations PRIVATE __HIP_PLATFORM_AMD__
                                                       __HIP_DISABLE_CPP_FUNCTIONS__)
  target_compile_options(rocm_declarations PRIVATE -Wno-deprecated-declarations)
  add_test(NAME rocm_declarations COMMAND rocm_declarations)
else()
  add_test(NAME rocm_declarations COMMAND ${CMAKE_COMMAND} -E echo "HIP's headers are not installed")
  set_tests_properties(rocm_declarations PROPERTIES SKIP_REGULAR_EXPRESSION "not installed")
endif()
