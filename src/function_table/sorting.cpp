#include "plait/sorting.h"

#include "function_table/families.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"

namespace plait::rows {
namespace {

constexpr Traits kExact{Use::compared, Timing::awaited};

/// With no axis it is of the flattened tensor. Every sort is stable.
template <auto function>
Tensor sorted(Tensor x, std::optional<int> axis, bool descending, bool /*stable*/) {
  return function(axis ? std::move(x) : reshape(std::move(x), {-1}), axis.value_or(0),
                  descending ? Order::descending : Order::ascending);
}

Tensor is_among(Operand elements, Operand candidates, bool invert) {
  Tensor found = isin(std::move(elements), std::move(candidates));
  return invert ? logical_not(std::move(found)) : std::move(found);
}

}  // namespace

std::vector<Function> sorting_rows() {
  return {
      row(sorted<sort>, "sort(x, axis=-1, *, descending=False, stable=True)",
          "A copy that is sorted along an axis. NaN counts as the largest number.",
          {.timing = Timing::awaited}),
      row(sorted<argsort>, "argsort(x, axis=-1, *, descending=False, stable=True)",
          "The positions that would sort along an axis. Equal elements keep their order.",
          {.use = Use::compared, .timing = Timing::awaited, .is_method = true}),
      row(searchsorted, "searchsorted(x1, x2, side='left', sorter=None)",
          "Where each element of x2 would go in the sorted vector x1.", kExact),
      row(is_among, "isin(x1, x2, *, invert=False)", "Whether each element of x1 equals any of x2.",
          kExact),
      row(unique_values, "unique_values(x)", "The distinct elements, sorted. Each NaN is distinct.",
          {.timing = Timing::awaited}),
  };
}

}  // namespace plait::rows
