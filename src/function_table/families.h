// The rows of each public header's functions.
#pragma once

#include <vector>

#include "function_table/row.h"

namespace plait::rows {

std::vector<Function> elementwise_rows();
std::vector<Function> activation_rows();
std::vector<Function> special_rows();
std::vector<Function> reduction_rows();
std::vector<Function> cumulative_rows();
std::vector<Function> statistics_rows();
std::vector<Function> sorting_rows();
std::vector<Function> product_rows();

}  // namespace plait::rows
