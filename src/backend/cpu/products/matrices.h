// An array of any strides as a stack of matrices, whose blocks are copied to and from dense ones.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/cpu/simd/simd.h"
#include "base/layout.h"
#include "kernel/contraction.h"

namespace plait::cpu {

struct Interval {
  std::int64_t first = 0;
  std::int64_t count = 0;

  std::int64_t end() const { return first + count; }
  /// Up to `most` of its positions, from the one that is `skipped` in.
  Interval part(std::int64_t skipped, std::int64_t most) const {
    return {first + skipped, std::min(most, count - skipped)};
  }
  bool operator==(const Interval&) const = default;
};

/// A part of one matrix of a stack.
struct Block {
  std::int64_t entry = 0;
  Interval rows;
  Interval columns;

  Block transposed() const { return {entry, columns, rows}; }
  bool operator==(const Block&) const = default;
};

/// A block in working memory. The steps count elements.
struct Dense {
  std::byte* data = nullptr;
  std::int64_t row_step = 0;
  std::int64_t column_step = 1;

  Dense transposed() const { return {data, column_step, row_step}; }
};

/// The groups of a Contraction that number the entries, the rows and the columns.
struct Groups {
  const kernel::AxisGroup& stack;
  const kernel::AxisGroup& rows;
  const kernel::AxisGroup& columns;

  std::int64_t size() const { return stack.size() * rows.size() * columns.size(); }
};

/// A number for each element of a stack: the sum of its positions in three layouts.
struct Positions {
  Layout stack;
  Layout rows;
  Layout columns;

  /// Of the strides that `AxisGroup::strides` gives.
  static Positions of(Groups groups, int tensor, int number, std::int64_t start);
  Positions collapsed() const;

  std::int64_t at(const Block& block) const {
    return position_of(stack, block.entry) + position_of(rows, block.rows.first) +
           position_of(columns, block.columns.first);
  }
  bool operator==(const Positions&) const = default;
};

/// Addresses in cache lines that will soon be needed.
class Lines {
 public:
  using Address = const std::byte*;

  std::span<const Address> all() const { return std::span(room_).first(count_); }
  void clear() { count_ = 0; }

  /// Where up to `count` more may be written, after which `end_at` says how far that went.
  Address* make_room(std::size_t count) {
    if (count_ + count > room_.size()) room_.resize(2 * (count_ + count));
    return room_.data() + count_;
  }
  void end_at(const Address* end) { count_ = end - room_.data(); }

 private:
  std::vector<Address> room_;
  std::size_t count_ = 0;
};

class Matrices {
 public:
  struct Bound {
    Positions coordinates;
    std::int64_t extent;
  };

  Matrices() = default;
  Matrices(void* memory, DType dtype, const Positions& positions);
  /// One of a product's own tensors, with its bounds, as elements of `dtype`.
  Matrices(const kernel::Contraction& product, int tensor, Groups groups, DType dtype);

  DType dtype() const { return dtype_; }
  const Positions& positions() const { return positions_; }
  bool has_bounds() const { return !bounds_.empty(); }
  std::byte* address(const Block& block) const { return memory_ + positions_.at(block) * size_; }

  /// Whether each entry has one stride for its rows and one for its columns, and no bounds.
  bool is_strided() const {
    return bounds_.empty() && positions_.rows.rank() <= 1 && positions_.columns.rank() <= 1;
  }
  /// The block where it lies, if `is_strided()`.
  Dense in_place(const Block& block) const;

  /// Whether the block's elements follow one another, row by row.
  bool is_contiguous(const Block& block) const;
  /// Whether they are all the same one.
  bool is_uniform(const Block& block) const;

  void read(const Block& block, Dense to) const;
  void write(const Block& block, Dense from) const;

  /// Adds the block's lines, unless the processor will have them anyway.
  void list_lines(const Block& block, Lines& lines) const;

 private:
  class Box;

  template <class Visit>
  void for_each_box(const Block& block, Dense dense, const Visit& visit) const;

  std::byte* memory_ = nullptr;
  DType dtype_ = float32;
  int size_ = 0;
  bool is_large_ = false;
  Positions positions_;
  std::vector<Bound> bounds_;
  CopyBox copy_ = nullptr;
};

}  // namespace plait::cpu
