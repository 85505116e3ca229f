// What a launcher tells its processes through their environment.
#pragma once

#include <optional>
#include <string_view>

namespace plait::distributed {

struct Launcher {
  std::string_view name;
  std::string_view remedy;  // For when MPI does not find the other ranks.
  bool prefers_mpich = false;
  int least_ranks = 1;  // Some tell a process only its own rank.
};

/// The one that started this process, if any did.
std::optional<Launcher> find_launcher();

}  // namespace plait::distributed
