// The derivatives of reads and writes through index tensors.
#include <utility>

#include "autograd/derivatives.h"
#include "base/dtypes.h"
#include "ops/binning.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "tensor/primitives.h"

namespace plait::autograd {
namespace {

Shape extents_of(const Shape& all, const Shape& axes) {
  Shape extents;
  for (const int axis : axes) extents.push_back(all[axis]);
  return extents;
}

}  // namespace

Tensor unpermuted(Tensor x, const Shape& order) {
  Shape inverse = order;
  for (int i = 0; i < order.size(); ++i) inverse[static_cast<int>(order[i])] = i;
  return permute_dims(std::move(x), inverse);
}

Shape rows_shape(std::int64_t count, const Layout& place, AxisSet indexed) {
  Shape shape{count};
  for (int axis = 0; axis < place.rank(); ++axis) {
    if (!indexed.contains(axis)) shape.push_back(place.shape[axis]);
  }
  return shape;
}

Tensor as_rows(Tensor x, const Layout& place, AxisSet indexed) {
  Shape picked;
  Shape rest;
  for (int axis = 0; axis < place.rank(); ++axis)
    (indexed.contains(axis) ? picked : rest).push_back(axis);
  Tensor ordered = primitive::view_at(std::move(x), permuted(place, joined(picked, rest)));
  return reshape(std::move(ordered), {element_count(extents_of(place.shape, picked)), -1});
}

Tensor gather_derivative(const tape::Visit& visit) {
  Tensor g = astype(visit.gradient(), compute_type(visit.gradient().dtype()));
  const Shape& own = visit.input_shape(0);
  const auto with_rank = [](const Shape& shape, int rank) {
    return joined(Shape::filled(rank - shape.size(), 1), shape);
  };
  Tensor picks = reshape(visit.saved[0], with_rank(visit.saved[0].shape(), g.ndim()));
  // Examples that picked from one source add to one gradient.
  for (const mapping::Level level : visit.summed_levels(0)) {
    g = primitive::unmapped(std::move(g), level);
    picks = primitive::unmapped(std::move(picks), level);
  }
  if (g.size() == 0) return zeros(own, {g.dtype(), g.device()});
  const Shape source = with_rank(own, g.ndim() + 1);

  // The result's axes along which the source and the indices vary, the indices alone, or neither.
  Shape shared;
  Shape picked;
  Shape rest;
  for (int axis = 0; axis < g.ndim(); ++axis)
    (picks.shape(axis) == 1 ? rest : source[axis] == 1 ? picked : shared).push_back(axis);
  if (picked.empty()) {
    const Tensor positions = primitive::iota(g.device(), {source.back()});
    return reshape(where(positions == expand_dims(picks, -1), expand_dims(g, -1), 0), own);
  }

  const std::int64_t groups = element_count(extents_of(source, shared));
  const Shape order = joined(joined(shared, picked), rest);
  Tensor keys = reshape(permute_dims(picks, order), {groups, -1}) +
                primitive::iota(g.device(), {groups, 1}) * source.back();
  Tensor sums = summed_by_key(reshape(permute_dims(g, order), {picks.size(), -1}),
                              reshape(std::move(keys), {-1}), groups * source.back());
  const Shape axes = joined(joined(joined(shared, picked), {g.ndim()}), rest);
  return reshape(unpermuted(reshape(std::move(sums), extents_of(source, axes)), axes), own);
}

Tensors scatter_derivative(const tape::Scatter& scatter, tape::Visit& visit) {
  Tensor g = std::move(visit.gradients[0]);
  const Tensor& picks = visit.saved[0];
  const Shape shape = rows_shape(picks.size(), scatter.place, scatter.indexed);
  const Tensor none = zeros(shape, {g.dtype(), g.device()});
  if (none.size() == 0) return {g, none};

  Tensors gradients(2);
  if (visit.wanted[1]) {
    Tensor matrix = as_rows(g, scatter.place, scatter.indexed);
    const std::int64_t places = matrix.shape(0);
    Tensor rows = rows_at(std::move(matrix), picks);
    if (!scatter.adds) {
      // Of the values that were written to one place, only the last is still there.
      const Tensor turn = primitive::iota(g.device(), {picks.size(), 1});
      Tensor winners = zeros({places, 1}, {turn.dtype(), g.device()});
      set_rows(winners, picks, turn);
      rows = where(rows_at(winners, picks) == turn, std::move(rows), 0);
    }
    gradients[1] = reshape(std::move(rows), shape);
  }
  if (visit.wanted[0]) {
    if (!scatter.adds) primitive::scatter(g, scatter.place, scatter.indexed, picks, none);
    gradients[0] = std::move(g);
  }
  return gradients;
}

}  // namespace plait::autograd
