#include "backend/cpu/attention/geometry.h"

#include <algorithm>

namespace plait::cpu::attention {
namespace {

using kernel::Attention;

/// Up to here, adding up the lanes of each dot product costs less than leaving lanes idle.
constexpr std::int64_t kMaxFewQueries = 8;

DType dtype_for(const Attention& attention) {
  const auto is_wide = [&](kernel::Value value) {
    return attention.formula.code[value].dtype == float64;
  };
  const bool has_wide_dot = std::ranges::any_of(attention.dots, [&](const Attention::Dot& dot) {
    return attention.operand(dot.key).dtype == float64;
  });
  return has_wide_dot || attention.dtype() == float64 ||
                 std::ranges::any_of(attention.sums(), is_wide, &Attention::Sum::score) ||
                 (attention.factor && is_wide(*attention.factor))
             ? float64
             : float32;
}

int query_axis_of(const Attention& attention) {
  int best = attention.query_axis();
  if (attention.queries() > 1) return best;
  for (int axis = 0; axis < attention.query_axis(); ++axis) {
    const auto varies = [&](const Attention::Vectors& vectors) {
      return attention.operand(vectors).strides[axis] != 0;
    };
    const bool shares_keys = !varies(attention.values) &&
                             std::ranges::none_of(attention.dots, varies, &Attention::Dot::key);
    if (shares_keys && (!attention.has_statistics() || varies(attention.statistics)) &&
        attention.formula.extents[axis] > attention.formula.extents[best]) {
      best = axis;
    }
  }
  return best;
}

/// Calls `visit(axis, index)` for the axes from `first` to before `end`, except `skipped`.
template <class Visit>
void unravel(const Shape& extents, int first, int end, int skipped, std::int64_t flat,
             const Visit& visit) {
  for (int axis = end - 1; axis >= first && flat > 0; --axis) {
    if (axis == skipped) continue;
    visit(axis, flat % extents[axis]);
    flat /= extents[axis];
  }
}

}  // namespace

Geometry::Geometry(const Attention& attention)
    : kernel(attention),
      sums(attention.sums()),
      dtype(dtype_for(attention)),
      loops(find_attention_loops(dtype)),
      query_axis(query_axis_of(attention)),
      queries(attention.formula.extents[query_axis]),
      batch(attention.formula.rows() / queries),
      keys(attention.keys()),
      segments(attention.formula.row_length() / keys),
      has_few_queries(queries <= std::min(kMaxFewQueries, loops.columns / 4)),
      tile_queries(has_few_queries ? queries : loops.columns),
      tile_keys(has_few_queries ? loops.columns : kMaxKeys) {}

void Geometry::find_origins(std::int64_t entry, std::int64_t segment,
                            std::span<std::int64_t> found) const {
  const kernel::Program& formula = kernel.formula;
  std::ranges::transform(formula.operands, found.begin(), &kernel::Operand::offset);
  const auto move = [&](int axis, std::int64_t index) {
    for (std::size_t i = 0; i < found.size(); ++i)
      found[i] += index * formula.operands[i].strides[axis];
  };
  unravel(formula.extents, 0, formula.outer_rank, query_axis, entry, move);
  unravel(formula.extents, formula.outer_rank, formula.rank() - 1, query_axis, segment, move);
}

bool Geometry::repeats(int index, std::int64_t entry) const {
  bool found = false;
  unravel(kernel.formula.extents, 0, kernel.formula.outer_rank, query_axis, entry,
          [&](int axis, std::int64_t i) { found |= i > 0 && operand(index).strides[axis] == 0; });
  return found;
}

}  // namespace plait::cpu::attention
