// The same Contraction with its axes in another order.
#pragma once

#include <array>

#include "kernel/contraction.h"

namespace plait::kernel {

/// One of a Contraction's three tensors.
struct Role {
  Origin Contraction::* origin;
  Strides AxisGroup::* strides;
  AxisGroup Contraction::* rows;
  AxisGroup Contraction::* columns;

  std::int64_t size(const Contraction& product) const {
    return product.batch.size() * (product.*rows).size() * (product.*columns).size();
  }
  /// The group in which its elements lie closest together.
  AxisGroup Contraction::* fastest_group(const Contraction& product) const;
  /// Whether each batch entry is a matrix as BLAS has them.
  bool is_plain(const Contraction& product) const;
};

inline constexpr std::array<Role, 3> kRoles{
    {{&Contraction::a, &AxisGroup::a, &Contraction::m, &Contraction::k},
     {&Contraction::b, &AxisGroup::b, &Contraction::k, &Contraction::n},
     {&Contraction::c, &AxisGroup::c, &Contraction::m, &Contraction::n}}};

/// For a kernel that takes tiles of consecutive m, n and k through any strides. The result's
/// closest elements are along n, and a tile has runs of neighbours in each operand.
Contraction arranged_for_tiles(Contraction product);

/// Which of `a`, `b` and `c`.
using RoleSet = std::array<bool, 3>;

/// The order of axes in which the fewest elements are in operands that are not plain.
Contraction arranged_for_blas(Contraction product);

/// With all but the last axis of m and of n in the batch.
Contraction with_outer_axes_batched(Contraction product);

}  // namespace plait::kernel
