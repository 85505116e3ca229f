# Only the parsers' layers report coverage: that of kernels would slow the search, and mislead it.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB parsers CONFIGURE_DEPENDS ${src}/einsum/*.cpp ${src}/expression/*.cpp ${src}/io/*.cpp)
set_source_files_properties(${parsers} TARGET_DIRECTORY plait
                            PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)

foreach(name einsum expression numpy safetensors gguf table document)
  add_executable(fuzz_${name} ${name}.cpp fuzz.cpp)
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(fuzz_${name} PRIVATE plait::plait)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
