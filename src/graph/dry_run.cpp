// The real scheduler runs on a copy of the pending graph, on a device that does nothing. So what is
// described is exactly what would happen.
#include "graph/dry_run.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <unordered_map>
#include <utility>

#include "graph/scheduler.h"

namespace plait::graph {
namespace {

class IdleBackend final : public kernel::Backend {
 public:
  explicit IdleBackend(kernel::Properties properties) : properties_(std::move(properties)) {
    properties_.memory = std::numeric_limits<std::int64_t>::max() / 2;
  }

  const kernel::Properties& properties() const override { return properties_; }
  kernel::Memory allocate(std::int64_t /*bytes*/) override { return &tokens_.emplace_back(); }
  void free(kernel::Memory /*memory*/, std::int64_t /*bytes*/) noexcept override {}
  void upload(kernel::Memory /*memory*/, std::int64_t /*offset*/,
              std::span<const std::byte> /*bytes*/) override {}
  void download(std::span<std::byte> /*bytes*/, kernel::Memory /*memory*/,
                std::int64_t /*offset*/) override {}
  void synchronize() override {}
  void run(const kernel::Program& /*kernel*/, kernel::Workspace /*workspace*/) override {}
  void run(const kernel::Contraction& /*kernel*/, kernel::Workspace /*workspace*/) override {}
  void run(const kernel::Scatter& /*kernel*/, kernel::Workspace /*workspace*/) override {}
  void run(const kernel::Scan& /*kernel*/, kernel::Workspace /*workspace*/) override {}
  void run(const kernel::Sort& /*kernel*/, kernel::Workspace /*workspace*/) override {}

 private:
  kernel::Properties properties_;
  std::deque<char> tokens_;
};

/// The root and all that is behind it, each after its inputs.
std::vector<Node*> ancestry(Node& root) {
  const std::uint64_t walk = root.graph->begin_walk();
  std::vector<Node*> nodes{&root};
  for (std::size_t next = 0; next < nodes.size(); ++next) {
    for (const Edge& edge : nodes[next]->inputs()) {
      if (std::exchange(edge.source->mark.walk, walk) != walk) nodes.push_back(edge.source);
    }
  }
  std::ranges::sort(nodes, {}, &Node::serial);
  return nodes;
}

}  // namespace

std::vector<kernel::AnyKernel> dry_run(const Ref& node) {
  const Lock lock(node);
  const runtime::Context& real = node->graph->context();
  runtime::Counters uncounted;
  runtime::Context context(real.device(), std::make_unique<IdleBackend>(real.properties()),
                           uncounted);
  Graph graph(context);

  const std::vector<Node*> originals = ancestry(*node);
  std::unordered_map<const Node*, Ref> copies;
  for (const Node* original : originals) {
    Ref copy = graph.make(original->kind, original->dtype, original->shape());
    copy->op = original->op;
    copy->axes = original->axes;
    copy->layout = original->layout;
    for (const Edge& edge : original->inputs()) Graph::add_input(*copy, *copies.at(edge.source));
    if (!original->is_pending()) {
      graph.store(*copy, std::make_unique<Storage>(context.allocate(1)), original->layout);
    }
    copies.emplace(original, std::move(copy));
  }

  // The copies are held, and read from outside, just where the originals are.
  Uses outside;
  for (const Node* original : originals) {
    Ref& copy = copies.at(original);
    if (copy->uses < original->uses) outside.push(*copy);
    if (!original->is_held()) copy = Ref();
  }

  const runtime::Trace trace;
  evaluate(*copies.at(node.get()));
  return trace.kernels();
}

}  // namespace plait::graph
