#include "kernel/contraction.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace plait::kernel {
namespace {

/// Calls `visit` with each list of strides of one group, and that of a like group.
template <class Visit>
void for_each_strides(AxisGroup& group, const AxisGroup& other, const Visit& visit) {
  visit(group.a, other.a);
  visit(group.b, other.b);
  visit(group.c, other.c);
  for (std::size_t tensor = 0; tensor < other.others.size(); ++tensor) {
    group.others[tensor].resize(other.others[tensor].size());
    for (std::size_t i = 0; i < other.others[tensor].size(); ++i)
      visit(group.others[tensor][i], other.others[tensor][i]);
  }
}

}  // namespace

const Strides& AxisGroup::strides(int tensor, int number) const {
  if (number > 0 && rank() > 0) return others[tensor][number - 1];
  return tensor == 0 ? a : tensor == 1 ? b : c;
}

void AxisGroup::append(const AxisGroup& other, int axis, std::int64_t extent, std::int64_t step) {
  if (extent == 1) return;
  bool merges = rank() > 0;
  for_each_strides(*this, other, [&](const Strides& own, const Strides& given) {
    merges = merges && own.back() == given[axis] * step * extent;
  });
  if (merges) {
    extents.back() *= extent;
  } else {
    extents.push_back(extent);
  }
  for_each_strides(*this, other, [&](Strides& own, const Strides& given) {
    if (!merges) own.push_back(0);
    own.back() = given[axis] * step;
  });
}

AxisGroup AxisGroup::sorted_by(Strides AxisGroup::* strides) const {
  Shape order;
  for (int axis = 0; axis < rank(); ++axis) order.push_back(axis);
  std::ranges::sort(order, {}, [&](std::int64_t axis) {
    const std::int64_t step = std::abs((this->*strides)[static_cast<int>(axis)]);
    return std::tuple(step != 0, -step, axis);
  });
  AxisGroup sorted;
  for (const int axis : order) sorted.append(*this, axis);
  return sorted;
}

Contraction transposed(Contraction contraction) {
  std::swap(contraction.a, contraction.b);
  std::swap(contraction.m, contraction.n);
  std::swap(contraction.fused[0], contraction.fused[1]);
  for (AxisGroup* group : {&contraction.batch, &contraction.m, &contraction.n, &contraction.k}) {
    std::swap(group->a, group->b);
    std::swap(group->others[0], group->others[1]);
  }
  return contraction;
}

}  // namespace plait::kernel
