#pragma once

#include <utility>

namespace plait::vulkan {

/// Adds a structure to those that extend `head`.
template <class Head, class Link>
void chain(Head& head, Link& link) {
  link.pNext = const_cast<void*>(std::exchange(head.pNext, &link));
}

}  // namespace plait::vulkan
