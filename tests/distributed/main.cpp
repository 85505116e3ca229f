#include <gtest/gtest.h>
#include <plait/distributed.h>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>

// NOLINTNEXTLINE(bugprone-exception-escape): with --throw, that is what is tested.
int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const plait::distributed::Group group = plait::distributed::init();
  const std::string_view mode = argc > 1 ? argv[1] : "";
  // NCCL then takes the ranks for several machines', and so lets them share a GPU.
  if (mode == "--apart") ::setenv("NCCL_HOSTID", std::to_string(group.rank()).c_str(), 1);
  if (mode == "--throw") {
    if (group.rank() == 1) throw std::runtime_error("rank 1 gives up");
    std::this_thread::sleep_for(std::chrono::minutes(1));
    std::cout << "rank 0 went on\n";
    return 0;
  }
  const int status = RUN_ALL_TESTS();
  // A rank that exits with a failure ends the job, perhaps before the others have said theirs.
  std::cout.flush();
  group.barrier();
  return status;
}
