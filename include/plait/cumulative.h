// Running totals, and differences.
#pragma once

#include <optional>

#include "plait/tensor.h"

namespace plait {

/// The axis may be left out for a vector. Dtypes are as for `sum` and `prod`. With
/// `include_initial` the result starts with the 0 or the 1, and is one longer.
Tensor cumulative_sum(Tensor x, std::optional<int> axis = {}, std::optional<DType> dtype = {},
                      bool include_initial = false);
Tensor cumulative_prod(Tensor x, std::optional<int> axis = {}, std::optional<DType> dtype = {},
                       bool include_initial = false);

/// Each element less the one before it, taken `n` times, after joining `prepend` and `append` on.
/// For bools, whether the two differ.
Tensor diff(Tensor x, int axis = -1, int n = 1, std::optional<Tensor> prepend = {},
            std::optional<Tensor> append = {});

}  // namespace plait
