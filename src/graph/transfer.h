// Moving values between nodes and the host, and between devices. These take locks themselves, and
// wait without holding any.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "graph/graph.h"

namespace plait::graph {

/// A node's value, row-major in memory that stays as it is while this lives.
class Lease {
 public:
  /// Computes the value, and throws if it depends on a failure.
  explicit Lease(const Ref& node);

  kernel::Memory memory() const { return memory_; }
  std::int64_t byte_offset() const { return node_->layout.offset * itemsize(node_->dtype); }

  /// For a node on the host.
  std::span<const std::byte> bytes() const;

 private:
  Ref node_;
  kernel::Memory memory_;
};

/// A new node on the same memory as a stored one. Another dtype must be of the same size.
Ref alias_of(const Ref& stored, std::optional<DType> dtype = {});

/// The same, but one that writes leave alone rather than move.
Ref lease_of(const Ref& stored);

Ref upload(Graph& graph, DType dtype, const Shape& shape, std::span<const std::byte> from);
void download(const Ref& node, std::span<std::byte> to);
Ref transfer(const Ref& node, Graph& to);

}  // namespace plait::graph
