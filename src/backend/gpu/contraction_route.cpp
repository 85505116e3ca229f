// Times are counted in bytes of memory traffic. The rates are about an H100's.
#include "backend/gpu/contraction_route.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::gpu {
namespace {

using kernel::Contraction;
using kernel::kRoles;

/// A copy reads and writes each byte, a little below full speed, and is a launch.
constexpr double kCopyCost = 2.4;
constexpr double kLaunchCost = 1e7;

/// How much longer a tile takes to read or write a tensor whose neighbours it cannot take together.
constexpr double kScatteredCost = 6;

/// Multiplications in the time of a byte.
double library_rate(DType dtype) { return is_half(dtype) ? 120 : is_complex(dtype) ? 2.2 : 9; }
double tiled_rate(DType dtype) {
  return (real_type(dtype) == float64 ? 1.7 : 6.3) / (is_complex(dtype) ? 5 : 1);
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
double padding_of(const kernel::AxisGroup& group) {
  const auto tile = static_cast<std::int64_t>(
      std::bit_ceil<std::uint64_t>(std::clamp<std::int64_t>(group.size(), 16, 128)));
  return static_cast<double>(round_up(group.size(), tile)) / static_cast<double>(group.size());
}

/// The two overlap, though not fully.
double combined(double arithmetic, double memory) {
  return std::max(arithmetic, memory) + 0.3 * std::min(arithmetic, memory);
}

}  // namespace

kernel::RoleSet worth_copying(const Contraction& product, bool has_library) {
  const Contraction tiled = kernel::arranged_for_tiles(product);
  const double work =
      static_cast<double>(kRoles[2].size(product)) * static_cast<double>(product.k.size());
  kernel::RoleSet copied{};
  double direct = 0;
  double plain = 0;
  double copies = 0;
  for (std::size_t i = 0; i < kRoles.size(); ++i) {
    // Each tile reads its share of the operands anew, though mostly from the cache.
    const double own = static_cast<double>(kRoles[i].size(tiled)) * itemsize(product.dtype);
    const double reads = i < 2 ? std::max(own, work / 256 * itemsize(product.dtype)) : own;
    direct += has_runs(kRoles[i], tiled)                              ? own
              : kRoles[i].fastest_group(tiled) == &Contraction::batch ? reads * kScatteredCost
                                                                      : reads * 2;

    const double bytes = static_cast<double>(kRoles[i].size(product)) * itemsize(product.dtype);
    copied[i] = !kRoles[i].is_plain(product);
    plain += bytes;
    copies += copied[i] ? bytes * kCopyCost + kLaunchCost : 0;
  }
  const double in_tiles =
      work * padding_of(product.m) * padding_of(product.n) / tiled_rate(product.dtype);
  const double when_plain = has_library ? work / library_rate(product.dtype) : in_tiles;
  const bool pays = copies + combined(when_plain, plain) < combined(in_tiles, direct);
  return pays ? copied : kernel::RoleSet{};
}

}  // namespace plait::gpu
