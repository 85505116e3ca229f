#include "distributed/job.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "base/fail.h"
#include "distributed/mpi_library.h"
#include "distributed/polling.h"
#include "distributed/team.h"
#include "ops/random_stream.h"
#include "os/machine.h"
#include "os/process.h"
#include "runtime/shares.h"

namespace plait::distributed {
namespace {

struct Job {
  Mpi* mpi = nullptr;
  std::int64_t process = os::process_id();
  std::mutex mutex;
  std::vector<std::shared_ptr<Team>> teams;
};

Job& job() {
  static const Immortal<Job> instance;
  return *instance;
}

/// Returns once every other rank has either left too, or been told that this one has.
void leave_all_groups() {
  const std::lock_guard guard(job().mutex);
  poll_until([] {
    const auto has_left = [](const std::shared_ptr<Team>& team) { return team->leave(); };
    return std::ranges::count_if(job().teams, has_left) == std::ssize(job().teams);
  });
}

void at_exit(int status) {
  if (os::process_id() != job().process || job().mpi->is_finalized()) return;
  // The others may be anywhere, and would keep a failed job waiting.
  if (status != 0) Mpi::end_job(text("it is exiting with status {}", status), status);
  job().mpi->finalize();
}

/// A core that several ranks may run on counts as a fraction for each.
void share_machine(Communicator& machine) {
  const os::CoreSet own = os::allowed_cores();
  const std::vector<os::CoreSet> all = machine.gathered(own);
  double cores = 0;
  for (std::size_t core = 0; core < own.size(); ++core) {
    const auto has_core = [&](const os::CoreSet& set) { return set[core]; };
    if (has_core(own)) cores += 1.0 / static_cast<double>(std::ranges::count_if(all, has_core));
  }
  constexpr double kRounding = 1e-6;
  runtime::take_share({.rank = machine.rank(),
                       .ranks = machine.size(),
                       .allowed_cores = static_cast<int>(own.count()),
                       .own_cores = static_cast<int>(cores + kRounding)});
}

Group join() {
  std::optional<Launcher> launcher = find_launcher();
  if (!launcher && !is_mpi_started()) return Team::group_of(std::make_shared<Team>());
  if (!launcher) launcher.emplace();

  job().mpi = &Mpi::start(*launcher, leave_all_groups);
  leave_first_at_exit();
  std::unique_ptr<Communicator> world = job().mpi->world();
  if (world->size() < launcher->least_ranks) {
    fail<DistributedError>("init: {} started at least {} ranks, but MPI finds {}; {}",
                           launcher->name, launcher->least_ranks, world->size(), launcher->remedy);
  }
  share_machine(*world->split_by_machine());
  random::choose_stream(world->rank());
  return add_group(std::move(world));
}

}  // namespace

Group add_group(std::unique_ptr<Communicator> communicator) {
  const std::lock_guard guard(job().mutex);
  std::erase_if(job().teams, [](const std::shared_ptr<Team>& team) {
    return team.use_count() == 1 && team->leave() && !team->has_nccl();
  });
  return Team::group_of(
      job().teams.emplace_back(std::make_shared<Team>(*job().mpi, std::move(communicator))));
}

void leave_first_at_exit() { os::on_exit(at_exit); }

Group init() {
  static const Immortal<Group> world(join());
  return *world;
}

}  // namespace plait::distributed
