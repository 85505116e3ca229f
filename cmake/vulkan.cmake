# Finds what the Vulkan backend is built with: headers, and glslang. The loader is opened at run time.
find_path(PLAIT_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h HINTS ${PLAIT_EXTRAS_DIR}/include)
find_package(glslang CONFIG QUIET GLOBAL HINTS ${PLAIT_EXTRAS_DIR})
if(NOT PLAIT_VULKAN_INCLUDE_DIR OR NOT glslang_FOUND)
  return()
endif()

add_library(plait_glslang INTERFACE)
target_link_libraries(plait_glslang INTERFACE glslang::glslang glslang::glslang-default-resource-limits)
# Later versions have folded this library into the first.
if(glslang_VERSION VERSION_LESS 15)
  target_link_libraries(plait_glslang INTERFACE glslang::SPIRV)
endif()

# plait reads the shaders that VkFFT writes and knows its faults, so only the version that it was
# checked with is taken. Without it, transforms are tensor code.
option(PLAIT_VKFFT "Use VkFFT for Fourier transforms on Vulkan, if it is found" ON)
find_path(PLAIT_VKFFT_INCLUDE_DIR vkFFT.h)
if(PLAIT_VKFFT AND PLAIT_VKFFT_INCLUDE_DIR)
  file(STRINGS ${PLAIT_VKFFT_INCLUDE_DIR}/vkFFT.h is_known_vkfft REGEX "return 10226;")
endif()
if(is_known_vkfft)
  # Its 30,000 lines only print shaders, and would take minutes to optimise.
  set_source_files_properties(backend/vulkan/vkfft.cpp PROPERTIES
    COMPILE_DEFINITIONS PLAIT_WITH_VKFFT=1 COMPILE_OPTIONS "-O0;-idirafter${PLAIT_VKFFT_INCLUDE_DIR}")
else()
  message(STATUS "plait: leaving out VkFFT, for want of version 1.2.26")
endif()
