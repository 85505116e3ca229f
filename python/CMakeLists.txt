find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_ROOT)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_core NB_DOMAIN plait NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_compile_options(_core PRIVATE $<$<CONFIG:Release>:-O2>)
plait_builds_in_batches(_core)
get_target_property(libraries _core LINK_LIBRARIES)
list(FILTER libraries INCLUDE REGEX ^nanobind)
target_compile_options(${libraries} PRIVATE -w)
target_link_libraries(_core PRIVATE plait::plait)
target_compile_definitions(_core PRIVATE PLAIT_VERSION="${PROJECT_VERSION}")

# The build tree gets a package that can be imported where it is, made of links to the sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/plait)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/plait plait/*.py plait/py.typed)
foreach(module IN LISTS modules)
  get_filename_component(folder ${package}/${module} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/plait/${module} ${package}/${module} SYMBOLIC)
endforeach()

set(stubs _arrays.pyi _core.pyi _distributed.pyi _fft.pyi _linalg.pyi _nn.pyi _webgpu.pyi)
list(TRANSFORM stubs PREPEND ${package}/)
add_custom_command(OUTPUT ${stubs} DEPENDS _core write_stubs.py
                   COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/write_stubs.py ${package})
add_custom_target(stubs ALL DEPENDS ${package}/_core.pyi)

if(SKBUILD)
  include(wheel.cmake)
endif()
