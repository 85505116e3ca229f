add_executable(kmeans kmeans.cpp)
target_link_libraries(kmeans PRIVATE plait::plait)
