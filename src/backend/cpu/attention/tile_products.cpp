#include "backend/cpu/attention/tile_products.h"

#include <algorithm>
#include <cstring>

#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/simd.h"
#include "base/dtypes.h"

namespace plait::cpu::attention {
namespace {

using kernel::Attention;

/// Vectors that lie a multiple of this apart fall in the same sets of L1, so that a copy pays.
constexpr std::int64_t kCrowdedStrideBytes = 4096;

/// Keys are prefetched if so few blocks of queries read them, or they are so large, that they are
/// unlikely to be in a cache. For others that takes a few percent and gains nothing.
constexpr std::int64_t kMaxColdBlocks = 2;
constexpr std::int64_t kMaxCachedBytes = 4 * kMiB;

}  // namespace

TileProducts::TileProducts(const Geometry& geometry, Origins origins)
    : geometry_(geometry), origins_(origins), narrow_(geometry) {
  thread_local std::array<Scratch, Attention::kMaxDots> queries;
  thread_local Scratch packed;
  thread_local Scratch lane_sums;
  const int size = itemsize(geometry.dtype);
  std::int64_t longest = geometry.kernel.width;
  for (std::size_t i = 0; i < geometry.kernel.dots.size(); ++i) {
    const std::int64_t depth = geometry.kernel.dots[i].depth;
    queries_[i] = queries[i].reserve(round_up(depth, kBlock) * geometry.tile_queries * size);
    longest = std::max(longest, depth);
  }
  packed_ = packed.reserve(round_up(longest, kBlock) * geometry.tile_keys * size);
  lane_sums_ = lane_sums.reserve(
      geometry.has_few_queries ? geometry.queries * geometry.tile_keys * kLine : 0);
}

Matrix TileProducts::sums_at(std::byte* buffer, const Geometry& geometry, std::int64_t queries) {
  const std::int64_t width = geometry.kernel.width;
  if (geometry.has_few_queries)
    return {buffer, geometry.dtype, queries, width, round_up(width, kRowStep), 1};
  return {buffer, geometry.dtype, width, queries, geometry.loops.columns, 1};
}

Matrix TileProducts::of_queries(const Attention::Vectors& vectors, std::int64_t length,
                                const Block& block) const {
  return {geometry_.address(vectors.operand, origins_, block),
          geometry_.operand(vectors.operand).dtype,
          block.queries,
          length,
          geometry_.query_stride(vectors.operand),
          vectors.step};
}

void TileProducts::begin_queries(const Block& block) {
  const DType dtype = geometry_.dtype;
  for (std::size_t i = 0; i < geometry_.kernel.dots.size(); ++i) {
    const Attention::Dot& dot = geometry_.kernel.dots[i];
    const Matrix queries = of_queries(dot.query, dot.depth, block);
    if (narrow_.takes(queries.dtype)) {
      narrow_.pack_queries(static_cast<int>(i), queries);
      continue;
    }
    if (!geometry_.has_few_queries) {
      pack(queries_[i], dtype, geometry_.loops.columns, queries.transposed());
      continue;
    }
    // In steps, as RowLoops::dots has them.
    const std::int64_t pitch = round_up(dot.depth, kRowStep);
    const std::int64_t size = itemsize(dtype);
    pack(packed_, dtype, pitch, queries);
    const std::int64_t zeros = dot.depth < kRowStep ? 0 : (pitch - dot.depth) * size;
    for (std::int64_t row = 1; row <= block.queries && zeros > 0; ++row) {
      std::byte* const end = packed_ + row * pitch * size;
      std::rotate(end - kRowStep * size, end - zeros, end);
    }
    find_copy_box(itemsize(dtype))(
        queries_[i], packed_,
        std::array{CopyAxis{pitch / kRowStep, block.queries * kRowStep, kRowStep},
                   CopyAxis{block.queries, kRowStep, pitch}, CopyAxis{kRowStep, 1, 1}});
  }
}

Matrix TileProducts::of_keys(const Attention::Vectors& vectors, std::int64_t length,
                             const Block& block) const {
  Matrix keys = of_queries(vectors, length, block);
  keys.rows = block.keys;
  keys.row_step = geometry_.key_stride(vectors.operand);
  return keys;
}

Matrix TileProducts::readable(const Matrix& there, bool must_pack) const {
  const std::int64_t length = there.columns;
  const DType dtype = geometry_.dtype;
  if (geometry_.has_few_queries) {
    if (!must_pack && there.column_step == 1 && length >= kRowStep &&
        compute_type(there.dtype) == dtype) {
      return there;
    }
    Matrix packed = pack(packed_, dtype, round_up(length, kRowStep), there);
    packed.columns = std::max(length, kRowStep);
    return packed;
  }
  const std::int64_t apart = std::max(std::abs(there.row_step), std::abs(there.column_step));
  const bool is_crowded = apart > length && apart * itemsize(dtype) % kCrowdedStrideBytes == 0;
  return there.dtype == dtype && !is_crowded ? there : pack(packed_, dtype, length, there);
}

Upcoming TileProducts::after(const Matrix& keys, const Block& block) const {
  const std::int64_t size = itemsize(keys.dtype);
  const std::int64_t left = geometry_.keys - block.first_key - block.keys;
  const bool is_cold = geometry_.queries <= kMaxColdBlocks * geometry_.tile_queries ||
                       geometry_.keys * keys.columns * size > kMaxCachedBytes;
  if (!is_cold || left == 0 || keys.column_step != 1) return {};
  return {keys.data + block.keys * keys.row_step * size, keys.columns * size, keys.row_step * size,
          std::min(left, geometry_.tile_keys)};
}

RowProduct TileProducts::row_product(const Matrix& matrix, const Block& block) const {
  return {.x_rows = block.queries,
          .weights = matrix.data,
          .pitch = matrix.row_step,
          .rows = matrix.rows,
          .length = matrix.columns,
          .ahead = geometry_.tile_keys * matrix.row_step * itemsize(matrix.dtype)};
}

void TileProducts::compute_dots(int dot, double scale, const Block& block, std::byte* tile) const {
  const Attention::Dot& given = geometry_.kernel.dots[dot];
  const Matrix there = of_keys(given.key, given.depth, block);
  if (geometry_.has_few_queries) {
    compute_few_dots(dot, readable(there, false), block, tile);
  } else if (narrow_.takes(there.dtype)) {
    narrow_.compute_dots(dot, there, tile);
  } else {
    const Matrix keys = readable(there, false);
    geometry_.loops.multiply({.a = keys.data,
                              .b = queries_[dot],
                              .c = tile,
                              .a_steps = {keys.row_step, keys.column_step},
                              .rows = block.keys,
                              .depth = given.depth,
                              .columns = block.queries,
                              .scale = scale,
                              .upcoming = after(there, block)});
    return;
  }
  if (scale == 1) return;
  const auto single = static_cast<float>(scale);
  const void* const factor =
      geometry_.dtype == float64 ? static_cast<const void*>(&scale) : &single;
  geometry_.loops.combine(tile, tile,
                          {Link::Kind::multiply, static_cast<const std::byte*>(factor), 0, true},
                          geometry_.rows_of(block));
}

void TileProducts::compute_few_dots(int dot, const Matrix& keys, const Block& block,
                                    std::byte* tile) const {
  const RowLoops loops = find_row_loops(geometry_.dtype, keys.dtype);
  const std::int64_t count = block.queries * geometry_.tile_keys;
  if (block.keys < geometry_.tile_keys)
    std::memset(lane_sums_, 0, count * loops.lanes * itemsize(geometry_.dtype));
  RowProduct product = row_product(keys, block);
  product.x = queries_[dot];
  product.x_pitch = block.queries * kRowStep;
  product.sums = lane_sums_;
  product.sums_pitch = geometry_.tile_keys;
  loops.dots(product);
  loops.add_lanes(tile, lane_sums_, count);
}

void TileProducts::add_values(const Attention::Vectors& vectors, const Block& block,
                              const std::byte* weights, const Matrix& sums, bool is_careful) const {
  const AttentionLoops& loops = geometry_.loops;
  const Matrix there = of_keys(vectors, geometry_.kernel.width, block);
  if (narrow_.takes(there.dtype) && !is_careful) {
    narrow_.add_values(there, weights, sums.data);
    return;
  }
  const bool zero_wins = is_careful && geometry_.kernel.zero_wins;
  const Matrix values = readable(there, zero_wins);
  if (!geometry_.has_few_queries) {
    const TileProduct product{.a = values.data,
                              .b = weights,
                              .c = sums.data,
                              .a_steps = {values.column_step, values.row_step},
                              .rows = sums.rows,
                              .depth = block.keys,
                              .columns = block.queries,
                              .accumulate = true,
                              .upcoming = after(there, block)};
    zero_wins ? loops.multiply_zero_wins(product, loops.columns) : loops.multiply(product);
  } else if (zero_wins) {
    loops.multiply_zero_wins({.a = weights,
                              .b = values.data,
                              .c = sums.data,
                              .a_steps = {loops.columns, 1},
                              .rows = block.queries,
                              .depth = block.keys,
                              .columns = sums.columns},
                             sums.row_step);
  } else {
    RowProduct product = row_product(values, block);
    product.x = weights;
    product.x_pitch = loops.columns;
    product.sums = sums.data;
    product.sums_pitch = sums.row_step;
    find_row_loops(geometry_.dtype, values.dtype).axpys(product);
  }
}

}  // namespace plait::cpu::attention
