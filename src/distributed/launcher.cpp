#include "distributed/launcher.h"

#include <array>
#include <charconv>
#include <cstdint>
#include <limits>
#include <memory>

#include "base/environment.h"
#include "base/fail.h"
#include "plait/distributed.h"

namespace plait::distributed {
namespace {

enum class Holds : std::uint8_t {
  size,
  rank,
  tasks,  // A size, where one task is a program on its own, as under `srun --pty bash`.
};

struct Sign {
  const char* variable;
  Holds holds;
  Launcher launcher;
};

constexpr std::string_view kNameIt = "set PLAIT_MPI_LIBRARY to the MPI library that belongs to it";

/// mpirun may itself run within a step of Slurm's, so Slurm comes after it. SLURM_NTASKS is no
/// sign: the one process of a batch script has it too.
constexpr std::array<Sign, 6> kSigns{{
    {"OMPI_COMM_WORLD_SIZE", Holds::size, {"Open MPI's mpirun", kNameIt}},
    {"PMI_SIZE", Holds::size, {"a PMI launcher", kNameIt, true}},
    {"SLURM_STEP_NUM_TASKS",
     Holds::tasks,
     {"srun", "give srun the --mpi=pmix or --mpi=pmi2 that this MPI was built for"}},
    {"PMIX_RANK", Holds::rank, {"a PMIx launcher", kNameIt}},
    {"PMI_RANK", Holds::rank, {"a PMI launcher", kNameIt, true}},
    {"LOCAL_WORLD_SIZE", Holds::tasks, {"torchrun", "use mpirun instead"}},
}};

int number_in(const char* variable, const std::string& value) {
  int number = -1;
  const char* end = std::to_address(value.end());
  if (std::from_chars(value.data(), end, number).ptr != end || number < 0 ||
      number == std::numeric_limits<int>::max()) {
    fail<DistributedError>("init: {} is '{}', which is no count of ranks", variable, value);
  }
  return number;
}

}  // namespace

std::optional<Launcher> find_launcher() {
  for (const Sign& sign : kSigns) {
    const auto value = environment(sign.variable);
    if (!value) continue;
    Launcher launcher = sign.launcher;
    launcher.least_ranks = number_in(sign.variable, *value) + (sign.holds == Holds::rank ? 1 : 0);
    if (sign.holds != Holds::tasks || launcher.least_ranks > 1) return launcher;
  }
  return std::nullopt;
}

}  // namespace plait::distributed
