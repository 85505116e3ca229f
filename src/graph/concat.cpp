#include "graph/concat.h"

#include <algorithm>
#include <array>
#include <utility>

#include "graph/copies.h"
#include "graph/evaluate.h"
#include "graph/record.h"
#include "graph/write.h"
#include "plait/settings.h"

namespace plait::graph {
namespace {

/// More pieces than this could not share a kernel, and are written one by one.
constexpr std::size_t kMaxPendingPieces = 32;

Ref written_in_turn(std::span<Ref> pieces, int axis, const Shape& shape) {
  Ref result = unwritten(*pieces.front()->graph, pieces.front()->dtype, shape);
  Window window = whole_window(shape);
  window[axis].count = 0;
  for (Ref& piece : pieces) {
    window[axis] = {window[axis].start + window[axis].count, piece->shape()[axis]};
    write(result, window, std::move(piece));
  }
  return result;
}

/// A balanced tree. Its leaves are its own, so that they can be stored in the result's buffer.
Ref joined(std::span<Ref> pieces, int axis) {
  if (pieces.size() == 1) {
    Ref& piece = pieces.front();
    const bool is_own = piece->kind == Kind::concat && piece->handles == 1 && piece->uses == 0;
    return is_own ? std::move(piece) : copy(std::move(piece));
  }
  const std::size_t half = pieces.size() / 2;
  std::array sides{joined(pieces.first(half), axis), joined(pieces.subspan(half), axis)};
  Shape shape = sides[0]->shape();
  shape[axis] += sides[1]->shape()[axis];
  return record({.kind = Kind::concat, .dtype = sides[0]->dtype, .axis = axis}, shape, sides);
}

}  // namespace

Ref concat(std::span<Ref> pieces, int axis, const Shape& shape) {
  const Lock lock(pieces.front());
  const auto is_shared_memory = [](const Ref& piece) { return piece->home != nullptr; };
  if (!fusion_enabled() || element_count(shape) == 0 || pieces.size() > kMaxPendingPieces ||
      std::ranges::any_of(pieces, is_shared_memory)) {
    return written_in_turn(pieces, axis, shape);
  }
  const auto empty = std::ranges::remove_if(pieces, [](const Ref& x) { return x->size == 0; });
  pieces = {pieces.begin(), empty.begin()};
  // It must not keep much larger values alive, and a small one gains nothing by waiting.
  const std::int64_t bytes = element_count(shape) * itemsize(pieces.front()->dtype);
  const auto pins_much = [&](const Ref& x) { return source_bytes(*x) / kMaxPinnedRatio > bytes; };
  const bool starts_now = bytes <= kSmallSourceBytes || std::ranges::any_of(pieces, pins_much);
  Ref result = joined(pieces, axis);
  if (starts_now) evaluate(*result);
  return result;
}

}  // namespace plait::graph
