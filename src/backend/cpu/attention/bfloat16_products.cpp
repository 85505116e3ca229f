#include "backend/cpu/attention/bfloat16_products.h"

#include <algorithm>
#include <cstring>

#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/simd.h"

namespace plait::cpu::attention {
namespace {

using kernel::Attention;

constexpr std::int64_t kHalf = 2;
constexpr std::int64_t kWord = 4;

/// How many times faster than float32 vectors a microkernel must be, to make up for the packing.
constexpr double kLeastSpeedup = 4;

Microkernel find_unit(const Geometry& geometry) {
  const Attention& kernel = geometry.kernel;
  const auto is_narrow = [&](const Attention::Vectors& vectors) {
    return kernel.operand(vectors).dtype == bfloat16;
  };
  if (geometry.has_few_queries || geometry.dtype != float32 ||
      !(is_narrow(kernel.values) ||
        std::ranges::any_of(kernel.dots, is_narrow, &Attention::Dot::key))) {
    return {};
  }
  for (const Microkernel& unit : find_narrow_microkernels(bfloat16, bfloat16)) {
    if (unit.speed >= kLeastSpeedup * find_microkernel(float32).speed && unit.needs_padding &&
        unit.rows == BFloat16Products::kRowUnit)
      return unit;
  }
  return {};
}

}  // namespace

BFloat16Products::BFloat16Products(const Geometry& geometry)
    : columns_(geometry.loops.columns), unit_(find_unit(geometry)) {
  if (unit_.run == nullptr) return;
  thread_local Scratch scratch;
  // Any of the tiles here fits in this.
  const std::int64_t tile = Attention::kMaxDepth * columns_ * kHalf;
  narrowed_ = scratch.reserve((2 + Attention::kMaxDots) * tile + kMaxKeys * unit_.pitch);
  weights_ = narrowed_ + tile;
  queries_ = {weights_ + tile, weights_ + 2 * tile};
  rows_ = queries_.back() + tile;
  unit_.begin();
}

BFloat16Products::~BFloat16Products() {
  if (unit_.run != nullptr) unit_.end();
}

std::int64_t BFloat16Products::words_for(std::int64_t terms) const {
  return round_up(ceil_div(terms, kWord / kHalf), unit_.word_unit);
}

void BFloat16Products::pack_queries(int dot, const Matrix& queries) {
  const std::int64_t words = words_for(queries.columns);
  const std::int64_t panel = unit_.columns;
  pack(narrowed_, bfloat16, words * kWord / kHalf, queries);
  std::memset(narrowed_ + queries.rows * words * kWord, 0,
              (columns_ - queries.rows) * words * kWord);
  find_copy_box(kWord)(queries_[dot], narrowed_,
                       std::array{CopyAxis{columns_ / panel, panel * words, panel * words},
                                  CopyAxis{words, panel, 1}, CopyAxis{panel, 1, words}});
}

void BFloat16Products::compute_dots(int dot, const Matrix& keys, std::byte* tile) const {
  multiply(keys, queries_[dot], tile, false);
}

void BFloat16Products::add_values(const Matrix& values, const std::byte* weights,
                                  std::byte* sums) const {
  const std::int64_t words = words_for(values.rows);
  const std::int64_t row_bytes = columns_ * kHalf;
  const Source source{weights, kBlock};
  find_narrowing(bfloat16)(narrowed_, source, source, source, values.rows * columns_ / kBlock);
  std::memset(narrowed_ + values.rows * row_bytes, 0, (2 * words - values.rows) * row_bytes);
  const Interleave interleave = find_word_interleaving(kHalf);
  const std::int64_t panel_row = unit_.columns * kWord;
  for (std::int64_t word = 0; word < words; ++word) {
    interleave(weights_ + word * panel_row, words * panel_row, narrowed_ + 2 * word * row_bytes,
               row_bytes, columns_);
  }
  multiply(values.transposed(), weights_, sums, true);
}

void BFloat16Products::multiply(const Matrix& a, const std::byte* panels, std::byte* tile,
                                bool accumulate) const {
  const std::int64_t words = words_for(a.columns);
  const std::int64_t pitch = unit_.pitch;
  const std::array<std::int64_t, 2> row_offsets{0, columns_};
  for (std::int64_t first = 0; first < a.rows; first += kMaxKeys) {
    const std::int64_t rows = std::min(kMaxKeys, a.rows - first);
    find_copy_box(kHalf)(rows_, a.data + first * a.row_step * kHalf,
                         std::array{CopyAxis{rows, pitch / kHalf, a.row_step},
                                    CopyAxis{a.columns, 1, a.column_step}});
    const std::int64_t used = a.columns * kHalf;
    for (std::int64_t row = 0; row < rows && used < words * kWord; ++row)
      std::memset(rows_ + row * pitch + used, 0, words * kWord - used);
    for (std::int64_t row = 0; row < rows; row += kRowUnit) {
      unit_.run({.words = words,
                 .a = rows_ + row * pitch,
                 .b = panels,
                 .rows = std::min(kRowUnit, rows - row),
                 .columns = columns_,
                 .c = tile + (first + row) * columns_ * kWord,
                 .row_offsets = row_offsets.data(),
                 .accumulate = accumulate});
    }
  }
}

}  // namespace plait::cpu::attention
