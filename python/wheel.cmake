# What a wheel holds beside the Python sources: the module, its stubs, the library and the command.
install(TARGETS _core DESTINATION plait COMPONENT wheel)
install(FILES ${stubs} DESTINATION plait COMPONENT wheel)
set_target_properties(plait PROPERTIES VERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH $ORIGIN)
install(TARGETS plait LIBRARY DESTINATION plait/lib COMPONENT wheel NAMELINK_SKIP)
set_target_properties(plait_cli PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS plait_cli DESTINATION plait/bin COMPONENT wheel)
# Unlike a RUNPATH, an RPATH also serves the libraries that these load in turn.
target_link_options(_core PRIVATE LINKER:--disable-new-dtags)
target_link_options(plait_cli PRIVATE LINKER:--disable-new-dtags)

# The extras may be gone when the package is used. scripts/build_wheel.sh adds the system's libraries.
plait_bundle("glslang|SPIRV" plait/lib COMPONENT wheel)

foreach(name libhwy-dev libsleef-dev libfmt-dev libxxhash-dev libzip-dev libbz2-1.0 libssl3 glslang-dev spirv-tools)
  install(FILES /usr/share/doc/${name}/copyright DESTINATION plait/lib RENAME ${name}.copyright
          COMPONENT wheel OPTIONAL)
endforeach()
