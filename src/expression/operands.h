// The dtype that numbers in lists take beside the other operands of a call.
#pragma once

#include <vector>

#include "expression/value.h"
#include "plait/detail/use.h"

namespace plait::expression {

using detail::Use;

/// Makes a tensor of each list among the operands. Its numbers are weak, and are not rounded on the
/// way. With `numbers_too`, a number alone becomes one as well.
void convert_lists(const std::vector<Value*>& operands, Use use, bool numbers_too = false);

}  // namespace plait::expression
