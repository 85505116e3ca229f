#include "graph/direct_evaluator.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <numeric>

#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "base/environment.h"
#include "base/fail.h"
#include "kernel/fault_points.h"
#include "plait/settings.h"
#include "planner/costs.h"
#include "runtime/observer.h"

namespace plait::graph {
namespace {

using kernel::Direct;
using kernel::HostArray;

/// How many elements a formula may pass from one operation to the next. With more, fusing them
/// saves more time than a plan takes to find.
constexpr std::int64_t kMaxIntermediates = 16'384;

/// In additions. More work than this is worth sharing between threads.
constexpr std::int64_t kMaxWork = 300'000;

/// One map of whole arrays needs no slot and no stage, so it may be as large as a kernel that one
/// thread would run. Complex ones are shared between threads, since a kernel would take their
/// parts apart, until their results are better written past the cache.
constexpr std::int64_t kMaxLoneBytes = 384 * kKiB;
constexpr std::int64_t kMaxLoneComplexBytes = 16 * kMiB;

/// A map in place goes by way of a copy, which beyond this costs more than another buffer.
constexpr std::int64_t kMaxDonatedBytes = 2 * kKiB;

std::atomic<bool>& enabled_setting() {
  static std::atomic<bool> setting = [] {
    const std::string value = environment("PLAIT_DIRECT").value_or("1");
    if (value != "0" && value != "1") fail<ValueError>("PLAIT_DIRECT: '{}' is not 0 or 1", value);
    return value == "1";
  }();
  return setting;
}

/// Gives a pending node the strides that it will have once it is stored. Until then they are
/// unused.
const Layout& lay_out(Node& node) {
  Layout& layout = node.layout;
  layout.strides = layout.shape;
  std::int64_t stride = 1;
  for (int axis = layout.rank() - 1; axis >= 0; --axis)
    stride *= std::exchange(layout.strides[axis], stride);
  return layout;
}

/// That of the real or the imaginary parts of complex numbers.
Layout layout_of_part(Layout layout, int part) {
  for (std::int64_t& stride : layout.strides) stride *= 2;
  layout.offset = 2 * layout.offset + part;
  return layout;
}

/// A view has its whole input stored, which must not be much more than was asked for.
bool has_direct_loop(const Node& node) {
  switch (node.kind) {
    case Kind::view: {
      const Node& input = node.input(0);
      return 2 * node.size > input.size || input.is_held() || input.uses > 1;
    }
    case Kind::reduce:
      return node.op != kernel::Op::complex_prod && node.input(0).kind != Kind::constant;
    case Kind::gather: return false;
    default: return !is_call(node.kind);
  }
}

bool is_lone_map(const Node& node) {
  if (node.kind != Kind::map || Graph::is_queued(node) || node.shape().size() > Direct::kMaxRank)
    return false;
  const bool changes_sign = node.op == kernel::Op::abs || node.op == kernel::Op::negative;
  const auto fits = [&](const Node& each) {
    return (changes_sign || !is_half(each.dtype)) &&
           each.bytes() < (is_complex(node.dtype) ? kMaxLoneComplexBytes : kMaxLoneBytes);
  };
  const auto is_whole = [&](const Edge& edge) {
    const Node& input = *edge.source;
    if (input.kind == Kind::constant) return !is_half(input.dtype);
    return input.kind == Kind::stored && input.size == node.size && fits(input) &&
           is_row_major(input.layout) && (input.is_held() || input.uses > 1);
  };
  return node.size > 0 && fits(node) && std::ranges::all_of(node.inputs(), is_whole) &&
         (is_complex(node.dtype) || node.size * planner::cost_of(node) <= kMaxWork);
}

/// Whether its one reader is a concat that this walk has reached.
bool is_piece(const Node& node, std::uint64_t walk) {
  if (node.readers.empty()) return false;
  const Node& reader = *(*node.readers.begin()).reader;
  return reader.kind == Kind::concat && reader.mark.walk == walk;
}

/// The buffer of an input that dies with this map, if the result can take its place.
Storage* donated_storage(const Node& node) {
  if (node.kind != Kind::map || node.bytes() > kMaxDonatedBytes) return nullptr;
  for (const Edge& edge : node.inputs()) {
    const Node& input = *edge.source;
    if (input.kind != Kind::stored || input.is_held() || input.uses > 1) continue;
    Storage& storage = *input.storage;
    if (storage.node_count == 1 && !storage.buffer.is_borrowed() && input.size == node.size &&
        input.dtype == node.dtype && storage.buffer.bytes() == node.bytes() &&
        is_row_major(input.layout))
      return &storage;
  }
  return nullptr;
}

/// Whether writing `region` could change elements of `node` before they are read.
bool is_in_the_way(const Node& node, const Storage& storage, const Layout& region) {
  if (node.storage != &storage || node.layout == region) return false;
  const Span read = span_of(node.layout);
  const Span written = span_of(region);
  return read.low <= written.high && written.low <= read.high;
}

}  // namespace

bool direct_enabled() { return enabled_setting().load(std::memory_order_relaxed); }
void set_direct_enabled(bool enabled) { enabled_setting() = enabled; }

DirectEvaluator::DirectEvaluator(Graph& graph)
    : graph_(graph), loops_(dynamic_cast<Direct*>(&graph.context().backend())) {
  if (loops_ == nullptr) return;
  constexpr std::int64_t kBytes = (kMaxIntermediates + Direct::kMaxElements) * itemsize(complex128);
  // NOLINTNEXTLINE(*-avoid-c-arrays)
  scratch_ = std::make_unique_for_overwrite<Line[]>(kBytes / sizeof(Line) + kMaxNodes);
}

Direct* DirectEvaluator::loops() const {
  return loops_ != nullptr && direct_enabled() && !runtime::are_kernels_wanted() ? loops_ : nullptr;
}

void DirectEvaluator::count_launch(std::int64_t bytes_written) {
  reach(kernel::FaultPoint::launch);
  ++counters_.kernels_launched;
  counters_.bytes_written += bytes_written;
}

bool DirectEvaluator::try_store_pending(Node& node) {
  if (admits(node)) {
    count_launch(node.bytes());
    node.kind == Kind::constant ? store(node) : run(nullptr);
    return true;
  }
  if (loops() == nullptr || !may_run_now() || !is_lone_map(node)) return false;
  count_launch(node.bytes());
  for (const Edge& edge : node.inputs()) edge.source->mark = {walk_};
  store(node);
  return true;
}

/// What is queued must run first, and with fusion off each operation is a kernel.
bool DirectEvaluator::may_run_now() const { return graph_.queue().empty() && fusion_enabled(); }

bool DirectEvaluator::admits(Node& value) {
  if (loops() == nullptr) return false;
  walk_ = graph_.begin_walk();
  step_count_ = node_count_ = 0;
  largest_ = work_ = slot_bytes_ = 0;
  if (!admit(value)) return false;
  if (node_count_ > 0 && !may_run_now()) return false;
  slot_bytes_ = round_up(slot_bytes_, sizeof(Line));
  return work_ <= kMaxWork && (step_count_ - 1) * largest_ <= kMaxIntermediates;
}

inline bool DirectEvaluator::admit(Node& node) {
  if (node.mark.walk == walk_) return true;
  node.mark = {walk_};
  return takes(node) && (node.kind == Kind::stored || admit_pending(node));
}

/// A piece of a concat is computed into its place, and so is no step of its own. Nor is a view,
/// which gets its place once its input is stored.
bool DirectEvaluator::admit_pending(Node& node) {
  if (Graph::is_queued(node)) return false;
  if (node.kind == Kind::constant) return true;
  if (++node_count_ > kMaxNodes || !has_direct_loop(node)) return false;
  for (const Edge& edge : node.inputs()) {
    if (!admit(*edge.source)) return false;
    if (node.kind != Kind::view) ++edge.source->mark.inner_uses;
  }
  if (is_piece(node, walk_) || node.kind == Kind::view) return true;
  steps_[step_count_++] = &node;
  largest_ = std::max(largest_, node.size);
  slot_bytes_ = std::max(slot_bytes_, node.bytes());
  work_ += node.size * planner::cost_of(node);
  return true;
}

/// Handles on `unwanted`, which may be null, do not count.
void DirectEvaluator::run(const Node* unwanted) {
  taken_slots_ = 0;
  for (Node* node : std::span(steps_).first(step_count_)) {
    if ((node->is_held() && node != unwanted) || node->uses > node->mark.inner_uses) {
      store(*node);
      continue;
    }
    const int index = node->mark.index = std::countr_one(taken_slots_);
    taken_slots_ |= std::uint64_t{1} << index;
    compute(*node, {slot(index), node->dtype, &lay_out(*node)});
  }
}

void DirectEvaluator::store(Node& node) {
  if (Storage* donated = donated_storage(node)) {
    donated->packed.reset();
    compute(node, {static_cast<std::byte*>(donated->memory()), node.dtype, &lay_out(node)});
    graph_.store(node, *donated, node.layout);
    return;
  }
  auto storage = std::make_unique<Storage>(graph_.context().allocate(node.bytes()));
  compute(node, {static_cast<std::byte*>(storage->buffer.memory()), node.dtype, &lay_out(node)});
  graph_.store(node, std::move(storage), node.layout);
}

void DirectEvaluator::write(Node& value, Storage& storage, const Layout& region) {
  const HostArray out{static_cast<std::byte*>(storage.memory()), value.dtype, &region};
  count_launch(element_count(region.shape) * itemsize(value.dtype));
  const bool is_unwanted = value.handles == 1 && value.uses == 0;
  const bool goes_straight = is_unwanted && (value.kind == Kind::map || value.kind == Kind::copy) &&
                             std::ranges::none_of(value.inputs(), [&](const Edge& edge) {
                               return is_in_the_way(*edge.source, storage, region);
                             });
  if (goes_straight) --step_count_;
  run(is_unwanted ? &value : nullptr);
  if (goes_straight) {
    compute(value, out);
  } else if (is_in_the_way(value, storage, region)) {
    const Layout in_order = row_major(value.shape());
    const HostArray spare{slot(0), value.dtype, &in_order};
    loops_->copy(spare, array_of(value));
    loops_->copy(out, spare);
  } else {
    loops_->copy(out, array_of(value));
  }
}

HostArray DirectEvaluator::array_of(Node& node, int input) {
  if (node.kind == Kind::stored)
    return {static_cast<std::byte*>(node.storage->memory()), node.dtype, &node.layout};
  if (node.kind != Kind::constant) return {slot(node.mark.index), node.dtype, &node.layout};
  void* parts = node.value.data();
  if (node.dtype == complex64) {
    complex64_constants_[input] = {static_cast<std::uint32_t>(node.value[0]),
                                   static_cast<std::uint32_t>(node.value[1])};
    parts = complex64_constants_[input].data();
  }
  return {static_cast<std::byte*>(parts), node.dtype, &one_element_};
}

/// `out` is row-major for a reduction and for positions.
void DirectEvaluator::compute(Node& node, const HostArray& out) {
  switch (node.kind) {
    case Kind::map: {
      std::array<HostArray, 3> inputs;
      for (int i = 0; i < node.arity; ++i) inputs[i] = array_of(node.input(i), i);
      loops_->map(node.op, out, std::span(inputs).first(node.arity));
      break;
    }
    case Kind::copy: loops_->copy(out, array_of(node.input(0))); break;
    case Kind::stored:
    case Kind::constant: loops_->copy(out, array_of(node)); break;
    case Kind::reduce:
      loops_->reduce(node.op, out.first(), array_of(node.input(0)), node.axes);
      break;
    case Kind::iota: {
      auto* const first = reinterpret_cast<std::int64_t*>(out.first());
      std::iota(first, first + node.size, std::int64_t{0});
      break;
    }
    case Kind::concat: compute_pieces(node, out); break;
    default: compute_parts(node, out);
  }
  for (const Edge& edge : node.inputs()) {
    Node::Mark& mark = edge.source->mark;
    if (mark.index >= 0 && --mark.inner_uses == 0) taken_slots_ ^= std::uint64_t{1} << mark.index;
  }
}

void DirectEvaluator::compute_parts(Node& node, const HostArray& out) {
  if (node.kind != Kind::complex) {
    const HostArray whole = array_of(node.input(0));
    const Layout part = layout_of_part(*whole.layout, node.kind == Kind::imag ? 1 : 0);
    loops_->copy(out, {whole.memory, node.dtype, &part});
    return;
  }
  for (const int i : {0, 1}) {
    const Layout part = layout_of_part(*out.layout, i);
    loops_->copy({out.memory, real_type(out.dtype), &part}, array_of(node.input(i)));
  }
}

void DirectEvaluator::compute_pieces(Node& concat, const HostArray& out) {
  Layout place = *out.layout;
  for (const Edge& edge : concat.inputs()) {
    const std::int64_t extent = place.shape[concat.axis] = edge.source->shape()[concat.axis];
    compute(*edge.source, {out.memory, out.dtype, &place});
    place.offset += extent * place.strides[concat.axis];
  }
}

}  // namespace plait::graph
