#include "graph/graph.h"

#include <utility>

#include "base/fail.h"
#include "graph/evaluator.h"
#include "graph/fingerprint.h"
#include "runtime/registry.h"

namespace plait::graph {
namespace {

/// Dead nodes kept for reuse: enough for several kernels' worth to skip the allocator.
constexpr std::size_t kSpareNodes = 1024;

using Siblings = Graph::Nodes;
using Readers = decltype(Node::readers);

constinit std::array<std::atomic<Graph*>, DeviceSlot::kCount> graphs{};

}  // namespace

void Ref::retain(Node* node) noexcept { node->handles.fetch_add(1, std::memory_order_relaxed); }

void Ref::release(Node* node) noexcept {
  // Only the last handle's going changes anything, so only that takes the lock.
  std::int32_t count = node->handles.load(std::memory_order_relaxed);
  while (count > 1) {
    if (node->handles.compare_exchange_weak(count, count - 1, std::memory_order_acq_rel)) return;
  }
  Graph& graph = *node->graph;
  const Lock lock(graph);
  graph.drop_handle(*node);
}

void fail_mapped() {
  fail<ValueError>(
      "vmap: a mapped tensor has a value for each example, so no branch, shape, plain number or "
      "array can be made from it; choose with where(), or return it from the function");
}

kernel::Memory Storage::memory() const {
  if (lost)
    fail<OutOfMemoryError>("tensor: there was no room to copy it out of another owner's memory");
  return buffer.memory();
}

Graph::Graph(runtime::Context& context)
    : context_(context), evaluator_(std::make_unique<Evaluator>(*this)) {
  spare_.reserve(kSpareNodes);
  lost_.lost = true;
}

Graph::~Graph() {
  for (Node* node : spare_) std::allocator<Node>().deallocate(node, 1);
}

Graph& Graph::of(Device device) {
  std::atomic<Graph*>& slot = graphs[DeviceSlot::of(device)];
  if (Graph* graph = slot.load(std::memory_order_acquire)) return *graph;
  runtime::Context& context = runtime::context_of(device);
  const runtime::Lock lock(context);
  // It is never destroyed, since tensors in statics may outlive any owner.
  if (slot == nullptr) slot = std::make_unique<Graph>(context).release();
  return *slot;
}

void Graph::for_each(FunctionRef<void(Graph&)> visit) {
  for (const std::atomic<Graph*>& slot : graphs) {
    if (Graph* graph = slot.load(std::memory_order_acquire)) visit(*graph);
  }
}

Ref Graph::make(Kind kind, DType dtype, const Shape& shape) {
  context_.require("tensor", dtype);
  if (spare_.empty()) spare_.push_back(std::allocator<Node>().allocate(1));
  Node* node = std::construct_at(spare_.back(), *this, kind, dtype, shape);
  spare_.pop_back();
  node->serial = ++serial_;
  if (FingerprintScope::is_open()) {
    mix_fingerprint(*node, static_cast<unsigned>(kind) << 8U | static_cast<unsigned>(dtype));
    for (const std::int64_t extent : shape) mix_fingerprint(*node, extent);
  } else {
    node->fingerprint = node->serial;
    mix_fingerprint(*node, reinterpret_cast<std::uintptr_t>(this));
  }
  Ref handle(node);
  if (runtime::is_watched() && kind != Kind::stored)
    evaluator_->provenance.pending[node] = {runtime::current_site(), runtime::is_detecting()};
  return handle;
}

void Graph::add_input(Node& reader, Node& source) {
  if (source.is_mapped()) fail_mapped();
  Edge& edge = reader.edges[reader.arity++];
  edge.source = &source;
  edge.reader = &reader;
  source.readers.push(edge);
  ++source.uses;
}

Ref Graph::hold(Node& node) {
  if (node.handles++ == 0 && node.storage != nullptr) {
    ++node.storage->held_nodes;
    review(*node.storage);
  }
  return Ref(&node);
}

void Graph::drop_handle(Node& node) noexcept {
  // Nobody can copy the last handle, so dropping that one needs no costly atomic subtraction.
  if (node.handles.load(std::memory_order_acquire) == 1) {
    node.handles.store(0, std::memory_order_relaxed);
  } else if (node.handles.fetch_sub(1, std::memory_order_acq_rel) > 1) {
    return;
  }
  if (node.storage != nullptr) {
    --node.storage->held_nodes;
    if (node.uses > 0) review(*node.storage);
  }
  if (node.uses > 0) return;
  detach(node);
  dead_.push(node);
  bury_dead();
}

void Graph::drop_use(Node& node) noexcept {
  if (--node.uses > 0 || node.is_held()) return;
  detach(node);
  dead_.push(node);
  bury_dead();
}

void Graph::store(Node& node, Storage& storage, const Layout& layout, std::int64_t shift) noexcept {
  const auto place = [&](Node& placed) {
    attach(placed, storage);
    placed.kind = Kind::stored;
    placed.pending = {};
    drop_inputs(placed);
  };
  // Its views may be all that keeps it alive.
  ++node.uses;
  detach(node);
  node.layout.strides = layout.strides;
  node.layout.offset = layout.offset + shift;
  node.call.reset();
  place(node);
  for (auto edge = node.readers.begin(); edge != node.readers.end();) {
    Node& reader = *(*edge).reader;
    ++edge;
    if (reader.kind != Kind::view) continue;
    reader.layout = view_of_stored(std::move(reader.layout), node.layout);
    place(reader);
  }
  bury_dead();
  drop_use(node);
}

void Graph::enqueue(Node& node, double work) {
  if (queue_.empty()) queue_totals_ = {.first_serial = serial_};
  queue_.push(node);
  ++queue_totals_.count;
  queue_totals_.work += work;
}

void Graph::clear_queue() noexcept {
  while (!queue_.empty()) Siblings::remove(*queue_.begin());
}

void Graph::attach(Node& node, Storage& storage) noexcept {
  node.storage = &storage;
  storage.nodes.push(node);
  ++storage.node_count;
  if (node.is_held()) ++storage.held_nodes;
  review(storage);
}

void Graph::detach(Node& node) noexcept {
  Storage* storage = std::exchange(node.storage, nullptr);
  if (Siblings::is_listed(node)) Siblings::remove(node);
  if (storage == nullptr) return;
  --storage->node_count;
  if (node.is_held()) --storage->held_nodes;
  review(*storage);
  if (!storage->nodes.empty() || storage->lost) return;
  evaluator_->provenance.forget(*storage);
  std::default_delete<Storage>()(storage);
}

void Graph::review(Storage& storage) noexcept {
  if (storage.held_nodes > 0 || storage.nodes.empty() || storage.lost) {
    forget_unreferenced(storage);
  } else if (!Unreferenced::is_listed(storage)) {
    unreferenced_.push(storage);
    ++unreferenced_count_;
    unreferenced_bytes_ += storage.buffer.bytes();
  }
}

void Graph::forget_unreferenced(Storage& storage) noexcept {
  if (!Unreferenced::is_listed(storage)) return;
  Unreferenced::remove(storage);
  --unreferenced_count_;
  unreferenced_bytes_ -= storage.buffer.bytes();
}

void Graph::drop_inputs(Node& node) noexcept {
  evaluator_->provenance.forget(node);
  for (; node.arity > 0; --node.arity) {
    Edge& edge = node.edges[node.arity - 1];
    Readers::remove(edge);
    Node& source = *edge.source;
    if (--source.uses > 0 || source.is_held()) continue;
    detach(source);
    dead_.push(source);
  }
}

/// A list rather than recursion, so that a long chain needs no stack.
void Graph::bury_dead() noexcept {
  while (!dead_.empty()) {
    Node& node = *dead_.begin();
    Siblings::remove(node);
    drop_inputs(node);
    std::destroy_at(&node);
    if (spare_.size() < kSpareNodes) {
      spare_.push_back(&node);
    } else {
      std::allocator<Node>().deallocate(&node, 1);
    }
  }
}

}  // namespace plait::graph
