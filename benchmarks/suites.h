// Each prints a table, for the default device, of the rows whose names contain `filter`.
#pragma once

#include <string_view>

#include "peers.h"

namespace plait::bench {

void run_fusion_suite(Peers& peers, std::string_view filter);
void run_products(Peers& peers, std::string_view filter);
void run_overheads(std::string_view filter);

inline bool is_chosen(std::string_view name, std::string_view filter) {
  return name.find(filter) != std::string_view::npos;
}

/// Stored values from [0.5, 1.5), different at each call.
inline Tensor sample(const Shape& shape, DType dtype = float32) {
  static random::Generator generator(1);
  Tensor x = generator.uniform(shape, 0.5, 1.5, dtype);
  synchronize(x);
  return x;
}

}  // namespace plait::bench
