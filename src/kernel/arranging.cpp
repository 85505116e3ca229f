#include "kernel/arranging.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "base/arithmetic.h"

namespace plait::kernel {
namespace {

/// Elements of one operand that stay together where another's are brought in between: a cache line
/// of floats, and a whole vector on any processor.
constexpr std::int64_t kRun = 16;

/// An operand this many times smaller than another is read from the cache, in whatever order.
constexpr std::int64_t kNegligible = 4;

std::int64_t step_of(const AxisGroup& group, int axis, Strides AxisGroup::* strides) {
  const std::int64_t step = std::abs((group.*strides)[axis]);
  return step == 0 ? kMaxElements : step;
}

int fastest_of(const AxisGroup& group, Strides AxisGroup::* strides) {
  int fastest = -1;
  for (int axis = 0; axis < group.rank(); ++axis) {
    if (fastest < 0 || step_of(group, axis, strides) < step_of(group, fastest, strides))
      fastest = axis;
  }
  return fastest;
}

/// In the order of the `first` tensor, but with the closest elements of the `second` just outside a
/// run of the first's.
AxisGroup interleaved(const AxisGroup& given, Strides AxisGroup::* first,
                      Strides AxisGroup::* second) {
  AxisGroup group = given.sorted_by(first);
  const int moved = fastest_of(group, second);
  int split = group.rank() - 1;
  std::int64_t run = 1;
  for (; split > moved && run * group.extents[split] < kRun; --split) run *= group.extents[split];
  if (split <= moved) return group;

  std::int64_t inner = ceil_div(kRun, run);
  while (group.extents[split] % inner != 0)
    inner =
        std::min(inner + (run == 1 && group.extents[split] % 8 == 0 ? 8 : 1), group.extents[split]);
  // What is outside follows the second, whose runs so grow on.
  AxisGroup outer;
  for (int axis = 0; axis < split; ++axis) outer.append(group, axis);
  outer.append(group, split, group.extents[split] / inner, inner);
  AxisGroup result = outer.sorted_by(second);
  result.append(group, split, inner, 1);
  for (int axis = split + 1; axis < group.rank(); ++axis) result.append(group, axis);
  return result;
}

/// Orders a group that two tensors have, for `first` above all.
void arrange(Contraction& product, AxisGroup Contraction::* member, const Role& first,
             const Role& second) {
  AxisGroup& group = product.*member;
  if (group.rank() < 2) return;
  const bool first_cares = first.fastest_group(product) == member;
  const bool second_cares = second.fastest_group(product) == member;
  const bool second_is_small = second.size(product) * kNegligible < first.size(product);
  if (second_cares && first.size(product) * kNegligible < second.size(product)) {
    group = group.sorted_by(second.strides);
  } else if (first_cares && second_cares && !second_is_small) {
    group = interleaved(group, first.strides, second.strides);
  } else if (first_cares) {
    group = group.sorted_by(first.strides);
  } else {
    const bool second_leads =
        (second_cares && !second_is_small) || second.size(product) > first.size(product);
    group = group.sorted_by(second_leads ? second.strides : first.strides);
  }
}

bool is_matrix(const AxisGroup& rows, const AxisGroup& columns, Strides AxisGroup::* strides) {
  const Layout down = collapsed({rows.extents, rows.*strides});
  const Layout across = collapsed({columns.extents, columns.*strides});
  const auto is_inner = [](const Layout& fast, const Layout& slow) {
    return (fast.rank() == 0 || fast.strides[0] == 1) &&
           (slow.rank() == 0 || slow.strides[0] >= element_count(fast.shape));
  };
  return down.rank() <= 1 && across.rank() <= 1 &&
         (is_inner(down, across) || is_inner(across, down));
}

}  // namespace

AxisGroup Contraction::* Role::fastest_group(const Contraction& product) const {
  return std::ranges::min(
      {columns, rows, &Contraction::batch}, {}, [&](AxisGroup Contraction::* member) {
        const int axis = fastest_of(product.*member, strides);
        return axis < 0 ? kMaxElements + 1 : step_of(product.*member, axis, strides);
      });
}

bool Role::is_plain(const Contraction& product) const {
  return is_matrix(product.*rows, product.*columns, strides);
}

Contraction arranged_for_tiles(Contraction product) {
  const auto& [a, b, c] = kRoles;
  // The order of k decides the sums' bits, so the result's layout has no say in it.
  const bool a_is_larger = a.size(product) >= b.size(product);
  arrange(product, &Contraction::k, a_is_larger ? a : b, a_is_larger ? b : a);
  if (c.fastest_group(product) == &Contraction::m) product = transposed(std::move(product));
  arrange(product, &Contraction::n, c, b);
  arrange(product, &Contraction::m, c, a);
  return product;
}

Contraction arranged_for_blas(Contraction product) {
  const std::array m{product.m.sorted_by(&AxisGroup::c), product.m.sorted_by(&AxisGroup::a)};
  const std::array n{product.n.sorted_by(&AxisGroup::c), product.n.sorted_by(&AxisGroup::b)};
  const std::array k{product.k.sorted_by(&AxisGroup::a), product.k.sorted_by(&AxisGroup::b)};
  const auto copied = [&](int role, const AxisGroup& rows, const AxisGroup& columns) {
    return is_matrix(rows, columns, kRoles[role].strides) ? 0 : kRoles[role].size(product);
  };
  const int best = std::ranges::min(std::views::iota(0, 8), {}, [&](int i) {
    return copied(0, m[i % 2], k[i / 4]) + copied(1, k[i / 4], n[i / 2 % 2]) +
           copied(2, m[i % 2], n[i / 2 % 2]);
  });
  product.m = m[best % 2];
  product.n = n[best / 2 % 2];
  product.k = k[best / 4];
  return product;
}

Contraction with_outer_axes_batched(Contraction product) {
  for (AxisGroup* group : {&product.m, &product.n}) {
    if (group->rank() < 2) continue;
    AxisGroup last;
    for (int axis = 0; axis < group->rank(); ++axis)
      (axis + 1 < group->rank() ? product.batch : last).append(*group, axis);
    *group = std::move(last);
  }
  return product;
}

}  // namespace plait::kernel
