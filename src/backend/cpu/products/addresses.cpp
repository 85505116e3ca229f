#include "backend/cpu/products/addresses.h"

#include <algorithm>
#include <span>

#include "backend/cpu/offsets.h"
#include "backend/cpu/simd/address_loops.h"
#include "kernel/arranging.h"

namespace plait::cpu {
namespace {

kernel::AxisGroup without_last_axis(const kernel::AxisGroup& group) {
  kernel::AxisGroup outer;
  for (int axis = 0; axis + 1 < group.rank(); ++axis) outer.append(group, axis);
  return outer;
}

}  // namespace

Addresses::Addresses(const kernel::Contraction& product, int tensor, Groups groups,
                     std::int64_t length)
    : memory_(static_cast<const std::byte*>((product.*kernel::kRoles[tensor].origin).memory)),
      size_(itemsize(product.dtype)) {
  const kernel::Fused& fused = product.fused[tensor];
  const std::int64_t offset = (product.*kernel::kRoles[tensor].origin).offset + fused.shift;
  positions_ = Positions::of(groups, tensor, 0, offset).collapsed();
  for (int i = 0; i < std::ssize(fused.bounds); ++i) {
    const auto [start, extent] = fused.bounds[i];
    bounds_.push_back({Positions::of(groups, tensor, i + 1, start).collapsed(), extent});
  }
  if (!bounds_.empty()) zeros_.resize(length * size_);
}

void Addresses::fill(const std::byte** table, const Block& block, std::int64_t skipped) const {
  const std::int64_t height = block.rows.count;
  const std::int64_t width = block.columns.count;
  thread_local Scratch scratch;
  auto* const rows = scratch.reserve<std::int64_t>(height + width);
  std::int64_t* const columns = rows + height;
  const auto grid = [&](const Positions& positions) {
    return Grid{position_of(positions.stack, block.entry),
                fill_offsets({rows, columns}, positions.rows, block.rows.first),
                fill_offsets({columns, columns + width}, positions.columns, block.columns.first)};
  };
  fill_addresses(table, grid(positions_), memory_ + skipped * size_, size_);
  for (const Matrices::Bound& bound : bounds_)
    replace_outside(table, grid(bound.coordinates), bound.extent, zeros_.data());
}

UnpackedOperand::UnpackedOperand(const kernel::Contraction& product, int tensor, Groups groups)
    : length_(groups.columns.extents.back()),
      addresses_(product, tensor, {groups.stack, without_last_axis(groups.columns), groups.rows},
                 length_) {}

Runs UnpackedOperand::find(const Block& block, Scratch& room) const {
  const std::int64_t first = block.columns.first / length_;
  const std::int64_t count = ceil_div(block.columns.end(), length_) - first;
  auto* const table = room.reserve<const std::byte*>(block.rows.count * count);
  addresses_.fill(table, {block.entry, {first, count}, block.rows});
  return {table, block.rows.count, length_, block.columns.first - first * length_};
}

bool has_runs_along(const kernel::AxisGroup& group, int axis, int tensor) {
  return group.strides(tensor, 0)[axis] == 1 &&
         std::ranges::all_of(group.others[tensor],
                             [&](const Strides& bound) { return bound[axis] == 0; });
}

}  // namespace plait::cpu
