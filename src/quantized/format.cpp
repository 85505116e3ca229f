#include "quantized/format.h"

#include <algorithm>
#include <string>

#include "base/ascii.h"
#include "base/fail.h"

namespace plait::quantized {

int Format::count(int part) const {
  switch (part) {
    case codes: return bits == 8 ? block : block / 2;
    case high_bits: return bits == 8 ? 0 : block * (bits - 4) / 8;
    case scales: return is_float8() ? 0 : 1;
    case offsets: return has_offsets ? 1 : 0;
    case group_scales: return has_groups() ? block / group : 0;
    default: return has_offsets ? count(group_scales) : 0;
  }
}

DType Format::dtype(int part) const {
  if (part == scales || part == offsets) return float16;
  const bool is_signed =
      part == codes ? bits == 8 && !is_float8() : part == group_scales && !has_offsets;
  return is_signed ? int8 : uint8;
}

const Format* find_format(std::string_view name) {
  const auto* found = std::ranges::find_if(
      kFormats, [&](const Format& format) { return equal_in_any_case(name, format.name); });
  return found == kFormats.end() ? nullptr : found;
}

const Format& format_named(std::string_view operation, std::string_view name) {
  if (const Format* found = find_format(name)) return *found;
  std::string known;
  for (const Format& format : kFormats)
    known += text("{}{}", known.empty() ? "" : ", ", format.name);
  fail<ValueError>("{}: there is no format named '{}'; there are {}", operation, name, known);
}

}  // namespace plait::quantized
