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
