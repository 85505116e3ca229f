# Installs the shared libraries whose names match `pattern`, of those that libplait needs. Each goes
# by its soname, since a wheel has no links. Further arguments go to `install`.
function(plait_bundle pattern destination)
  install(CODE "
    file(GET_RUNTIME_DEPENDENCIES LIBRARIES $<TARGET_FILE:plait> RESOLVED_DEPENDENCIES_VAR needed
         PRE_INCLUDE_REGEXES \"^lib(${pattern})\" PRE_EXCLUDE_REGEXES .)
    foreach(library IN LISTS needed)
      cmake_path(GET library FILENAME soname)
      file(REAL_PATH \${library} contents)
      file(INSTALL \${contents} DESTINATION \${CMAKE_INSTALL_PREFIX}/${destination} RENAME \${soname})
    endforeach()" ${ARGN})
endfunction()
