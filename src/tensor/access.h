// The library's way into a Tensor.
#pragma once

#include <utility>

#include "graph/graph.h"
#include "plait/tensor.h"

namespace plait {

[[noreturn]] void fail_no_value();

struct TensorAccess {
  static const graph::Ref& node(const Tensor& x) {
    if (!x.has_value()) fail_no_value();
    return x.node_;
  }
  static graph::Ref& node(Tensor& x) {
    if (!x.has_value()) fail_no_value();
    return x.node_;
  }
  static const std::shared_ptr<tape::Step>& history(const Tensor& x) { return x.history_; }
  static std::shared_ptr<tape::Step>& history(Tensor& x) { return x.history_; }

  static Tensor wrap(graph::Ref node) {
    Tensor x;
    x.node_ = std::move(node);
    return x;
  }
};

inline const graph::Ref& node_of(const Tensor& x) { return TensorAccess::node(x); }

/// Leaves `x` without a value. A parameter lives to the end of its caller's statement, and until
/// then its value would look held, and be stored.
inline graph::Ref take_node(Tensor& x) { return std::move(TensorAccess::node(x)); }

inline Tensor wrap(graph::Ref node) { return TensorAccess::wrap(std::move(node)); }

}  // namespace plait
