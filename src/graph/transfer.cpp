#include "graph/transfer.h"

#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "base/words.h"
#include "graph/anomalies.h"
#include "graph/check.h"
#include "graph/direct_access.h"
#include "graph/evaluate.h"
#include "graph/evaluator.h"
#include "graph/record.h"
#include "runtime/watching.h"

namespace plait::graph {
namespace {

/// Up to this size, a copy on the host holds the lock for no longer than taking a lease would.
constexpr std::int64_t kBriefCopyBytes = 4 * kKiB;

bool is_host(const Graph& graph) { return graph.context().properties().is_host; }

bool try_brief_copy(Node& node, std::span<std::byte> to) {
  if (!is_host(*node.graph) || node.bytes() > kBriefCopyBytes) return false;
  const Lock lock(*node.graph);
  if (node.kind == Kind::constant) return false;
  evaluate(node);
  if (!is_row_major(node.layout)) return false;
  node.graph->context().download(to, node.storage->memory(),
                                 node.layout.offset * itemsize(node.dtype));
  return true;
}

/// Of one of a GPU's elements, from a copy of its page.
bool try_mirrored_copy(const Ref& node, std::span<std::byte> to) {
  if (is_host(*node->graph) || node->size != 1 || is_half(node->dtype) || is_complex(node->dtype))
    return false;
  if (const auto fetch = fetch_of_neighbours(node, 0)) fetch();
  Bits bits = 0;
  if (!try_read_element(node, 0, false, bits)) {
    const Lock lock(node);
    node->graph->evaluator().mirrors.note_wait();
    return false;
  }
  store_word(to.data(), bits, itemsize(node->dtype));
  return true;
}

}  // namespace

Ref alias_of(const Ref& stored, std::optional<DType> dtype) {
  Graph& graph = *stored->graph;
  const Lock lock(graph);
  Ref node = graph.make(Kind::stored, dtype.value_or(stored->dtype), stored->shape());
  node->fingerprint = stored->fingerprint;
  graph.store(*node, *stored->storage, stored->layout);
  return node;
}

Ref lease_of(const Ref& stored) {
  const Lock lock(stored);
  Ref node = alias_of(stored);
  node->leased = true;
  return node;
}

Lease::Lease(const Ref& node) {
  {
    const Lock lock(node);
    // A constant stays one, so that kernels go on taking it as a scalar.
    Ref value = node->kind == Kind::constant ? copy(node) : node;
    evaluate(*value);
    // A GPU's driver may be unable to copy from memory that is known only by its address.
    const bool is_foreign = value->storage->buffer.is_borrowed() && !is_host(*value->graph);
    if (!is_row_major(value->layout) || is_foreign) {
      value = copy(std::move(value));
      evaluate(*value);
    }
    node_ = lease_of(value);
    memory_ = node_->storage->memory();
  }
  verify_checks(node);
}

std::span<const std::byte> Lease::bytes() const {
  return {static_cast<const std::byte*>(memory_) + byte_offset(),
          static_cast<std::size_t>(node_->bytes())};
}

Ref upload(Graph& graph, DType dtype, const Shape& shape, std::span<const std::byte> from) {
  Ref node = unwritten(graph, dtype, shape);
  graph.context().upload(node->storage->buffer, 0, from);
  if (FingerprintScope::is_open()) mix_fingerprint(*node, from);
  return node;
}

void download(const Ref& node, std::span<std::byte> to) {
  if (runtime::is_detecting()) check_anomaly(node);
  if (try_brief_copy(*node, to) || try_mirrored_copy(node, to)) return;
  const Lease lease(node);
  node->graph->context().download(to, lease.memory(), lease.byte_offset());
}

Ref transfer(const Ref& node, Graph& to) {
  // A broadcast or a constant crosses as its distinct elements.
  Ref distinct;
  std::uint64_t fingerprint = 0;
  {
    const Lock lock(node);
    fingerprint = node->fingerprint;
    if (node->kind != Kind::constant) {
      evaluate(*node);
      distinct = distinct_view(node);
    } else {
      distinct = view(
          node, [&](const Layout& layout) { return row_major(Shape::filled(layout.rank(), 1)); });
    }
  }
  if (!is_host(*distinct->graph)) {
    Ref staged = unwritten(Graph::of("cpu"), node->dtype, distinct->shape());
    download(distinct, {static_cast<std::byte*>(staged->storage->memory()),
                        static_cast<std::size_t>(staged->bytes())});
    distinct = std::move(staged);
  }
  if (distinct->graph != &to) {
    distinct = upload(to, node->dtype, distinct->shape(), Lease(distinct).bytes());
  }
  const Lock lock(to);
  Ref moved = view(std::move(distinct),
                   [&](const Layout& layout) { return broadcast_layout(layout, node->shape()); });
  moved->fingerprint = fingerprint;
  return moved;
}

}  // namespace plait::graph
