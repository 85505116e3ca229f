#pragma once

#include <cstdint>

namespace plait::detail {

/// What an operation does with numbers that have no dtype, as Python's have none. Beside floats
/// they are floats of that width, and otherwise the uses differ.
enum class Use : std::uint8_t {
  /// They go into the result. Integers take the dtype of those beside them, and must fit it.
  computed,
  /// As `computed`, but the result is floating, so integers need not fit.
  fractional,
  /// The result is exact, so they are kept exact.
  compared,
  /// As `computed`, but an integer that does not fit is as good as the nearest one that does.
  bound,
  /// They are indices, counts or weights, and never narrower than they would be alone.
  apart,
};

}  // namespace plait::detail
