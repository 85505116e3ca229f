// Searching, and the set functions.
#include "ops/searching.h"

#include "base/dtypes.h"
#include "base/fail.h"
#include "plait/creation.h"
#include "plait/cumulative.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "plait/sorting.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait {
namespace {

Tensor flat(Tensor x) { return reshape(std::move(x), {-1}); }

/// Whether `a` sorts before `b`.
Tensor precedes(const Tensor& a, const Tensor& b) {
  if (is_complex(a.dtype())) {
    return precedes(real(a), real(b)) | (~precedes(real(b), real(a)) & precedes(imag(a), imag(b)));
  }
  return is_real_floating(a.dtype()) ? (a >= b) < (a == a) : a < b;
}

/// A binary search without branches, which fuses like any other formula.
Tensor bisect(std::string_view name, Tensor sorted, Operand values, Side side) {
  common_graph(name, sorted, values);
  // Comparisons of integers are exact, where a common dtype might round them.
  const DType dtype = promote(sorted, values);
  const bool has_integers = !is_floating(sorted.dtype());
  const bool is_mixed =
      !is_complex(dtype) &&
      (has_integers || (!values.is_scalar() && !is_floating(values.tensor().dtype())));
  if (!is_mixed) {
    Pair both = as_tensors(name, std::move(sorted), std::move(values), dtype);
    sorted = std::move(both.a);
    values = std::move(both.b);
  }
  const auto is_passed = [&](const Tensor& at) {
    const Tensor probe = primitive::gather(sorted, at);
    if (!is_mixed)
      return side == Side::left ? precedes(probe, values.tensor())
                                : !precedes(values.tensor(), probe);
    // A NaN among the values is past every probe, and one among the probes is past every value.
    if (is_real_floating(dtype) && has_integers)
      return side == Side::left ? !(probe >= values) : !(probe > values);
    return side == Side::left ? probe < values : probe <= values;
  };
  Tensor low = zeros(values.is_scalar() ? Shape() : values.tensor().shape(),
                     {index_dtype(sorted), sorted.device()});
  if (sorted.size() == 0) return low;
  for (std::int64_t count = sorted.size(); count > 1; count -= count / 2) {
    const Tensor middle = low + count / 2;
    low = where(is_passed(middle), middle, low);
  }
  return low + is_passed(low);
}

/// The vector that has `values[i]` at `order[i]`, where `order` is a permutation.
Tensor unsorted(Tensor values, Tensor order) {
  const Shape shape = values.shape();
  Tensor result = primitive::unwritten(values.device(), values.dtype(), shape);
  AxisSet first;
  first.insert(0);
  primitive::scatter(result, row_major(shape), first, std::move(order), std::move(values),
                     primitive::ScatterMode::distinct);
  return result;
}

struct Wanted {
  bool indices = false;
  bool inverse_indices = false;
  bool counts = false;
};

Unique find_unique(Tensor x, Wanted wanted) {
  const Shape shape = x.shape();
  const std::int64_t size = x.size();
  const Options on_device(index_dtype(x), x.device());
  const bool needs_order = wanted.indices || wanted.inverse_indices;
  const auto [sorted, order] = needs_order ? top_k(flat(std::move(x)), size, 0, Order::ascending)
                                           : TopK{sort(flat(std::move(x))), {}};
  const Tensor is_new = pad(sorted[Slice(1, {})] != sorted[Slice(0, -1)], {{size > 0 ? 1 : 0, 0}},
                            PadMode::constant, true);
  const Tensor starts = nonzero_positions(is_new);

  Unique result{.values = sorted[starts]};
  if (wanted.indices) result.indices = order[starts];
  if (wanted.inverse_indices) {
    result.inverse_indices = reshape(unsorted(cumulative_sum(is_new) - 1, order), shape);
  }
  if (wanted.counts) result.counts = diff(starts, 0, 1, {}, full({1}, size, on_device));
  return result;
}

}  // namespace

Tensor nonzero_positions(Tensor x) {
  const Tensor mask = astype(std::move(x), bool_);
  return primitive::set_positions(mask, count_nonzero(mask).item<std::int64_t>());
}

std::vector<Tensor> nonzero(Tensor x) {
  const Shape shape = x.shape();
  if (shape.empty()) fail<ShapeError>("nonzero: a 0-d tensor has no coordinates");
  std::vector<Tensor> coordinates(shape.size());
  Tensor rest = nonzero_positions(std::move(x));
  for (int axis = shape.size() - 1; axis > 0; --axis) {
    const Tensor quotient =
        primitive::map("nonzero", kernel::Op::divide, rest, full_like(rest, shape[axis]));
    coordinates[axis] = std::exchange(rest, quotient) - quotient * shape[axis];
  }
  coordinates[0] = std::move(rest);
  return coordinates;
}

Tensor searchsorted(Tensor sorted, Operand values, Side side, std::optional<Tensor> sorter) {
  if (sorted.ndim() != 1)
    fail<ShapeError>("searchsorted: shape {} is not of one axis", sorted.shape());
  if (sorter && sorter->shape() != sorted.shape()) {
    fail<ShapeError>("searchsorted: a sorter of shape {} does not fit {}", sorter->shape(),
                     sorted.shape());
  }
  if (sorter) sorted = take(std::move(sorted), std::move(*sorter));
  return bisect("searchsorted", std::move(sorted), std::move(values), side);
}

Tensor isin(Operand elements, Operand candidates) {
  if (candidates.is_scalar()) return equal(std::move(elements), std::move(candidates));
  if (elements.is_scalar()) return any(equal(std::move(elements), std::move(candidates)));
  const Tensor x = std::move(elements).tensor();
  const Tensor pool = sort(flat(std::move(candidates).tensor()));
  const Tensor at = bisect("isin", pool, x, Side::left);
  if (pool.size() == 0) return zeros_like(x, bool_);
  return x == primitive::gather(pool, minimum(at, pool.size() - 1));
}

Tensor unique_values(Tensor x) { return find_unique(std::move(x), {}).values; }
Unique unique_counts(Tensor x) { return find_unique(std::move(x), {.counts = true}); }
Unique unique_inverse(Tensor x) { return find_unique(std::move(x), {.inverse_indices = true}); }
Unique unique_all(Tensor x) { return find_unique(std::move(x), {true, true, true}); }

}  // namespace plait
