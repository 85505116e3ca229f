// The inner loops of attention, for float32 and float64. They work on tiles, whose rows are aligned
// and have `AttentionLoops::columns` elements each. Steps count elements.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "plait/dtype.h"

namespace plait::cpu {

/// Runs of bytes that will soon be read.
struct Upcoming {
  const std::byte* first = nullptr;
  std::int64_t bytes = 0;
  std::int64_t pitch = 0;
  std::int64_t count = 0;
};

/// A matrix that is read one element at a time, and so may have any strides, times a tile.
struct TileProduct {
  const std::byte* a;
  const std::byte* b;
  std::byte* c;
  std::array<std::int64_t, 2> a_steps;  // Along the rows, and along the depth.
  std::int64_t rows;
  std::int64_t depth;
  std::int64_t columns;  // The vectors after these are left alone, or set to zero.
  bool accumulate = false;
  double scale = 1;   // Of the product, unless it is accumulated.
  Upcoming upcoming;  // They are prefetched meanwhile.
};

/// One operation of a chain, on the value that the chain holds in registers.
struct Link {
  enum class Kind : std::uint8_t {
    load,
    add,
    subtract,
    subtract_from,
    multiply,
    at_most,           // The operand is not NaN.
    zero_where_equal,  // Where the operand equals `number`.
  };

  Kind kind;
  const std::byte* operand = nullptr;
  std::int64_t row_step = 0;
  bool is_broadcast = false;  // Whether a row of the operand is one element.
  double number = 0;
};

/// Each has an element for each query.
struct OnlineSoftmax {
  std::byte* highest;
  std::byte* total;    // Of exp(score - highest).
  std::byte* rescale;  // What the weights of earlier tiles are now to be multiplied by.
};

struct AttentionLoops {
  std::int64_t columns;
  void (*multiply)(const TileProduct& product);
  /// Slowly adds a product in which zero times anything is zero. The rows of B and C have any
  /// length, `columns`, and are `pitch` apart.
  void (*multiply_zero_wins)(const TileProduct& product, std::int64_t pitch);
  /// `out` may be one of the operands.
  void (*run_chain)(std::byte* out, std::span<const Link> links, std::int64_t rows);
  /// exp(minimum(tile - shift, 0)). It may give zero in place of a subnormal number.
  void (*capped_exp)(std::byte* out, const std::byte* tile, const Link& shift, std::int64_t rows);
  /// These turn scores into exp(score - highest), with a query in each column or in each row.
  using Softmax = void (*)(std::byte* tile, std::int64_t rows, const OnlineSoftmax& state);
  Softmax softmax_of_columns;
  Softmax softmax_of_rows;
  /// The count is of whole vectors' elements.
  bool (*all_finite)(const std::byte* numbers, std::int64_t count);

  /// A chain of one operation on a tile.
  void combine(std::byte* out, const std::byte* tile, const Link& link, std::int64_t rows) const {
    run_chain(out, std::array{Link{Link::Kind::load, tile, columns}, link}, rows);
  }
};

AttentionLoops find_attention_loops(DType dtype);

}  // namespace plait::cpu
