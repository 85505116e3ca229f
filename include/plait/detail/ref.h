// Not part of the API: the handle inside a Tensor.
#pragma once

#include <utility>

namespace plait::graph {

struct Node;

/// Keeps a node alive, and marks its value as one that a user may yet ask for.
class Ref {
 public:
  Ref() = default;
  /// Takes over a handle that has been counted already.
  explicit Ref(Node* node) : node_(node) {}
  Ref(const Ref& other) : node_(other.node_) {
    if (node_ != nullptr) retain(node_);
  }
  Ref(Ref&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~Ref() {
    if (node_ != nullptr) release(node_);
  }

  Node* get() const { return node_; }
  Node& operator*() const { return *node_; }
  Node* operator->() const { return node_; }

  /// Leaves the caller to account for the handle.
  Node* take() { return std::exchange(node_, nullptr); }

 private:
  static void retain(Node* node) noexcept;
  static void release(Node* node) noexcept;

  Node* node_ = nullptr;
};

}  // namespace plait::graph
