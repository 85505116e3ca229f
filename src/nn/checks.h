// What nn's functions ask of their arguments. `name` is the operation that an error is blamed on.
#pragma once

#include <cmath>
#include <string>
#include <string_view>

#include "base/dtypes.h"
#include "base/fail.h"
#include "base/shapes.h"
#include "graph/check.h"
#include "ops/widening.h"
#include "plait/nn/functions.h"
#include "plait/reduction.h"
#include "tensor/access.h"
#include "tensor/promotion.h"

namespace plait::nn {

/// A size for each of `rank` axes, none below `least`.
inline Shape resolve_sizes(std::string_view name, std::string_view what, const Sizes& sizes,
                           int rank, std::int64_t least) {
  const Shape& given = sizes.values;
  if (given.size() != 1 && given.size() != rank)
    fail<ValueError>("{}: a {} of {} does not fit {} axes of space", name, what, given, rank);
  for (const std::int64_t size : given) {
    if (size < least || size > INT32_MAX)
      fail<ValueError>("{}: a {} of {} is not from {} to 2^31 - 1", name, what, size, least);
  }
  return given.size() == rank ? given : Shape::filled(rank, given[0]);
}

/// For a weight or a bias, which may be absent.
inline void check_member(std::string_view name, std::string_view what, const Tensor& member,
                         const Shape& shape, const Tensor& beside) {
  if (!member.has_value()) return;
  if (member.shape() != shape)
    fail<ShapeError>("{}: the {} has shape {}, not {}", name, what, member.shape(), shape);
  check_same_device(name, *node_of(beside), *node_of(member));
}

inline void check_fraction(std::string_view name, std::string_view what, double value) {
  if (std::isnan(value) || value < 0 || value > 1)
    fail<ValueError>("{}: a {} of {} is not from 0 to 1", name, what, value);
}

inline void check_not_negative(std::string_view name, std::string_view what, double value) {
  if (!(value >= 0)) fail<ValueError>("{}: {} is {}, not zero or more", name, what, value);
}

/// `x`, unless any of `faults` is set. Then ValueError is thrown: on a GPU, by the next read.
inline Tensor unless(Tensor x, Tensor faults, std::string message) {
  Tensor has_fault = any(std::move(faults));
  graph::add_check(
      *node_of(x), take_node(has_fault), 1,
      [message = std::move(message)](std::uint64_t /*worst*/) { throw ValueError(message); });
  return x;
}

/// In a real floating dtype of at least 32 bits.
inline Tensor widened(std::string_view name, Tensor x) {
  if (is_complex(x.dtype())) fail_dtype(name, x.dtype());
  return plait::widened(std::move(x));
}

}  // namespace plait::nn
