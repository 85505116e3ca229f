foreach(name kmeans digits)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE plait::plait)
endforeach()
