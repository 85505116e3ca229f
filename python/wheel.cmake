# What a wheel holds beside the Python sources: the module, its stubs, the command, and the shared
# libraries that a bare system lacks. A wheel has no links, so each library goes by its soname.
install(TARGETS _core DESTINATION plait COMPONENT wheel)
install(FILES ${package}/_core.pyi DESTINATION plait COMPONENT wheel)
set_target_properties(plait PROPERTIES VERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH $ORIGIN)
install(TARGETS plait LIBRARY DESTINATION plait/lib COMPONENT wheel NAMELINK_SKIP)
set_target_properties(plait_cli PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS plait_cli DESTINATION plait/bin COMPONENT wheel)
# Unlike a RUNPATH, an RPATH also serves the libraries that these load in turn.
target_link_options(_core PRIVATE LINKER:--disable-new-dtags)
target_link_options(plait_cli PRIVATE LINKER:--disable-new-dtags)

install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES $<TARGET_FILE:plait> RESOLVED_DEPENDENCIES_VAR needed
       PRE_INCLUDE_REGEXES "^lib(hwy|sleef|tlfloat|fmt|xxhash)" PRE_EXCLUDE_REGEXES ".")
  foreach(library IN LISTS needed)
    cmake_path(GET library FILENAME soname)
    file(REAL_PATH ${library} contents)
    file(INSTALL ${contents} DESTINATION ${CMAKE_INSTALL_PREFIX}/plait/lib RENAME ${soname})
  endforeach()
]] COMPONENT wheel)

foreach(name hwy sleef fmt xxhash)
  install(FILES /usr/share/doc/lib${name}-dev/copyright DESTINATION plait/lib RENAME ${name}.copyright
          COMPONENT wheel OPTIONAL)
endforeach()
