// Times plait's collectives beside bare MPI, and a sliced contraction on all ranks beside one.
// Run it under mpirun. Each rank has one thread.
#include <fmt/format.h>
#include <mpi.h>
#include <plait/distributed.h>
#include <plait/plait.h>

#include <cmath>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <vector>

namespace plait::bench {
namespace {

using distributed::Group;

/// The median of each contender's seconds on its slowest rank. They take turns, after one that is
/// not counted. Unlike `median_seconds` it counts calls, since all ranks must make as many.
std::vector<double> race(const Group& group, int turns,
                         const std::vector<std::function<void()>>& contenders) {
  std::vector<double> seconds;
  for (int turn = 0; turn <= turns; ++turn) {
    for (const auto& contender : contenders) {
      group.barrier();
      const double start = MPI_Wtime();
      contender();
      if (turn > 0) seconds.push_back(MPI_Wtime() - start);
    }
  }
  const Tensor all = asarray(seconds, {turns, std::ssize(contenders)});
  return median(group.all_reduce(all, distributed::Reduce::max), 0).to_vector<double>();
}

void race_all_reduce(const Group& group, const char* name, int count, int turns) {
  const Tensor x = random::default_generator().uniform({count}, float32);
  // MPI gets plait's memory too, so that both have huge pages.
  const void* from = native_pointer(x);
  Tensor bare = zeros_like(x);
  Tensor scratch = zeros_like(x);
  void* to = mutable_native_pointer(bare);
  void* in_place = mutable_native_pointer(scratch);
  const std::vector<double> seconds = race(
      group, turns,
      {[&] { synchronize(group.all_reduce(x)); },
       [&] { MPI_Allreduce(from, to, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); },
       [&] { MPI_Allreduce(MPI_IN_PLACE, in_place, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); }});
  if (max(abs(group.all_reduce(x) - bare)).item() > 1e-5 * group.size())
    throw std::runtime_error("all_reduce differs from MPI's");
  if (group.rank() != 0) return;
  fmt::print("all_reduce, {:>6}: {:8.4f} ms; bare MPI {:8.4f} ms ({:.2f}x), in place {:8.4f} ms\n",
             name, 1e3 * seconds[0], 1e3 * seconds[1], seconds[0] / seconds[1], 1e3 * seconds[2]);
}

/// A closed square lattice of random tensors, whose value is near one.
std::vector<Labelled> lattice(int side, int bond) {
  std::vector<Labelled> sites(static_cast<std::size_t>(side) * side);
  std::int64_t label = 0;
  for (int site = 0; site < side * side; ++site) {
    for (const int other : {(site + 1) % side == 0 ? side * side : site + 1, site + side}) {
      if (other >= side * side) continue;
      sites[site].labels.push_back(label);
      sites[other].labels.push_back(label++);
    }
  }
  random::Generator generator(1);
  for (auto& [tensor, labels] : sites) {
    const auto legs = static_cast<int>(labels.size());
    tensor = generator.uniform(Shape::filled(legs, bond), 0, 2 * std::pow(bond, -legs / 2.0));
    eval(tensor);
  }
  return sites;
}

/// `afresh` has each call search for its order, as a program's first does.
void race_contraction(const Group& group, bool afresh) {
  const std::vector<Labelled> sites = lattice(7, 8);
  EinsumOptions alone{{.memory_limit = 1 << 22}};
  EinsumOptions together = alone;
  const auto next = [&](EinsumOptions& options) {
    options.search.seed += afresh ? 1 : 0;
    return options;
  };
  double serial = 0;
  double shared = 0;
  const std::vector<double> seconds =
      race(group, 3,
           {[&] { serial = group.rank() == 0 ? einsum(sites, {}, next(alone)).item() : 0; },
            [&] { shared = distributed::einsum(group, sites, {}, next(together)).item(); }});
  if (group.rank() != 0) return;
  if (std::abs(shared / serial - 1) > 1e-3) throw std::runtime_error("the contractions differ");
  fmt::print("sliced contraction{}: {:.3f} s on one rank, {:.3f} s on {}: {:.2f} times as fast\n",
             afresh ? ", with its search" : "", seconds[0], seconds[1], group.size(),
             seconds[0] / seconds[1]);
}

}  // namespace
}  // namespace plait::bench

int main() try {
  plait::set_default_device("cpu");
  plait::set_num_threads(1);
  const plait::distributed::Group group = plait::distributed::init();
  if (group.size() < 2) throw std::runtime_error("start it with mpirun -n 2, or more");
  plait::bench::race_all_reduce(group, "4 B", 1, 1001);
  plait::bench::race_all_reduce(group, "1 MiB", 1 << 18, 101);
  plait::bench::race_all_reduce(group, "64 MiB", 1 << 24, 21);
  plait::bench::race_contraction(group, false);
  plait::bench::race_contraction(group, true);
} catch (const std::exception& error) {
  std::cerr << "bench: " << error.what() << '\n';
  return 1;
}
