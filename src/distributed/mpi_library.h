// Finding the machine's MPI.
#pragma once

#include <cstdint>

#include "distributed/launcher.h"

namespace plait::distributed {

/// Whether other code in this process has loaded an MPI and started it.
bool is_mpi_started();

enum class MpiFamily : std::uint8_t { open_mpi, mpich };

/// Makes `abi::mpi_symbol` work: with the MPI that the process has already, else that of
/// PLAIT_MPI_LIBRARY, else the first to suit the launcher. Throws DistributedError.
MpiFamily load_mpi(const Launcher& launcher);

}  // namespace plait::distributed
