#include "planner/dataflow.h"

#include <numeric>
#include <utility>

namespace plait::planner {

void Dataflow::reset(const Request& request) {
  request_ = &request;
  walk_ = 0;
  dead_.clear();
  nodes_.clear();
  nodes_.resize(request.values.size());
  const std::int64_t* number = request.layouts.data();
  const Call* next_call = request.calls.data();
  for (ValueId id = 0; id < std::ssize(nodes_); ++id) {
    Node& node = nodes_[id];
    static_cast<Value&>(node) = request.values[id];
    node.id = id;
    for (int axis = 0; axis < node.rank; ++axis) node.layout.shape.push_back(*number++);
    node.size = element_count(node.shape());
    if (has_layout(node.kind)) {
      for (int axis = 0; axis < node.rank; ++axis) node.layout.strides.push_back(*number++);
      node.layout.offset = *number++;
    }
    if (node.kind == Kind::call) node.call = next_call++;
    if (node.has_outside_readers) ++node.uses;
    for (int i = 0; i < node.arity; ++i) {
      node.sources[i] = &nodes_[node.inputs[i]];
      ++node.sources[i]->uses;
    }
    if (node.kind == Kind::view || node.kind == Kind::result)
      node.next_dependent = std::exchange(node.input(0).first_dependent, &node);
  }
  list_readers();
}

void Dataflow::list_readers() {
  reader_starts_.assign(nodes_.size() + 1, 0);
  for (const Node& node : nodes_) {
    for (const Node* input : node.all_inputs()) ++reader_starts_[input->id];
  }
  std::inclusive_scan(reader_starts_.begin(), reader_starts_.end(), reader_starts_.begin());
  readers_.resize(reader_starts_.back());
  for (Node& node : nodes_) {
    for (const Node* input : node.all_inputs()) readers_[--reader_starts_[input->id]] = &node;
  }
}

void Dataflow::store(Node& node, std::int32_t storage, const Layout& layout) {
  if (!node.is_pending()) return;
  const auto place = [&](Node& placed, Layout at) {
    placed.kind = Kind::stored;
    placed.storage = storage;
    placed.layout = std::move(at);
    drop_inputs(placed);
  };
  place(node, {node.shape(), layout.strides, layout.offset});
  for (Node* view = node.first_dependent; view != nullptr; view = view->next_dependent) {
    if (view->kind == Kind::view) place(*view, view_of_stored(view->layout, node.layout));
  }
}

void Dataflow::add_unseen_inputs(const Node& node, std::vector<Node*>& nodes) const {
  for (Node* input : node.all_inputs()) {
    if (std::exchange(input->mark.walk, walk_) != walk_) nodes.push_back(input);
  }
}

void Dataflow::drop_use(Node& node) {
  --node.uses;
  if (!node.is_alive()) drop_inputs(node);
}

/// A list rather than recursion, so that a long chain needs no stack.
void Dataflow::drop_inputs(Node& node) {
  for (Node* reader = &node;; dead_.pop_back()) {
    for (; reader->arity > 0; --reader->arity) {
      Node& source = reader->input(reader->arity - 1);
      --source.uses;
      if (source.arity > 0 && !source.is_alive()) dead_.push_back(&source);
    }
    if (dead_.empty()) return;
    reader = dead_.back();
  }
}

}  // namespace plait::planner
