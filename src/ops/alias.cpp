// A window is found by applying the ordinary view function to a tensor of positions, so no view is
// written twice.
#include "plait/detail/alias.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/interrupt.h"
#include "graph/graph.h"
#include "graph/sharing.h"
#include "graph/transfer.h"
#include "ops/subscript.h"
#include "plait/autograd.h"
#include "plait/manipulation.h"
#include "tensor/access.h"
#include "tensor/dlpack.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace plait::detail {
namespace {

using graph::Kind;

bool is_window(const Tensor& positions) {
  const graph::Node& node = *node_of(positions);
  return (node.kind == Kind::view ? node.input(0) : node).kind == Kind::iota;
}

Layout layout_of(const Tensor& window) {
  const graph::Node& node = *node_of(window);
  return node.kind == Kind::view ? node.layout : row_major(node.shape());
}

bool has_kind(std::span<const Index> indices, Index::Kind kind) {
  return std::ranges::count(indices, kind, &Index::kind) > 0;
}

thread_local int open_reads = 0;
thread_local std::vector<graph::Ref> memory_being_read;

/// The elements of shared memory at these positions. They stay in place until a ReadInPlace ends.
Tensor read_shared(const Tensor& base, const Layout& window) {
  const graph::Ref& home = node_of(base);
  kernel::Backend& backend = home->graph->context().backend();
  backend.follow_other_streams();
  memory_being_read.push_back(graph::lease_of(home));
  // Kernels rely on a bool being 0 or 1, which other code's may not be.
  graph::Ref whole = graph::alias_of(home, base.dtype() == bool_ ? uint8 : base.dtype());
  Tensor part = primitive::view_at(
      tape::with_history(wrap(std::move(whole)), tape::history_of(base)), window);
  if (graph::FingerprintScope::is_open()) {
    // Only the values can tell whether the other side has written.
    std::vector<std::byte> bytes(node_of(part)->bytes());
    part.copy_bytes_to(bytes);
    graph::mix_fingerprint(*node_of(part), bytes);
  }
  return astype(std::move(part), base.dtype());
}

}  // namespace

ReadInPlace::ReadInPlace() { ++open_reads; }

ReadInPlace::~ReadInPlace() {
  --open_reads;
  for (const graph::Ref& memory : std::exchange(memory_being_read, {})) {
    graph::finish_readers(memory);
    const InterruptScope uninterrupted(nullptr);
    try {
      memory->graph->context().backend().synchronize();
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): a lost device reads nothing.
    }
  }
}

Alias Alias::sharing(Loan loan, bool is_writable) {
  const graph::Ref lease = std::move(loan.lease_);
  graph::Graph& graph = *lease->graph;
  const graph::Lock lock(graph);
  const Layout& layout = lease->layout;
  // Memory in any other order is a window on all that it spans.
  const bool is_whole = lease->size == 0 || is_row_major(layout);
  const Shape shape = is_whole ? layout.shape : Shape{span_of(layout).high + 1};
  graph::Ref whole = graph.make(Kind::stored, lease->dtype, shape);
  graph.store(*whole, *lease->storage, row_major(shape));

  Alias alias(std::make_shared<Tensor>(wrap(std::move(whole))));
  if (!is_whole) alias.window_ = std::make_shared<Layout>(layout);
  if (lease->size > 0) graph::start_sharing(TensorAccess::node(*alias.base_));
  if (!is_writable || (!is_whole && may_repeat(layout)))
    alias.forbid_writes("its owner's memory is read-only, or repeats; write to a copy");
  return alias;
}

bool Alias::is_base_shared() const { return graph::is_shared(node_of(*base_)); }

const Shape& Alias::shape() const { return window_ == nullptr ? base().shape() : window_->shape; }

Tensor Alias::value_with_history() const {
  const auto scope = tape::recording(true);
  return seen();
}

std::optional<Alias> Alias::grad() const {
  auto cell = is_view() || !requires_grad() ? nullptr : tape::history_of(base())->gradient_cell();
  return cell == nullptr ? std::nullopt : std::optional(Alias(std::move(cell)));
}

Tensor Alias::seen() const {
  if (is_shared()) {
    const auto scope = tape::recording(tape::mode().records && !is_detached_);
    const Layout window = window_ == nullptr ? row_major(shape()) : *window_;
    std::optional<ReadInPlace> copy_at_once;
    if (open_reads == 0) copy_at_once.emplace();
    Tensor part = read_shared(*base_, window);
    // A leaf must stay the leaf.
    if (window_ != nullptr || !tape::mode().records) return part;
    return tape::with_history(std::move(part), tape::history_of(*base_));
  }
  const bool is_recorded = requires_grad() && tape::mode().records;
  if (window_ != nullptr) *base_ = contiguous(*base_);
  Tensor whole = is_recorded ? base() : detach(base());
  return window_ == nullptr ? whole : primitive::view_at(std::move(whole), *window_);
}

Tensor Alias::positions() const {
  Tensor all = primitive::iota(device(), base().shape());
  if (window_ == nullptr) return all;
  return primitive::view(std::move(all), [&](const Layout& /*whole*/) { return *window_; });
}

std::optional<Alias> Alias::view(const std::function<Tensor(Tensor)>& rearrange) {
  // One of NumPy's scalars has no memory that a view could share.
  if (is_scalar()) return Alias(std::make_shared<Tensor>(value())).view(rearrange);
  Alias result;
  result.refusal_ = refusal_;
  const Tensor picked = rearrange(positions());
  if (picked.size() == 0) {
    result.own_ = primitive::unwritten(device(), dtype(), picked.shape());
    if (requires_grad()) result.own_ = tape::constant_of({&base(), 1}, result.own_);
    return result;
  }
  if (!is_window(picked)) return std::nullopt;
  result.window_ = std::make_shared<Layout>(layout_of(picked));
  result.base_ = base_cell();
  result.is_of_parameter_ = is_of_parameter_;
  result.is_detached_ = is_detached_ || !tape::mode().records;
  return result;
}

Alias Alias::operator[](std::span<const Index> indices) {
  const auto is_integer = [](const Index& index) { return index.kind() == Index::Kind::integer; };
  const bool is_element =
      std::ssize(indices) == shape().size() && std::ranges::all_of(indices, is_integer);
  if (is_element || has_kind(indices, Index::Kind::tensor)) {
    const ReadInPlace in_place;
    return Alias(compacted(subscript(value(), indices)));
  }
  std::optional<Alias> part = view([&](Tensor x) { return subscript(std::move(x), indices); });
  if (!part) internal_error("a plain subscript was no view");
  return std::move(*part);
}

const std::shared_ptr<Tensor>& Alias::base_cell() {
  if (base_ == nullptr) base_ = std::make_shared<Tensor>(std::move(own_));
  return base_;
}

void Alias::leave_base() {
  if (window_ == nullptr) return;
  own_ = value();
  base_ = nullptr;
  window_ = nullptr;
  is_of_parameter_ = is_detached_ = false;
}

const std::shared_ptr<Tensor>& Alias::cell() {
  leave_base();
  is_array_ = true;
  return base_cell();
}

void Alias::set_requires_grad(bool required) {
  if (is_view() && !required && !requires_grad()) return;
  // A refusal must come before a view is parted from its base.
  if (is_view()) value().set_requires_grad(required);
  cell()->set_requires_grad(required);
  if (is_parameter()) tape::mark_parameter(base());
}

void Alias::make_parameter() {
  is_of_parameter_ = is_array_ = true;
  tape::mark_parameter(base());
}

Alias Alias::snapshot() const {
  Alias copy(detach(value()));
  copy.origin_ = tape::history_of(base());
  copy.forbid_writes(
      "it is a snapshot from state_dict(), and a write would not reach the original; write to that "
      "under no_grad(), or put a new tensor in the dict and load it");
  return copy;
}

Tensor& Alias::writable_base(bool value_requires_grad) {
  if (!is_writable()) fail<ValueError>("write: this tensor is read-only: {}", refusal_);
  const bool is_recorded = tape::mode().records && (base().requires_grad() || value_requires_grad);
  if (is_recorded && is_of_parameter_) {
    fail<ValueError>(
        "write: recording this would make a parameter a result, which is trained no more; write "
        "to it under no_grad()");
  }
  if (is_recorded && is_detached_) {
    fail<ValueError>(
        "write: this view was made under no_grad(), so a write through it cannot be recorded; "
        "write under no_grad() too, or take the view again");
  }
  return base_ == nullptr ? own_ : *base_;
}

void Alias::write(std::span<const Index> indices, Operand value) {
  Tensor& target = writable_base(!value.is_scalar() && value.tensor().requires_grad());
  if (window_ == nullptr) {
    Selection(target, {indices.begin(), indices.end()}) = std::move(value);
  } else {
    write_to_view(target, *window_, indices, std::move(value));
  }
}

void Alias::update(std::string_view name, Tensor result) {
  Tensor& target = writable_base(result.requires_grad());
  Tensor part = assignable(name, std::move(result), shape(), dtype());
  if (window_ != nullptr) {
    write_to_view(target, *window_, {}, std::move(part));
  } else {
    tape::assign(target, std::move(part));
  }
}

bool Alias::runs_backwards() const {
  for (int axis = 0; is_view() && axis < window_->rank(); ++axis) {
    if (window_->strides[axis] < 0) return true;
  }
  return false;
}

bool Alias::is_same_view(const Alias& other) const {
  return base_ == other.base_ && window_ != nullptr && other.window_ != nullptr &&
         *window_ == *other.window_;
}

dlpack::Managed* Alias::share(std::optional<void*> stream) {
  const Layout part = window_ == nullptr ? row_major(shape()) : *window_;
  dlpack::Managed* managed = dlpack::share(*base_cell(), part, stream, dlpack::Terms::shared);
  is_array_ = true;
  if (!is_writable()) managed->flags |= dlpack::kReadOnly;
  return managed;
}

}  // namespace plait::detail
