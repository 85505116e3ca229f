#include "backend/cpu/packing.h"

#include <memory>

namespace plait::cpu {
namespace {

/// How far apart in the table neighbours in memory may be, and still be transposed together.
constexpr std::int64_t kMaxPeriod = 96;

constexpr std::size_t kSmallBlock = 8192;

/// Whether `count` entries, `period` apart from `first` on, are neighbours in memory.
bool is_run(Offsets offsets, std::int64_t first, std::int64_t count, std::int64_t period = 1) {
  if (first + (count - 1) * period >= std::ssize(offsets)) return false;
  for (std::int64_t i = 1; i < count; ++i) {
    if (offsets[first + i * period] != offsets[first] + i) return false;
  }
  return true;
}

/// Breaks a block down into moves that each of some rows repeats.
class Packer {
 public:
  void pack(std::byte* to, Packed packed, const std::byte* from, Offsets rows, Offsets columns,
            int itemsize) {
    side_ = kSquareBytes / itemsize;
    places_.resize(columns.size());
    packed.for_columns(std::ssize(columns),
                       [&](std::int64_t j, std::int64_t at) { places_[j] = at; });
    const Mover mover = find_mover(itemsize);
    rows_.clear();
    blocks_of_rows_.clear();
    const bool runs_down =
        !is_run(columns, 0, side_) && !is_run(columns, std::ssize(columns) / 2, 2);
    for (std::int64_t i = 0; i < std::ssize(rows);) {
      const bool is_block = runs_down && is_run(rows, i, side_);
      (is_block ? blocks_of_rows_ : rows_).push_back({i * packed.pitch, rows[i]});
      i += is_block ? side_ : 1;
    }
    if (!blocks_of_rows_.empty()) {
      plan_down_rows(columns, packed.pitch);
      mover(to, from, {runs_, squares_, singles_, blocks_of_rows_, true});
    }
    if (!rows_.empty()) {
      plan_along_row(columns);
      mover(to, from, {runs_, squares_, singles_, rows_, false});
    }
  }

 private:
  void clear() {
    runs_.clear();
    squares_.clear();
    singles_.clear();
  }

  bool lie_together(std::int64_t first) const { return is_run(places_, first, side_); }

  /// For `side_` rows that are neighbours in memory.
  void plan_down_rows(Offsets columns, std::int64_t pitch) {
    clear();
    for (std::int64_t j = 0; j < std::ssize(columns);) {
      if (lie_together(j)) {
        Square& square = squares_.emplace_back();
        for (int i = 0; i < side_; ++i) square[i] = {places_[j] + i * pitch, columns[j + i]};
        j += side_;
      } else {
        for (int i = 0; i < side_; ++i)
          singles_.push_back({places_[j] + i * pitch, columns[j] + i});
        ++j;
      }
    }
  }

  /// That of the first entry that has one, or zero.
  std::int64_t find_period(Offsets columns) const {
    for (std::int64_t period = side_; period <= kMaxPeriod && period < std::ssize(columns);
         ++period) {
      for (const std::int64_t first : {std::int64_t{0}, std::ssize(columns) / 2}) {
        if (is_run(columns, first, 2, period)) return period;
      }
    }
    return 0;
  }

  bool add_square(Offsets columns, std::int64_t first, std::int64_t period) {
    for (int i = 0; i < side_; ++i) {
      const std::int64_t row = first + i * period;
      if (!is_run(columns, first + i, side_, period) || !lie_together(row) ||
          std::any_of(&is_done_[row], &is_done_[row] + side_, std::identity())) {
        return false;
      }
    }
    Square& square = squares_.emplace_back();
    for (int i = 0; i < side_; ++i) {
      square[i] = {places_[first + i * period], columns[first + i]};
      std::fill_n(&is_done_[first + i * period], side_, 1);
    }
    return true;
  }

  void plan_along_row(Offsets columns) {
    clear();
    const std::int64_t count = std::ssize(columns);
    const std::int64_t period = is_run(columns, 0, side_) ? 0 : find_period(columns);
    is_done_.assign(count, 0);
    for (std::int64_t j = 0; j < count; ++j) {
      // Squares follow one another along the source, so that each line of it is read at one go.
      for (std::int64_t first = j;
           period > 0 && is_done_[j] == 0 && add_square(columns, first, period);) {
        while (add_square(columns, first += side_ * period, period)) {
        }
      }
      if (is_done_[j] != 0) continue;
      std::int64_t length = 1;
      while (j + length < count && columns[j + length] == columns[j] + length &&
             places_[j + length] == places_[j] + length) {
        ++length;
      }
      if (length < side_) {
        singles_.push_back({places_[j], columns[j]});
      } else {
        runs_.push_back({{places_[j], columns[j]}, length});
        j += length - 1;
      }
    }
  }

  int side_ = 0;
  std::vector<std::int64_t> places_;
  std::vector<char> is_done_;
  std::vector<Move> rows_;
  std::vector<Move> blocks_of_rows_;
  std::vector<Run> runs_;
  std::vector<Square> squares_;
  std::vector<Move> singles_;
};

}  // namespace

Offsets fill_offsets(std::span<std::int64_t> table, const Layout& layout, std::int64_t first) {
  const int last = layout.rank() - 1;
  if (last < 0) {
    std::ranges::fill(table, layout.offset);
    return table;
  }
  std::array<std::int64_t, max_rank> digits;
  std::int64_t position = layout.offset;
  for (int axis = last; axis >= 0; --axis) {
    digits[axis] = first % layout.shape[axis];
    first /= layout.shape[axis];
    position += digits[axis] * layout.strides[axis];
  }
  const std::int64_t stride = layout.strides[last];
  for (auto out = table.begin(); out != table.end();) {
    const std::int64_t count = std::min(layout.shape[last] - digits[last], table.end() - out);
    for (std::int64_t i = 0; i < count; ++i) *out++ = position + i * stride;
    position -= std::exchange(digits[last], 0) * stride;
    for (int axis = last - 1; axis >= 0; --axis) {
      position += layout.strides[axis];
      if (++digits[axis] < layout.shape[axis]) break;
      position -= std::exchange(digits[axis], 0) * layout.strides[axis];
    }
  }
  return table;
}

std::optional<std::int64_t> even_stride(Offsets offsets) {
  const std::int64_t stride = offsets.size() > 1 ? offsets[1] - offsets[0] : 1;
  bool even = true;
  for (std::size_t i = 2; i < offsets.size(); ++i) even &= offsets[i] - offsets[i - 1] == stride;
  return even ? std::optional(stride) : std::nullopt;
}

void pack_words(std::byte* to, Packed packed, const std::byte* from, Offsets rows, Offsets columns,
                int itemsize) {
  // A small block with even strides is not worth planning.
  if (std::ssize(columns) <= packed.panel_width && rows.size() * columns.size() <= kSmallBlock) {
    const auto across = even_stride(columns);
    if (const auto down = even_stride(rows); down && across) {
      find_copy_box(itemsize)(to, from + (rows[0] + columns[0]) * itemsize,
                              std::array{CopyAxis{std::ssize(rows), packed.pitch, *down},
                                         CopyAxis{std::ssize(columns), 1, *across}});
      return;
    }
  }
  // Behind a pointer, it is looked up once rather than at each use of a member.
  thread_local const auto packer = std::make_unique<Packer>();
  packer->pack(to, packed, from, rows, columns, itemsize);
}

}  // namespace plait::cpu
