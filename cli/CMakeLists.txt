find_package(CLI11 2 REQUIRED)
find_package(fmt 9 REQUIRED)

add_executable(plait_cli main.cpp devices.cpp files.cpp planning.cpp)
target_link_libraries(plait_cli PRIVATE plait::plait CLI11::CLI11 nlohmann_json::nlohmann_json fmt::fmt)
target_compile_definitions(plait_cli PRIVATE PLAIT_VERSION="${PROJECT_VERSION}")
file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(plait_cli PROPERTIES OUTPUT_NAME plait INSTALL_RPATH "$ORIGIN/${lib_from_bin}")
install(TARGETS plait_cli)
