// Calls of the rows of the function table, which Python shares.
#pragma once

#include <vector>

#include "expression/value.h"
#include "plait/detail/function_table.h"

namespace plait::expression {

/// There is a value for each parameter. One that is not `given` takes its default.
Tensor call_row(const detail::Function& function, Value::List& values,
                const std::vector<bool>& given);

}  // namespace plait::expression
