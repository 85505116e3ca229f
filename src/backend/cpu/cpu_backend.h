#pragma once

#include <memory>

#include "kernel/backend.h"

namespace plait::cpu {

std::unique_ptr<kernel::Backend> make_backend();

}  // namespace plait::cpu
