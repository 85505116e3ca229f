// The dtype that numbers in lists take beside the other operands of a call.
#pragma once

#include <cstdint>
#include <vector>

#include "expression/value.h"

namespace plait::expression {

/// What an operation does with numbers. Beside floats they are floats of that width.
enum class Use : std::uint8_t {
  computed,    // They go into the result. Integers take the dtype of those beside them.
  fractional,  // The same, but the result is floating, so integers need not fit.
  compared,    // The result is exact, so they are kept exact.
};

/// Makes a tensor of each list among the operands. Its numbers are weak, and are not rounded on the
/// way. With `numbers_too`, a number alone becomes one as well.
void convert_lists(const std::vector<Value*>& operands, Use use, bool numbers_too = false);

}  // namespace plait::expression
