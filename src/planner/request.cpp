#include "planner/request.h"

#include <xxhash.h>

#include <type_traits>

namespace plait::planner {

void Request::clear() {
  values.clear();
  layouts.clear();
  calls.clear();
  storage_bytes.clear();
  roots = 0;
  destination.reset();
}

void Request::add(Value value, const Layout& layout, std::int64_t offset) {
  value.rank = layout.rank();
  values.push_back(value);
  for (const std::int64_t extent : layout.shape) layouts.push_back(extent);
  if (!has_layout(value.kind)) return;
  for (const std::int64_t stride : layout.strides) layouts.push_back(stride);
  layouts.push_back(offset);
}

std::size_t Request::Hash::operator()(const Request& request) const {
  static_assert(std::has_unique_object_representations_v<Value>, "its bytes are hashed");
  const auto of = [](const auto& items) {
    return XXH3_64bits(items.data(), items.size() * sizeof(items[0]));
  };
  const std::size_t hash = of(request.values) * 3 + of(request.layouts);
  if (!request.destination) return hash;
  const Strides& strides = request.destination->strides;
  return hash * 3 + XXH3_64bits(strides.begin(), strides.size() * sizeof(std::int64_t));
}

}  // namespace plait::planner
