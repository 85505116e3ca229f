#include "distributed/description.h"

#include <xxhash.h>

#include <algorithm>

namespace plait::distributed {
namespace {

/// Takes the next string off the front.
std::string_view take(std::string_view& rest) {
  const std::string_view first = rest.substr(0, rest.find('\0'));
  rest.remove_prefix(std::min(first.size() + 1, rest.size()));
  return first;
}

}  // namespace

Description::Description(std::string_view operation) : operation_(operation) {
  add("the operation", operation);
}

void Description::add_tensor(const Tensor& x, std::string_view whose) {
  const std::string owner = whose.empty() ? "" : text(" of {}", whose);
  add("the shape" + owner, x.shape());
  add("the dtype" + owner, x.dtype());
  add("the device" + owner, x.device().backend());
}

std::int64_t Description::hash() const {
  return static_cast<std::int64_t>(XXH3_64bits(text_.data(), text_.size()));
}

std::optional<std::string> first_difference(std::span<const std::string> descriptions) {
  for (std::size_t rank = 1; rank < descriptions.size(); ++rank) {
    std::string_view first = descriptions[0];
    std::string_view other = descriptions[rank];
    while (!first.empty() && !other.empty()) {
      const std::string_view what = take(first);
      if (take(other) != what) break;
      const std::string_view ours = take(first);
      const std::string_view theirs = take(other);
      if (ours == theirs) continue;
      return text("the ranks disagree on {}: rank 0 has {}, and rank {} has {}", what, ours, rank,
                  theirs);
    }
  }
  return std::nullopt;
}

}  // namespace plait::distributed
