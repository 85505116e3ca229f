// Sorting, searching and sets. NaN sorts after every number; complex numbers sort by their real
// parts, and then by their imaginary ones.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "plait/tensor.h"

namespace plait {

enum class Order : std::uint8_t { ascending, descending };

Tensor sort(Tensor x, int axis = -1, Order order = Order::ascending);

/// The positions that would sort `x`. Equal elements keep their order.
Tensor argsort(Tensor x, int axis = -1, Order order = Order::ascending);

struct TopK {
  Tensor values;
  Tensor indices;
};
/// The first `k` in the given order: by default the largest. Throws ValueError if there are fewer.
TopK top_k(Tensor x, std::int64_t k, int axis = -1, Order order = Order::descending);

/// Whether a value goes before or after its equals.
enum class Side : std::uint8_t { left, right };

/// Where each of `values` would go in `sorted`, which has one axis, or in `sorted[*sorter]`.
Tensor searchsorted(Tensor sorted, Operand values, Side side = Side::left,
                    std::optional<Tensor> sorter = {});

/// Whether each of `elements` equals any of `candidates`.
Tensor isin(Operand elements, Operand candidates);

// The shapes of the rest depend on the data, so each waits for one count from the device.

/// For each axis, the coordinates of the elements that are not zero, in row-major order.
std::vector<Tensor> nonzero(Tensor x);

/// Parts that were not asked for have no value.
struct Unique {
  Tensor values;           ///< Sorted. Each NaN is distinct.
  Tensor indices;          ///< Where each first occurs, in row-major order.
  Tensor inverse_indices;  ///< For each element, where it is in `values`.
  Tensor counts;
};
Tensor unique_values(Tensor x);
Unique unique_counts(Tensor x);
Unique unique_inverse(Tensor x);
Unique unique_all(Tensor x);

}  // namespace plait
