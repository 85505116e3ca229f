// Products whose time is that of reading one operand, the weights, once.
#pragma once

#include <optional>

#include "backend/gpu/contraction_schedule.h"

namespace plait::gpu {

/// So many neighbours along k come from about 16 bytes, counting their scales.
int pack_of_weights(const kernel::Contraction& product, int weights);

/// Which operand is the weights, if the other has few rows, the weights run along k, and the device
/// has tensor cores for the dtype.
std::optional<int> weights_for_few_rows(const kernel::Contraction& product, const Limits& limits);

/// Nothing unless there are such weights, and they can be read in packs.
std::optional<ContractionSchedule> few_rows_schedule(const kernel::Contraction& product,
                                                     const Limits& limits);

}  // namespace plait::gpu
