# The installed package: headers, the library, and files for find_package and pkg-config.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/plait)
install(TARGETS plait EXPORT plait-targets)
# A shared glslang may be from the extras, which an installed copy must not need.
set_target_properties(plait PROPERTIES INSTALL_RPATH $ORIGIN/plait)
plait_bundle("glslang|SPIRV" ${CMAKE_INSTALL_LIBDIR}/plait)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/plait TYPE INCLUDE)
install(EXPORT plait-targets NAMESPACE plait:: FILE plait-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(plait-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/plait-config-version.cmake DESTINATION ${package_dir})

# Paths are relative to the .pc file, so that `cmake --install --prefix` can move the package.
file(RELATIVE_PATH include_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/plait.pc.in plait.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/plait.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
