# A user's project. With PLAIT_SOURCE it takes plait as a subdirectory, and otherwise as a package.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(PLAIT_SOURCE)
  add_subdirectory(${PLAIT_SOURCE} plait)
else()
  find_package(plait 0.1 REQUIRED)
endif()

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE plait::plait)
