#include "planner/request.h"

#include <xxhash.h>

#include <bit>
#include <memory>
#include <type_traits>

namespace plait::planner {
namespace {

template <class Items>
std::size_t hash_of(const Items& items) {
  return XXH3_64bits(std::to_address(items.begin()), items.size() * sizeof(*items.begin()));
}

/// Requests with equal hashes push one another out of the cache.
struct CallHash {
  std::size_t operator()(const Contract& call) const {
    const std::size_t flags =
        (call.may_copy ? 1 : 0) + (call.allows_tf32 ? 2 : 0) + (call.allows_int8 ? 4 : 0);
    return hash_of(call.in_a) * 3 + hash_of(call.in_b) + hash_of(call.slides) * 5 + flags;
  }
  std::size_t operator()(const Attend& call) const {
    return (*this)(call.product) * 4 + (call.normalises ? 1 : 0) + (call.zero_wins ? 2 : 0);
  }
  std::size_t operator()(const Scan& call) const {
    return static_cast<std::size_t>(call.op) * max_rank + call.axis;
  }
  std::size_t operator()(SetPositions /*call*/) const { return 1; }
  std::size_t operator()(const Sort& call) const {
    return call.first * 2 + (call.descending ? 3 : 2);
  }
  std::size_t operator()(const Scatter& call) const {
    return std::bit_cast<std::uint64_t>(call.indexed) * 2 + static_cast<std::size_t>(call.mode);
  }
  std::size_t operator()(const Factorise& call) const {
    return call.vectors * 8 + static_cast<std::size_t>(call.method);
  }
  std::size_t operator()(const Transform& call) const {
    return hash_of(call.lengths) + static_cast<std::size_t>(call.form);
  }
};

}  // namespace

void Request::clear() {
  values.clear();
  layouts.clear();
  calls.clear();
  storage_bytes.clear();
  roots = 0;
  destination.reset();
}

void Request::add(Value value, const Layout& layout, std::int64_t offset) {
  value.rank = static_cast<std::uint8_t>(layout.rank());
  values.push_back(value);
  for (const std::int64_t extent : layout.shape) layouts.push_back(extent);
  if (!has_layout(value.kind)) return;
  for (const std::int64_t stride : layout.strides) layouts.push_back(stride);
  layouts.push_back(offset);
}

bool Request::has_structure_of(const Request& other) const {
  return limits == other.limits && values == other.values && calls == other.calls &&
         roots == other.roots && destination.has_value() == other.destination.has_value();
}

std::size_t Request::structure_hash() const {
  static_assert(std::has_unique_object_representations_v<Value>, "its bytes are hashed");
  std::size_t hash = hash_of(values) + 2 * static_cast<std::size_t>(roots) + (destination ? 1 : 0);
  for (const Call& call : calls) hash = hash * 31 + std::visit(CallHash(), call);
  return hash;
}

std::size_t Request::layout_hash() const {
  const std::size_t hash = hash_of(layouts) * 3 + hash_of(storage_bytes);
  return destination ? hash * 3 + hash_of(destination->strides) : hash;
}

}  // namespace plait::planner
