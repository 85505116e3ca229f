find_package(CLI11 2 REQUIRED)

add_executable(plait_bench main.cpp fusion_suite.cpp products.cpp overheads.cpp timing.cpp
                           cpu_peers.cpp cuda_peers.cpp)
plait_builds_in_batches(plait_bench)
target_link_libraries(plait_bench PRIVATE plait::plait plait_internals CLI11::CLI11)

# It links MPI, to time that beside plait.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND)
  add_executable(plait_bench_distributed distributed.cpp)
  target_link_libraries(plait_bench_distributed PRIVATE plait::plait plait_internals MPI::MPI_CXX)
endif()
