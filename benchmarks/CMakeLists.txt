find_package(CLI11 2 REQUIRED)

add_executable(plait_bench main.cpp fusion_suite.cpp products.cpp overheads.cpp timing.cpp
                           cpu_peers.cpp)
target_link_libraries(plait_bench PRIVATE plait::plait plait_internals CLI11::CLI11)
if(PLAIT_CUDA AND PLAIT_CUDA_INCLUDE_DIR)
  target_sources(plait_bench PRIVATE cuda_peers.cpp)
endif()

# It links MPI, to time that beside plait.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND)
  add_executable(plait_bench_distributed distributed.cpp)
  target_link_libraries(plait_bench_distributed PRIVATE plait::plait plait_internals MPI::MPI_CXX)
endif()
