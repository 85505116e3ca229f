find_package(Threads REQUIRED)
find_package(hwy 1.0 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED GLOBAL)
find_package(PkgConfig REQUIRED)
pkg_check_modules(sleef REQUIRED IMPORTED_TARGET sleef)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(zip REQUIRED IMPORTED_TARGET libzip>=1.7)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)

if(PLAIT_VULKAN)
  include(${PROJECT_SOURCE_DIR}/cmake/vulkan.cmake)
endif()
if(TARGET plait_glslang)
  set(with_vulkan 1)
  message(STATUS "plait: building the Vulkan backend, with glslang ${glslang_VERSION}")
else()
  set(with_vulkan 0)
  list(FILTER sources EXCLUDE REGEX "/backend/vulkan/")
  message(STATUS "plait: leaving out the Vulkan backend, for want of its headers or glslang")
endif()

if(PLAIT_WEBGPU)
  find_path(PLAIT_WEBGPU_INCLUDE_DIR wgpu.h HINTS ${PLAIT_EXTRAS_DIR}/include PATH_SUFFIXES webgpu wgpu/resources)
endif()
if(PLAIT_WEBGPU AND PLAIT_WEBGPU_INCLUDE_DIR)
  set(with_webgpu 1)
  message(STATUS "plait: building the WebGPU backend")
else()
  set(with_webgpu 0)
  list(FILTER sources EXCLUDE REGEX "/backend/webgpu/")
  message(STATUS "plait: leaving out the WebGPU backend, for want of wgpu-native's headers")
endif()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  find_path(PLAIT_XBYAK_INCLUDE_DIR xbyak/xbyak.h)
endif()
if(PLAIT_XBYAK_INCLUDE_DIR)
  set(with_jit 1)
  message(STATUS "plait: assembling hot kernels for the CPU")
else()
  set(with_jit 0)
  list(FILTER sources EXCLUDE REGEX "/cpu/jit/(encoder|loop_writer).cpp")
  message(STATUS "plait: interpreting all kernels on the CPU, for want of x86-64 or of xbyak")
endif()

# What it takes to include the headers under src/. Unit tests use it too.
add_library(plait_internals INTERFACE)
target_include_directories(plait_internals INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(plait_internals INTERFACE PLAIT_WITH_VULKAN=${with_vulkan}
                                                     PLAIT_WITH_WEBGPU=${with_webgpu})
target_link_libraries(plait_internals INTERFACE fmt::fmt hwy::hwy)
if(with_vulkan)
  target_include_directories(plait_internals SYSTEM INTERFACE ${PLAIT_VULKAN_INCLUDE_DIR})
endif()

if(with_webgpu)
  target_include_directories(plait_internals SYSTEM INTERFACE ${PLAIT_WEBGPU_INCLUDE_DIR})
endif()

# The extras have an iconv.h that is not the C library's, so this file is kept from their headers.
list(FILTER sources EXCLUDE REGEX "/io/transcoding.cpp")
add_library(plait_transcoding OBJECT io/transcoding.cpp)
target_include_directories(plait_transcoding PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
set_target_properties(plait_transcoding PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_library(plait SHARED ${sources} $<TARGET_OBJECTS:plait_transcoding>)
add_library(plait::plait ALIAS plait)
set_target_properties(plait PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                       VISIBILITY_INLINES_HIDDEN ON)
target_compile_features(plait PUBLIC cxx_std_20)
target_include_directories(plait PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(plait PRIVATE $<BUILD_INTERFACE:plait_internals> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> PkgConfig::sleef
                                    PkgConfig::xxhash PkgConfig::zip Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(plait PRIVATE -fno-semantic-interposition)
# A static glslang must not be mistaken for that of a driver or a layer.
target_link_options(plait PRIVATE LINKER:-Bsymbolic-functions,--exclude-libs,ALL)
if(with_vulkan)
  target_link_libraries(plait PRIVATE $<BUILD_INTERFACE:plait_glslang>)
endif()

# The interpreter copies any dtype as unsigned words. Without errno and traps, which plait never
# looks at, loops over sqrt and over comparisons vectorise.
target_compile_options(plait PRIVATE -fno-strict-aliasing -fno-math-errno -fno-trapping-math -Wno-ignored-attributes)
target_compile_definitions(plait PRIVATE "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR)")
set_property(SOURCE backend/cpu/jit/machine_code.cpp APPEND PROPERTY COMPILE_DEFINITIONS PLAIT_WITH_JIT=${with_jit})
if(with_jit)
  set_property(SOURCE backend/cpu/jit/encoder.cpp backend/cpu/jit/loop_writer.cpp APPEND PROPERTY
               COMPILE_OPTIONS -idirafter ${PLAIT_XBYAK_INCLUDE_DIR} -O1 -fvisibility=hidden)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # Highway 1.0 counts the crypto extension as part of NEON, though plait uses none of it. Unless
  # the whole file has it, GCC cannot put vectors in a std::array.
  target_compile_options(plait PRIVATE -march=armv8-a+crypto)
endif()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT PLAIT_QUICK_BUILD)
  # By default GCC clears a Layout with `rep stos`, whose start takes a fifth of the time of a view.
  set_property(SOURCE base/layout.cpp graph/direct_access.cpp ops/alias.cpp ops/indexing.cpp ops/subscript.cpp
               APPEND PROPERTY COMPILE_OPTIONS -mtune=icelake-server)
endif()

# Highway includes its files again for each instruction set.
file(GLOB alone backend/cpu/simd/*.cpp backend/vulkan/vkfft.cpp)
set_property(SOURCE ${alone} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
plait_builds_in_batches(plait)
plait_builds_quickly(plait)
if(PLAIT_QUICK_BUILD)
  file(GLOB_RECURSE cpu_sources backend/cpu/*.cpp)
  set_property(SOURCE ${cpu_sources} APPEND PROPERTY COMPILE_OPTIONS -O1)
  set_property(SOURCE ${cpu_sources} backend/vulkan/vkfft.cpp PROPERTY SKIP_PRECOMPILE_HEADERS ON)
endif()
