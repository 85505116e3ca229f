// How an Attention is cut into tiles of scores, and where its operands lie.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/cpu/simd/attention_loops.h"
#include "kernel/attention.h"

namespace plait::cpu::attention {

/// The most keys in a tile. More spread the cost of each; fewer keep the weights in L1.
inline constexpr std::int64_t kMaxKeys = 96;

/// Masks are looked at, and the formula is run, for strips of so many rows. More spread the cost of
/// each step; fewer follow a mask's edge closer.
inline constexpr std::int64_t kStripRows = 32;

/// Some queries by some keys.
struct Block {
  std::int64_t first_query = 0;
  std::int64_t queries = 0;
  std::int64_t first_key = 0;
  std::int64_t keys = 0;
};

/// For each operand, the position of the first query's first key in one segment.
using Origins = std::span<const std::int64_t>;

/// A tile has a row for each key and a column for each query. A softmax then never mixes lanes, and
/// the keys and values need no packing. Queries too few to fill the lanes have a row each instead.
///
/// A segment is a run of keys along the last axis.
struct Geometry {
  explicit Geometry(const kernel::Attention& attention);

  const kernel::Operand& operand(int index) const { return kernel.formula.operands[index]; }
  std::int64_t query_stride(int index) const {
    return queries > 1 ? operand(index).strides[query_axis] : 0;
  }
  std::int64_t key_stride(int index) const { return keys > 1 ? operand(index).strides.back() : 0; }
  std::int64_t row_stride(int index) const {
    return has_few_queries ? query_stride(index) : key_stride(index);
  }
  std::int64_t column_stride(int index) const {
    return has_few_queries ? key_stride(index) : query_stride(index);
  }

  std::int64_t rows_of(const Block& block) const {
    return has_few_queries ? block.queries : block.keys;
  }
  std::int64_t columns_of(const Block& block) const {
    return has_few_queries ? block.keys : block.queries;
  }
  std::int64_t row_bytes() const { return loops.columns * itemsize(dtype); }

  void find_origins(std::int64_t entry, std::int64_t segment, std::span<std::int64_t> found) const;
  /// Of an operand's element for the block's first query and key.
  std::int64_t position(int index, Origins origins, const Block& block) const {
    return origins[index] + block.first_query * query_stride(index) +
           block.first_key * key_stride(index);
  }
  std::byte* address(int index, Origins origins, const Block& block) const {
    return static_cast<std::byte*>(operand(index).memory) +
           position(index, origins, block) * itemsize(operand(index).dtype);
  }
  /// Whether an earlier entry of the batch has the same place in the operand.
  bool repeats(int index, std::int64_t entry) const;

  const kernel::Attention& kernel;
  std::vector<kernel::Attention::Sum> sums;
  DType dtype;  // Of tiles and sums.
  AttentionLoops loops;
  int query_axis;  // For a single query, it may be an axis of heads that share their keys.
  std::int64_t queries;
  std::int64_t batch;
  std::int64_t keys;
  std::int64_t segments;
  bool has_few_queries;
  std::int64_t tile_queries;
  std::int64_t tile_keys;
};

}  // namespace plait::cpu::attention
