// The inner loops of a matrix product.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "plait/dtype.h"

namespace plait::cpu {

/// An operand that is read where it lies. Each of its rows is in runs of neighbours.
struct Runs {
  const std::byte* const* table = nullptr;  // Where each begins: the first of every row, and so on.
  std::int64_t rows = 0;
  std::int64_t length = 0;   // For B, a multiple of `lanes`.
  std::int64_t skipped = 0;  // The elements of the first that are left out.
};

/// Packed A and B are in words, each of one element or of a few that are neighbours along k.
/// A is row by row. B is in panels, each as wide as a microkernel and stored row by row.
struct Tiles {
  std::int64_t words;  // Along k.
  const std::byte* a;
  const std::byte* b;
  std::int64_t rows;     // At most the microkernel's.
  std::int64_t columns;  // Of any number of panels.
  std::byte* c;
  const std::int64_t* row_offsets;     // In elements of C.
  const std::int64_t* vector_offsets;  // For each run of `lanes` columns.
  bool accumulate;
  std::span<const std::byte* const> prefetched;  // Lines to ask for meanwhile, if there is time.
  Runs runs;
};

struct Microkernel {
  std::string_view name;
  DType a;  // As they are packed.
  DType b;
  DType sum;
  int rows;
  int row_unit;  // It takes as long for, and reads, a multiple of this many rows of A.
  int columns;
  int lanes;
  int word_bytes;
  int word_unit;       // `Tiles::words` is a multiple of this,
  int max_words;       // and at most this.
  std::int64_t pitch;  // The bytes between rows of packed A.
  double speed;        // Roughly, in multiplications a cycle.
  using Run = void (*)(const Tiles& tiles);
  Run run;
  /// If there are such, they take `Tiles::runs` in place of A, or of B.
  Run run_unpacked_a = nullptr;
  Run run_unpacked_b = nullptr;
  /// Whether it stores whole tiles, to rows that are contiguous and evenly spaced.
  bool needs_padding = false;
  /// Whether it takes subnormal numbers for zero, and flushes such sums.
  bool flushes = false;
  /// A thread calls these, if there are any, before and after a series of calls to `run`.
  void (*begin)() = nullptr;
  void (*end)() = nullptr;

  int word_elements() const { return word_bytes / itemsize(a); }
};

/// For float32, float64, uint32 or uint64.
Microkernel find_microkernel(DType dtype);

/// Those that the processor has for operands of bfloat16, or of integers of one or two bytes, best
/// first. Their own operands may be wider than these. They sum in float32 or int32.
std::vector<Microkernel> find_narrow_microkernels(DType a, DType b);

/// Packs one row of words, of `count` columns, into panels of 32-bit words. Each word has an
/// element of `itemsize` bytes from as many rows as fill it.
using Interleave = void (*)(std::byte* panels, std::int64_t panel_bytes, const std::byte* rows,
                            std::int64_t row_bytes, std::int64_t count);
Interleave find_word_interleaving(int itemsize);

/// The least magnitude other than zero among bfloat16 numbers, as its bits less one. They fill
/// whole lines.
using LeastMagnitude = std::uint16_t (*)(const std::byte* numbers, std::int64_t row_bytes,
                                         std::int64_t rows, std::int64_t pitch);
LeastMagnitude find_least_magnitude();

}  // namespace plait::cpu
