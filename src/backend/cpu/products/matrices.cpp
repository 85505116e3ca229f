#include "backend/cpu/products/matrices.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/arithmetic.h"
#include "kernel/arranging.h"

namespace plait::cpu {
namespace {

/// A smaller array is likely to be in the cache.
constexpr std::int64_t kPrefetchedBytes = 512 * kKiB;

/// Listing the lines of shorter runs costs as much as waiting for them.
constexpr std::int64_t kLeastPrefetchedRun = 12;

/// Part of an interval that is a box: `count` steps along `axis`, and the whole of the later axes.
struct Slab {
  int axis;
  std::int64_t count;
  std::int64_t step;  // In the interval.
};

/// The largest with which the interval begins.
Slab first_slab(const Shape& extents, Interval interval) {
  Slab slab{extents.size() - 1, interval.count, 1};
  for (std::int64_t index = interval.first; slab.axis > 0; --slab.axis) {
    const std::int64_t extent = extents[slab.axis];
    if (const std::int64_t digit = index % extent; digit != 0 || slab.count < extent) {
      slab.count = std::min(slab.count, extent - digit);
      break;
    }
    index /= extent;
    slab.count /= extent;
    slab.step *= extent;
  }
  return slab;
}

/// Whether the positions of an interval are `step` apart.
bool steps_by(const Layout& layout, Interval interval, std::int64_t step) {
  if (interval.count == 1) return true;
  return layout.strides.back() == step &&
         (layout.rank() == 1 ||
          interval.first % layout.shape.back() + interval.count <= layout.shape.back());
}

std::int64_t distinct_count(const Layout& layout) {
  std::int64_t count = 1;
  for (int axis = 0; axis < layout.rank(); ++axis)
    count *= layout.strides[axis] == 0 ? 1 : layout.shape[axis];
  return count;
}

}  // namespace

/// Part of a block, as axes with a stride in the dense block (`to`) and in memory (`from`).
class Matrices::Box {
 public:
  Box(const Matrices& of, const Block& corner, std::byte* dense)
      : of_(of), corner_(corner), dense_(dense), memory_(of.address(corner)) {}

  void add(Layout Positions::* side, Slab slab, std::int64_t step) {
    const Layout& layout = of_.positions_.*side;
    step *= slab.step;
    for (int axis = std::max(slab.axis, 0); axis < layout.rank(); ++axis) {
      if (axis > slab.axis) step /= layout.shape[axis];
      const std::int64_t extent = axis == slab.axis ? slab.count : layout.shape[axis];
      if (extent == 1) continue;
      // In the order of memory.
      int place = rank_++;
      for (; place > 0 && std::abs(axes_[place - 1].from) < std::abs(layout.strides[axis]);
           --place) {
        axes_[place] = axes_[place - 1];
        origins_[place] = origins_[place - 1];
      }
      axes_[place] = {extent, step, layout.strides[axis]};
      origins_[place] = {side, axis};
    }
  }

  void read() {
    Shape coordinates;
    for (const Bound& bound : of_.bounds_) coordinates.push_back(bound.coordinates.at(corner_));
    read_within({0, 0}, coordinates);
  }

  void write() {
    for (CopyAxis& axis : axes()) std::swap(axis.to, axis.from);
    of_.copy_(memory_, dense_, axes());
  }

  void list_lines(Lines& lines) {
    const auto repeats = [](CopyAxis axis) { return axis.from == 0; };
    std::span<const CopyAxis> outer(axes().begin(), std::ranges::find_if(axes(), repeats));
    std::int64_t run = of_.size_;
    for (; !outer.empty() && outer.back().from > 0 && outer.back().from * of_.size_ < run + kLine;
         outer = outer.first(outer.size() - 1)) {
      run += (outer.back().extent - 1) * outer.back().from * of_.size_;
    }
    if (run >= kLeastPrefetchedRun) list_runs(memory_, outer, run, lines);
  }

 private:
  struct AxisOrigin {
    Layout Positions::* side;
    int axis;
  };

  std::span<CopyAxis> axes() { return std::span(axes_).first(rank_); }

  void list_runs(const std::byte* start, std::span<const CopyAxis> outer, std::int64_t run,
                 Lines& lines) const {
    const CopyAxis axis = outer.empty() ? CopyAxis{1, 0, 0} : outer.front();
    const std::int64_t step = axis.from * of_.size_;
    if (outer.size() > 1) {
      for (std::int64_t i = 0; i < axis.extent; ++i)
        list_runs(start + i * step, outer.subspan(1), run, lines);
      return;
    }
    const std::byte** to = lines.make_room(axis.extent * (run / kLine + 2));
    for (std::int64_t i = 0; i < axis.extent; ++i, start += step) {
      const std::byte* line = start - reinterpret_cast<std::uintptr_t>(start) % kLine;
      for (; line < start + run; line += kLine) *to++ = line;
    }
    lines.end_at(to);
  }

  std::int64_t slope(int bound, int axis) const {
    return (of_.bounds_[bound].coordinates.*origins_[axis].side).strides[origins_[axis].axis];
  }

  /// Reads the box from `start` on, where the bounds have these coordinates.
  void read_within(Move start, const Shape& coordinates) {
    for (int bound = 0; bound < coordinates.size(); ++bound) {
      Span span{coordinates[bound], coordinates[bound]};
      int longest = 0;
      std::int64_t longest_reach = 0;
      for (int axis = 0; axis < rank_; ++axis) {
        const std::int64_t reach = slope(bound, axis) * (axes_[axis].extent - 1);
        (reach < 0 ? span.low : span.high) += reach;
        if (std::abs(reach) <= std::abs(longest_reach)) continue;
        longest = axis;
        longest_reach = reach;
      }
      const std::int64_t extent = of_.bounds_[bound].extent;
      if (span.high < 0 || span.low >= extent) {
        fill_zeros(start);
        return;
      }
      if (span.low >= 0 && span.high < extent) continue;
      // Cuts off the steps at one end of the longest axis in which anything is outside.
      const std::int64_t excess = span.low < 0 ? -span.low : span.high - extent + 1;
      const std::int64_t count = axes_[longest].extent;
      const std::int64_t cut = ceil_div(excess, std::abs(slope(bound, longest)));
      const bool is_at_start = (span.low < 0) == (longest_reach > 0);
      const std::int64_t split = cut >= count ? count / 2 : is_at_start ? cut : count - cut;
      read_in_two(start, coordinates, longest, split);
      return;
    }
    of_.copy_(dense_ + start.to * of_.size_, memory_ + start.from * of_.size_, axes());
  }

  void read_in_two(Move start, Shape coordinates, int axis, std::int64_t split) {
    const CopyAxis whole = axes_[axis];
    axes_[axis].extent = split;
    read_within(start, coordinates);
    for (int bound = 0; bound < coordinates.size(); ++bound)
      coordinates[bound] += split * slope(bound, axis);
    axes_[axis].extent = whole.extent - split;
    read_within({start.to + split * whole.to, start.from + split * whole.from}, coordinates);
    axes_[axis] = whole;
  }

  void fill_zeros(Move start) {
    static constexpr std::uint64_t kZero = 0;
    std::array<CopyAxis, kMaxAxes> filled;
    for (int axis = 0; axis < rank_; ++axis) filled[axis] = {axes_[axis].extent, axes_[axis].to, 0};
    of_.copy_(dense_ + start.to * of_.size_, reinterpret_cast<const std::byte*>(&kZero),
              std::span(filled).first(rank_));
  }

  /// Each has an extent of two or more, and a block is far smaller than 2^32.
  static constexpr std::size_t kMaxAxes = 32;

  const Matrices& of_;
  Block corner_;
  std::byte* dense_;
  std::byte* memory_;
  int rank_ = 0;
  std::array<CopyAxis, kMaxAxes> axes_;
  std::array<AxisOrigin, kMaxAxes> origins_;
};

Positions Positions::of(Groups groups, int tensor, int number, std::int64_t start) {
  const auto layout = [&](const kernel::AxisGroup& group, std::int64_t offset) {
    return Layout{group.extents, group.strides(tensor, number), offset};
  };
  return {layout(groups.stack, start), layout(groups.rows, 0), layout(groups.columns, 0)};
}

Positions Positions::collapsed() const {
  const auto collapse = [](const Layout& layout) {
    return layout.rank() > 1 ? plait::collapsed(layout) : layout;
  };
  return {collapse(stack), collapse(rows), collapse(columns)};
}

Matrices::Matrices(void* memory, DType dtype, const Positions& positions)
    : memory_(static_cast<std::byte*>(memory)),
      dtype_(dtype),
      size_(itemsize(dtype)),
      positions_(positions.collapsed()),
      copy_(find_copy_box(size_)) {
  const auto& [stack, rows, columns] = positions_;
  const auto count = [](const Layout& side) { return static_cast<double>(distinct_count(side)); };
  is_large_ = memory != nullptr && count(stack) * count(rows) * count(columns) * size_ >=
                                       static_cast<double>(kPrefetchedBytes);
}

Matrices::Matrices(const kernel::Contraction& product, int tensor, Groups groups, DType dtype) {
  const kernel::Origin& origin = product.*kernel::kRoles[tensor].origin;
  const kernel::Fused& fused = product.fused[tensor];
  const Positions positions = Positions::of(groups, tensor, 0, origin.offset + fused.shift);
  *this = Matrices(origin.memory, dtype, positions);
  if (fused.bounds.empty()) return;
  positions_ = positions;
  is_large_ = false;  // Windows overlap, and follow one another in order.
  for (int i = 0; i < std::ssize(fused.bounds); ++i) {
    const auto [start, extent] = fused.bounds[i];
    bounds_.push_back({Positions::of(groups, tensor, i + 1, start), extent});
  }
}

Dense Matrices::in_place(const Block& block) const {
  const auto step = [](const Layout& side) { return side.rank() == 0 ? 1 : side.strides[0]; };
  return {address(block), step(positions_.rows), step(positions_.columns)};
}

bool Matrices::is_contiguous(const Block& block) const {
  return bounds_.empty() && steps_by(positions_.columns, block.columns, 1) &&
         steps_by(positions_.rows, block.rows, block.columns.count);
}

bool Matrices::is_uniform(const Block& block) const {
  return bounds_.empty() && steps_by(positions_.columns, block.columns, 0) &&
         steps_by(positions_.rows, block.rows, 0);
}

template <class Visit>
void Matrices::for_each_box(const Block& block, Dense dense, const Visit& visit) const {
  for (std::int64_t row = 0; row < block.rows.count;) {
    const Interval rows = block.rows.part(row, block.rows.count);
    const Slab down = first_slab(positions_.rows.shape, rows);
    for (std::int64_t column = 0; column < block.columns.count;) {
      const Interval columns = block.columns.part(column, block.columns.count);
      const Slab across = first_slab(positions_.columns.shape, columns);
      Box box(*this, {block.entry, rows, columns},
              dense.data + (row * dense.row_step + column * dense.column_step) * size_);
      box.add(&Positions::rows, down, dense.row_step);
      box.add(&Positions::columns, across, dense.column_step);
      visit(box);
      column += across.count * across.step;
    }
    row += down.count * down.step;
  }
}

void Matrices::read(const Block& block, Dense to) const {
  for_each_box(block, to, [](Box& box) { box.read(); });
}

void Matrices::write(const Block& block, Dense from) const {
  for_each_box(block, from, [](Box& box) { box.write(); });
}

void Matrices::list_lines(const Block& block, Lines& lines) const {
  if (is_large_) for_each_box(block, {nullptr, 0, 0}, [&](Box& box) { box.list_lines(lines); });
}

}  // namespace plait::cpu
