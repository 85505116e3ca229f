foreach(name kmeans digits dmrg)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE plait::plait)
endforeach()
