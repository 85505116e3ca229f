#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <utility>

namespace plait {

/// A static that is never destroyed, so that tensors in other statics and threads that are still
/// running at exit can go on using it.
template <class T>
class Immortal {
 public:
  template <class... Args>
  explicit Immortal(Args&&... args)
      : value_(
            std::construct_at(reinterpret_cast<T*>(bytes_.data()), std::forward<Args>(args)...)) {}

  T& operator*() const { return *value_; }
  T* operator->() const { return value_; }

 private:
  alignas(T) std::array<std::byte, sizeof(T)> bytes_;
  T* value_;
};

/// A base for objects that others point at, or that own something with no empty state.
class Pinned {
 public:
  Pinned(const Pinned&) = delete;
  Pinned(Pinned&&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  Pinned& operator=(Pinned&&) = delete;

 protected:
  Pinned() = default;
  ~Pinned() = default;
};

}  // namespace plait
