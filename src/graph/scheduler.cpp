#include "graph/scheduler.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "base/fail.h"
#include "graph/costs.h"
#include "graph/fuser.h"

namespace plait::graph {
namespace {

/// More roots in a kernel share more loads, and crowd its registers.
constexpr std::size_t kMaxRoots = 8;

struct Destination {
  Storage* storage;
  const Layout* layout;
};

/// Whether each point of the loop loads from `storage` only what it stores through `map` itself.
/// `elsewhere` excuses loads from parts of it that are not being written.
template <class Elsewhere>
bool is_safe_in_place(Fuser& fuser, const Storage& storage, DType dtype, Loop::MapId map,
                      Elsewhere elsewhere) {
  return std::ranges::all_of(fuser.loads(), [&](const Fuser::Load& load) {
    if (load.node->storage != &storage || elsewhere(*load.node)) return true;
    return !load.is_gather && load.map == map && itemsize(load.node->dtype) == itemsize(dtype) &&
           fuser.loop().is_one_to_one(map);
  });
}

/// All reuse of buffers is decided here: an output takes over the buffer of an input that dies with
/// the kernel, if the two lie alike.
Storage* reusable_storage(Fuser& fuser, const Fuser::Output& output,
                          std::span<Storage* const> taken) {
  for (const Fuser::Load& load : fuser.loads()) {
    Storage& storage = *load.node->storage;
    if (load.map != output.map || storage.held_nodes > 0 || storage.buffer.is_borrowed() ||
        storage.buffer.bytes() != output.node->bytes() || std::ranges::count(taken, &storage) > 0) {
      continue;
    }
    bool dies = true;
    for (const Node& node : storage.nodes) dies = dies && fuser.dies_with_kernel(node);
    if (dies && is_safe_in_place(fuser, storage, output.node->dtype, output.map,
                                 [](const Node&) { return false; })) {
      return &storage;
    }
  }
  return nullptr;
}

/// Runs the kernel that has been planned. False if it cannot write to `destination`.
bool launch(Graph& graph, const Destination* destination) {
  Fuser& fuser = graph.fuser();
  const std::span<const Fuser::Output> outputs = fuser.outputs();
  std::vector<Storage*> storages;
  std::vector<std::unique_ptr<Storage>> fresh(outputs.size());
  storages.reserve(outputs.size());

  for (const Fuser::Output& output : outputs) {
    Node& node = *output.node;
    Loop::MapId map = output.map;
    Storage* storage = nullptr;
    if (destination != nullptr && storages.empty()) {
      const auto address = fuser.loop().compose(map, *destination->layout);
      if (!address) internal_error("a destination did not fit its value's loop");
      map = *address;
      storage = destination->storage;
      const auto elsewhere = [&](const Node& in) {
        return !may_overlap(in.layout, *destination->layout);
      };
      if (!is_safe_in_place(fuser, *storage, node.dtype, map, elsewhere)) return false;
    } else {
      storage = reusable_storage(fuser, output, storages);
    }
    if (storage == nullptr) {
      fresh[storages.size()] = std::make_unique<Storage>(graph.context().allocate(node.bytes()));
      storage = fresh[storages.size()].get();
    }
    storages.push_back(storage);
    fuser.builder().store(output.value, node.dtype, storage->memory(), map);
  }

  // Storing one output lets go of its inputs, which may be all that keeps another's buffer alive.
  Uses kept;
  kept.reserve(fuser.loads().size() + outputs.size());
  for (const Fuser::Load& load : fuser.loads()) kept.push(*load.node);
  for (const Fuser::Output& output : outputs) kept.push(*output.node);
  const bool is_all_fresh = std::ranges::count(fresh, nullptr, &std::unique_ptr<Storage>::get) == 0;
  graph.context().run(fuser.builder().finish(fuser.loop(), is_all_fresh));

  for (std::size_t i = 0; i < outputs.size(); ++i) {
    Node& node = *outputs[i].node;
    if (i == 0 && destination != nullptr) {
      graph.store(node, *storages[i], *destination->layout);
    } else if (!node.is_pending()) {
      continue;  // A view that another output has just given a place.
    } else if (fresh[i] != nullptr) {
      graph.store(node, std::move(fresh[i]), row_major(node.shape()));
    } else {
      graph.store(node, *storages[i], row_major(node.shape()));
    }
  }
  return true;
}

/// Plans the roots' kernel, first storing whatever it needs, and runs it.
bool run(std::span<Node*> roots, const Destination* destination) {
  Graph& graph = *roots.front()->graph;
  Fuser& fuser = graph.fuser();
  Uses waiting;
  while (true) {
    const bool at_roots = waiting.nodes().empty();
    std::span<Node*> next = at_roots ? roots : waiting.nodes().last(1);
    next = next.first(std::ranges::partition(next, &Node::is_pending).begin() - next.begin());
    const Destination* place = at_roots ? destination : nullptr;
    if (next.empty()) {
      if (at_roots) return destination == nullptr;
      waiting.pop();
    } else if (next[0]->kind == Kind::view && place == nullptr && prefers_stored_input(*next[0])) {
      waiting.push(next[0]->input(0));
    } else if (!fuser.plan(next)) {
      for (Node* node : fuser.prerequisites()) waiting.push(*node);
    } else {
      const bool launched = launch(graph, place);
      if (at_roots) return launched;
    }
  }
}

/// Marks all that is behind `root`, and tells whether any of it had been marked in this walk.
bool mark_ancestors(Node& root, std::uint64_t walk, bool commit) {
  std::vector<Node*> found{&root};
  const std::uint64_t own = root.graph->begin_walk();
  bool met = root.mark.walk == walk;
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (const Edge& edge : found[next]->inputs()) {
      Node& input = *edge.source;
      if (input.mark.walk == walk) {
        met = met || input.size >= root.size;
      } else if (input.mark.walk != own) {
        input.mark.walk = own;
        found.push_back(&input);
      }
    }
  }
  if (met || commit) {
    for (Node* node : found) node->mark.walk = walk;
  }
  return met;
}

/// The first of `nodes`, and those of the same shape that share work or loads with it.
std::vector<Node*> group_with_first(std::span<Node* const> nodes) {
  Node& first = *nodes.front();
  std::vector<Node*> group{&first};
  if (first.kind == Kind::view) return group;
  const std::size_t most =
      std::min<std::size_t>(kMaxRoots, first.graph->context().properties().max_operands / 2);
  std::uint64_t walk = 0;
  // Related nodes are recorded close together, and looking at all would take quadratic time.
  for (Node* other : nodes.subspan(1, std::min(nodes.size() - 1, 4 * kMaxRoots))) {
    if (other->arity == 0 || other->kind == Kind::view || other->shape() != first.shape()) continue;
    if (walk == 0) {
      walk = first.graph->begin_walk();
      mark_ancestors(first, walk, true);
    }
    if (mark_ancestors(*other, walk, false)) group.push_back(other);
    if (group.size() == most) break;
  }
  return group;
}

}  // namespace

void evaluate(std::span<Node* const> nodes) {
  if (nodes.size() == 1) {
    evaluate(*nodes.front());
    return;
  }
  std::vector<Node*> latest_first(nodes.begin(), nodes.end());
  std::ranges::sort(latest_first, std::greater(), &Node::serial);
  latest_first.erase(std::ranges::unique(latest_first).begin(), latest_first.end());
  // Earlier nodes tend to be behind later ones, whose kernels then store them in passing.
  for (std::size_t i = 0; i < latest_first.size(); ++i) {
    if (!latest_first[i]->is_pending()) continue;
    std::vector<Node*> group = group_with_first(std::span(latest_first).subspan(i));
    run(group, nullptr);
  }
}

void evaluate(Node& node) {
  Node* root = &node;
  if (node.is_pending()) run({&root, 1}, nullptr);
}

bool evaluate_into(Node& node, Storage& storage, const Layout& layout) {
  Node* root = &node;
  const Destination destination{&storage, &layout};
  return run({&root, 1}, &destination);
}

}  // namespace plait::graph
