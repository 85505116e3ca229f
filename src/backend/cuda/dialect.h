#pragma once

#include "backend/gpu/dialect.h"

namespace plait::cuda {

const gpu::Dialect& dialect();

}  // namespace plait::cuda
