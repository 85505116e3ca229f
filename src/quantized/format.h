// The formats of quantised weights, and how plait holds them: each field of GGUF's blocks is a
// tensor of its own, so that kernels load whole, aligned words.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "plait/dtype.h"

namespace plait::quantized {

enum Part : std::uint8_t { codes, high_bits, scales, offsets, group_scales, group_offsets };

inline constexpr std::array<std::string_view, 6> kPartNames{
    "codes", "high_bits", "scales", "offsets", "group_scales", "group_offsets"};
inline constexpr int kParts = kPartNames.size();

/// Codes of fewer than 8 bits lie in runs of this many bytes. The lowest field of each byte of a
/// run comes first, and then the next of each.
inline constexpr int kNibbleRun = 16;
inline constexpr int kHighBitsRun = 4;

/// A weight is `(code - zero) * scale + offset`. Where a block has several groups, the scale is the
/// block's times the group's, and the offset is minus the block's times the group's.
struct Format {
  std::string_view name;
  int block;
  int group;
  int bits;  // With 8, codes are signed. Those past the first 4 of other codes are `high_bits`.
  int zero = 0;
  bool has_offsets = false;
  int fraction_bits = 0;  // Of float8, whose codes are all that it has.

  bool is_float8() const { return fraction_bits > 0; }
  bool has_groups() const { return group < block; }

  /// The elements of a part for each block, or zero if the format lacks it.
  int count(int part) const;
  DType dtype(int part) const;
};

inline constexpr auto kFormats = std::to_array<Format>({
    {.name = "q8_0", .block = 32, .group = 32, .bits = 8},
    {.name = "q4_0", .block = 32, .group = 32, .bits = 4, .zero = 8},
    {.name = "q4_1", .block = 32, .group = 32, .bits = 4, .has_offsets = true},
    {.name = "q5_0", .block = 32, .group = 32, .bits = 5, .zero = 16},
    {.name = "q5_1", .block = 32, .group = 32, .bits = 5, .has_offsets = true},
    {.name = "q4_k", .block = 256, .group = 32, .bits = 4, .has_offsets = true},
    {.name = "q5_k", .block = 256, .group = 32, .bits = 5, .has_offsets = true},
    {.name = "q6_k", .block = 256, .group = 16, .bits = 6, .zero = 32},
    {.name = "f8_e4m3", .block = 1, .group = 1, .bits = 8, .fraction_bits = 3},
    {.name = "f8_e5m2", .block = 1, .group = 1, .bits = 8, .fraction_bits = 2},
});

/// By its name in any case. Null if there is none.
const Format* find_format(std::string_view name);

/// The same, but throws ValueError, blamed on `operation`.
const Format& format_named(std::string_view operation, std::string_view name);

}  // namespace plait::quantized
