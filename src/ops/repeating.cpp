// Tensors that repeat or rotate the elements of another.
#include "base/fail.h"
#include "base/shapes.h"
#include "plait/creation.h"
#include "plait/cumulative.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "plait/sorting.h"
#include "tensor/promotion.h"

namespace plait {
namespace {

/// Repeats an axis as a whole, or each of its elements in turn.
Tensor repeated(std::string_view name, Tensor x, int axis, std::int64_t count, bool as_whole) {
  if (count < 0) fail<ValueError>("{}: a count of {} is negative", name, count);
  if (count == 1) return x;
  Shape shape = x.shape();
  Shape grouped{element_count(sub_shape(shape, 0, as_whole ? axis : axis + 1)), 1,
                element_count(sub_shape(shape, as_whole ? axis : axis + 1, shape.size()))};
  x = reshape(std::move(x), grouped);
  grouped[1] = count;
  check_shape(name, {x.size(), count});
  check_shape(name, {shape[axis], count});
  shape[axis] *= count;
  return reshape(broadcast_to(std::move(x), grouped), shape);
}

Tensor rolled(Tensor x, std::int64_t shift, int axis) {
  const std::int64_t extent = x.shape(axis);
  if (extent == 0 || shift % extent == 0) return x;
  std::vector<Tensor> parts = split(x, {-(shift % extent)}, axis);
  std::swap(parts[0], parts[1]);
  return concat(std::move(parts), axis);
}

}  // namespace

Tensor repeat(Tensor x, Operand repeats, std::optional<int> axis) {
  if (!axis) x = reshape(std::move(x), {-1});
  const int along = resolve_axis("repeat", axis.value_or(0), x.ndim());
  const Tensor given =
      repeats.is_scalar() ? full({}, repeats.scalar(), "cpu") : std::move(repeats).tensor();
  if (!is_integer(given.dtype()))
    fail<DTypeError>("repeat: counts are integers, not {}", given.dtype());
  if (!broadcasts_to(given.shape(), {x.shape(along)})) {
    fail<ShapeError>("repeat: counts of shape {} do not fit {} elements", given.shape(),
                     x.shape(along));
  }
  if (given.size() == 1)
    return repeated("repeat", std::move(x), along, given.item<std::int64_t>(), false);
  if (given.size() == 0) return x;

  const Tensor counts = astype(given, index_dtype(given));
  const Tensor ends = cumulative_sum(counts);
  const auto facts = stack({min(counts), min(ends), ends[-1]}).to_vector<std::int64_t>();
  if (facts[0] < 0) fail<ValueError>("repeat: a count of {} is negative", facts[0]);
  if (facts[1] < 0) fail<ShapeError>("repeat: the counts add up to more than any tensor holds");
  return take(std::move(x), searchsorted(ends, arange(facts[2], ends.device()), Side::right),
              along);
}

Tensor tile(Tensor x, const Shape& repetitions) {
  const int rank = std::max(x.ndim(), repetitions.size());
  const Shape shape = joined(Shape::filled(rank - x.ndim(), 1), x.shape());
  x = reshape(std::move(x), shape);
  for (int i = repetitions.size() - 1; i >= 0; --i) {
    x = repeated("tile", std::move(x), rank - repetitions.size() + i, repetitions[i], true);
  }
  return x;
}

Tensor roll(Tensor x, const Shape& shifts, const Axes& axes) {
  const Shape shape = x.shape();
  if (axes.is_all()) return reshape(roll(reshape(std::move(x), {-1}), shifts, 0), shape);
  const Shape& list = axes.list();
  if (!can_broadcast({shifts.size()}, {list.size()})) {
    fail<ShapeError>("roll: shifts {} do not match axes {}", shifts, list);
  }
  const std::int64_t count = broadcast("roll", {shifts.size()}, {list.size()})[0];
  for (int i = 0; i < count; ++i) {
    x = rolled(std::move(x), shifts[i % shifts.size()],
               resolve_axis("roll", list[i % list.size()], shape.size()));
  }
  return x;
}

}  // namespace plait
