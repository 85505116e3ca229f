// A few rows times a matrix of weights whose own rows lie along k, with no matrix unit.
#pragma once

#include <optional>

#include "backend/gpu/contraction_schedule.h"

namespace plait::gpu {

/// If the product is of that kind, the same with its weights as `b`. It still `allows_int8` only if
/// the rows will be rounded.
std::optional<kernel::Contraction> arranged_for_gemv(const kernel::Contraction& product);

ContractionSchedule gemv_schedule(const kernel::Contraction& product, const Limits& limits);

}  // namespace plait::gpu
