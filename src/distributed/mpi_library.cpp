// Symbols are looked up in the whole process rather than in the library. A program that links
// Open MPI holds the live copies of its handles, and a profiler puts its own functions first.
#include "distributed/mpi_library.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/fail.h"
#include "distributed/mpi_abi.h"
#include "os/shared_library.h"
#include "plait/distributed.h"

namespace plait::distributed {
namespace {

/// Open MPI's, and then those of MPICH and its kin.
constexpr std::array kLibraries{"libmpi.so.40", "libmpi.so.12", "libmpich.so.12"};

bool has_symbol(const char* name) { return global_symbol(name) != nullptr; }

/// Python opens mpi4py's library for that module alone, so it is made global here.
bool is_loaded() {
  return has_symbol("MPI_Initialized") || std::ranges::any_of(kLibraries, [](const char* name) {
           return SharedLibrary::is_loaded(name, SharedLibrary::Scope::global);
         });
}

std::vector<std::string> candidates(const Launcher& launcher) {
  if (const auto named = environment("PLAIT_MPI_LIBRARY")) return {*named};
  std::array names = kLibraries;
  if (launcher.prefers_mpich) std::ranges::rotate(names, names.begin() + 1);
  std::vector<std::string> paths;
  for (const char* name : names) {
    // pip and conda put an MPI in the `lib` folder that Python's packages are under.
    if (const auto folder = in_packages("../.."); !folder.empty()) paths.push_back(folder / name);
    paths.emplace_back(name);
  }
  return paths;
}

void open_library(const Launcher& launcher) {
  try {
    const SharedLibrary library("MPI", candidates(launcher), SharedLibrary::Scope::global);
  } catch (const DeviceError& error) {
    fail<DistributedError>(
        "init: {} started this process, but plait {}; install Open MPI or MPICH, or set "
        "PLAIT_MPI_LIBRARY to its library",
        launcher.name, error.what());
  }
}

}  // namespace

void* abi::mpi_symbol(const char* name) {
  void* found = global_symbol(name);
  if (found == nullptr)
    fail<DistributedError>("init: the MPI library lacks {}; plait needs MPI 3.0 or later", name);
  return found;
}

bool is_mpi_started() {
  int is_started = 0;
  if (is_loaded()) abi::Function<int*>("MPI_Initialized").call(&is_started);
  return is_started != 0;
}

MpiFamily load_mpi(const Launcher& launcher) {
  if (!is_loaded()) open_library(launcher);
  if (has_symbol("ompi_mpi_comm_world")) return MpiFamily::open_mpi;

  std::array<char, abi::kLongestText> buffer{};
  int length = 0;
  abi::Function<char*, int*>("MPI_Get_library_version").call(buffer.data(), &length);
  const std::string_view version = buffer.data();
  for (const std::string_view name : {"MPICH", "MVAPICH", "Intel"}) {
    if (version.find(name) != std::string_view::npos) return MpiFamily::mpich;
  }
  fail<DistributedError>("init: '{}' has the interface of neither Open MPI nor MPICH",
                         version.substr(0, version.find('\n')));
}

}  // namespace plait::distributed
