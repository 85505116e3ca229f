// This process as a rank: its start, its groups, and its end.
#pragma once

#include <memory>

#include "distributed/mpi.h"
#include "plait/distributed.h"

namespace plait::distributed {

/// A group over a part of the job. It also frees those that every rank has dropped.
Group add_group(std::unique_ptr<Communicator> communicator);

/// Has this rank leave the job ahead of all that has so far been set to run at exit.
void leave_first_at_exit();

}  // namespace plait::distributed
