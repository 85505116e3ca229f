// Times are counted in bytes of memory traffic. The rates are about an H100's.
#include "backend/gpu/contraction_route.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "backend/gpu/contraction_schedule.h"
#include "backend/gpu/few_rows_schedule.h"
#include "backend/gpu/gemv_schedule.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "kernel/summary.h"
#include "kernel/unfusing.h"

namespace plait::gpu {
namespace {

using kernel::Contraction;
using kernel::kRoles;

/// A copy reads and writes each byte, a little below full speed, and is a launch.
constexpr double kCopyCost = 2.4;
constexpr double kLaunchCost = 1e7;

/// How much longer a tile takes to read or write a tensor whose neighbours it cannot take together.
constexpr double kScatteredCost = 6;

/// Operations of a formula in the time of a byte.
constexpr double kScalarRate = 8;

/// With fewer multiplications a matrix times a vector takes less time than a library's call does.
constexpr std::int64_t kLeastLibraryGemv = 8'000'000;

/// A vector's formula of more additions is computed once, and not again for each part of the
/// matrix.
constexpr int kMaxRepeatedCost = 8;

/// With fewer for each thread of the device, a product has too few tiles to fill it, and runs
/// sooner as a Program.
constexpr std::int64_t kLeastTiledShare = 8;

/// The longest side of a tile. An operand is fetched, and its prologue computed, once for each.
constexpr std::int64_t kLargestTile = 128;

/// Multiplications in the time of a byte.
double library_rate(const Contraction& product) {
  return is_half(product.dtype)      ? 120
         : product.allows_tf32       ? 55
         : is_complex(product.dtype) ? 2.2
                                     : 9;
}
double tiled_rate(const Contraction& product, const Limits& limits) {
  if (unit_for(product, limits).m == 0)
    return (real_type(product.dtype) == float64 ? 1.7 : 6.3) / (is_complex(product.dtype) ? 5 : 1);
  return library_rate(product) * (limits.units.has_warpgroups && is_half(product.dtype) ? 0.95
                                  : product.allows_tf32                                 ? 0.37
                                                                                        : 0.5);
}

/// Whether an operand has its elements many times over, as a convolution's windows do. A copy of it
/// would be as many times as large.
bool slides(const Contraction& product, int tensor) {
  const kernel::Role& role = kRoles[tensor];
  const kernel::AxisGroup& rows = product.*role.rows;
  const kernel::AxisGroup& columns = product.*role.columns;
  return !product.fused[tensor].bounds.empty() ||
         may_repeat(without_broadcast({joined(rows.extents, columns.extents),
                                       joined(rows.*role.strides, columns.*role.strides)}));
}

/// Whether the last axis of one of its groups has a run of a few neighbours.
bool has_runs(const kernel::Role& role, const Contraction& tiled) {
  return std::ranges::any_of(std::array{role.rows, role.columns}, [&](auto member) {
    const kernel::AxisGroup& group = tiled.*member;
    return group.rank() > 0 && std::abs((group.*role.strides).back()) == 1 &&
           group.extents.back() >= 4;
  });
}

/// How much more than a group's own work is done on whole tiles of it.
double padding_of(const kernel::AxisGroup& group, std::int64_t least_tile) {
  const auto tile = static_cast<std::int64_t>(
      std::bit_ceil<std::uint64_t>(std::clamp<std::int64_t>(group.size(), least_tile, 64)));
  return static_cast<double>(round_up(group.size(), tile)) / static_cast<double>(group.size());
}

/// The two overlap, though not fully.
double combined(double arithmetic, double memory) {
  return std::max(arithmetic, memory) + 0.3 * std::min(arithmetic, memory);
}

/// The times of the ways to run a product that is large enough for tiles.
class Estimates {
 public:
  Estimates(const Contraction& product, const Limits& limits) {
    const double work =
        static_cast<double>(kRoles[2].size(product)) * static_cast<double>(product.k.size());
    in_library_ =
        work * padding_of(product.m, 64) * padding_of(product.n, 64) / library_rate(product);
    in_tiles_ =
        work * padding_of(product.m, 16) * padding_of(product.n, 16) / tiled_rate(product, limits);
    const Contraction tiled = kernel::arranged_for_tiles(product);
    // Tiles may have the roles of `a` and `b` exchanged.
    const bool is_exchanged = kRoles[2].fastest_group(product) == &Contraction::m;
    for (int i = 0; i < 3; ++i) {
      Costs& costs = tensors_[i];
      const auto elements = static_cast<double>(kRoles[i].size(product));
      const double formula = elements * kernel::cost_of(product.fused[i].formula) / kScalarRate;
      costs.own = elements * itemsize(product.dtype);
      costs.moved = static_cast<double>(kernel::bytes_moved(product, i));
      costs.staging = std::max((costs.own + costs.moved) * kCopyCost / 2, formula) + kLaunchCost;
      const std::int64_t others = i == 0 ? product.n.size() : i == 1 ? product.m.size() : 1;
      costs.fused_formula = formula * static_cast<double>(ceil_div(others, kLargestTile));
      // Each tile reads its share of the operands anew, though mostly from the cache.
      const double reads =
          i < 2 ? std::max(costs.moved, work / 256 * itemsize(product.dtype)) : costs.moved;
      const kernel::Role& role = kRoles[i < 2 && is_exchanged ? 1 - i : i];
      costs.in_tiles = role.fastest_group(tiled) == &Contraction::batch ? reads * kScatteredCost
                       : has_runs(role, tiled)                          ? costs.moved
                                                                        : reads * 2;
    }
  }

  double of(const Route& route) const {
    const bool is_library = route.kernel == Route::Kernel::library;
    double apart = 0;
    double memory = 0;
    double arithmetic = is_library ? in_library_ : in_tiles_;
    for (int i = 0; i < 3; ++i) {
      const Costs& costs = tensors_[i];
      apart += route.staged[i] ? costs.staging : 0;
      arithmetic += route.staged[i] ? 0 : costs.fused_formula;
      memory += route.staged[i] ? costs.own : is_library ? costs.moved : costs.in_tiles;
    }
    return apart + combined(arithmetic, memory);
  }

 private:
  /// Of one of the three tensors.
  struct Costs {
    double own;    // Its bytes,
    double moved;  // and those of its formula's operands.
    double in_tiles;
    double staging;
    double fused_formula;
  };

  std::array<Costs, 3> tensors_{};
  double in_library_;
  double in_tiles_;
};

bool has_single_axes(const Contraction& product) {
  return std::max({product.batch.rank(), product.m.rank(), product.n.rank(), product.k.rank()}) <=
         1;
}

bool is_costly(const kernel::Fused& vector) {
  return kernel::cost_of(vector.formula) > kMaxRepeatedCost;
}

/// For weights that lie along k.
std::optional<Route> for_few_rows(Contraction& product, const Limits& limits) {
  using enum Route::Kernel;
  const kernel::RoleSet fused = kernel::fused_roles(product);
  const std::optional<int> weights = weights_for_few_rows(product, limits);
  const bool is_one_row = std::min(product.m.size(), product.n.size()) == 1;
  // Tensor cores gain nothing on one row, unless the weights must be unpacked.
  const bool has_unit = weights && (!is_one_row || fused[*weights]);
  if (auto own = arranged_for_gemv(product); own && (own->allows_int8 || !has_unit)) {
    product = std::move(*own);
    return Route{gemv, {is_costly(product.fused[0])}};
  }
  if (!weights) return std::nullopt;
  Route route{has_unit ? tiled : program};
  // Each of the weights' tiles would compute the rows' formula anew.
  route.staged[1 - *weights] = fused[1 - *weights];
  return route;
}

Route for_matrix_times_vector(const Contraction& product, const Limits& limits, bool has_windows,
                              bool has_library) {
  using enum Route::Kernel;
  const std::int64_t results = kRoles[2].size(product);
  // Its threads lie along the batch, and so should what they store.
  const bool is_turned = product.batch.rank() > 0 && results >= limits.resident_threads &&
                         kRoles[2].fastest_group(product) != &Contraction::batch;
  if (has_windows) return {direct, {false, false, is_turned}};
  if (results < kLeastLibraryGemv / product.k.size()) return {program};
  const bool has_many_results = results >= kLargestTile * product.batch.size();
  const int vector = product.m.size() > product.n.size() ? 1 : 0;
  kernel::RoleSet staged{};
  staged[vector] = has_many_results && is_costly(product.fused[vector]);
  // A Program would unpack the weights again for each row.
  const bool has_rows = std::min(product.m.size(), product.n.size()) > 1 && has_many_results;
  if (product.fused[0].has_formula() || product.fused[1].has_formula())
    return {has_rows && unit_for(product, limits).m > 0 ? tiled : program, staged};
  return has_library ? Route{library, kernel::fused_roles(product)} : Route{program};
}

}  // namespace

Route choose_route(Contraction& product, const Limits& limits, bool has_library) {
  using enum Route::Kernel;
  const std::int64_t results = kRoles[2].size(product);
  const std::array is_sliding{slides(product, 0), slides(product, 1), false};
  const bool has_windows = is_sliding[0] || is_sliding[1];
  const kernel::RoleSet fused = kernel::fused_roles(product);
  if (const auto route = has_windows ? std::nullopt : for_few_rows(product, limits)) return *route;
  if (is_matrix_times_vector(product))
    return for_matrix_times_vector(product, limits, has_windows, has_library);
  // Each other form of product would need a kernel of its own compiled.
  if (!limits.is_software && has_single_axes(product) && !is_complex(product.dtype) &&
      results < kLeastTiledShare * limits.resident_threads / product.k.size()) {
    return {program};
  }
  if (has_library && !has_windows && !product.is_fused() && has_single_axes(product) &&
      std::ranges::all_of(kRoles,
                          [&](const kernel::Role& role) { return role.is_plain(product); })) {
    return {library};
  }

  if (!has_windows) product = kernel::arranged_for_blas(std::move(product));
  const Estimates estimates(product, limits);
  Route best{tiled};
  const auto consider = [&](const Route& route) {
    if (estimates.of(route) < estimates.of(best)) best = route;
  };
  kernel::RoleSet for_library = fused;
  bool may_be_plain = !has_windows;
  for (int i = 0; i < 3; ++i) {
    const bool is_plain = kRoles[i].is_plain(product);
    for_library[i] = fused[i] || !is_plain;
    may_be_plain &= product.may_copy || fused[i] || is_plain;
    const bool may_gain = product.fused[i].has_formula() || (product.may_copy && !is_plain);
    if (is_sliding[i] || !may_gain) continue;
    Route route = best;
    route.staged[i] = true;
    consider(route);
  }
  if (has_library && may_be_plain) consider({library, for_library});
  return best;
}

}  // namespace plait::gpu
