// A window is found by applying the ordinary view function to a tensor of positions, or to a layout
// of them, so no view is written twice.
#include "plait/detail/alias.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/interrupt.h"
#include "graph/direct_access.h"
#include "graph/direct_evaluator.h"
#include "graph/graph.h"
#include "graph/sharing.h"
#include "graph/small_product.h"
#include "graph/transfer.h"
#include "ops/subscript.h"
#include "ops/views.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/detail/short_dot.h"
#include "plait/elementwise.h"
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

Device host() {
  static const Device device = "cpu";
  return device;
}

/// See Number::gpu.
std::uint16_t gpu_of(const graph::Node& node) {
  const runtime::Context& context = node.graph->context();
  return context.properties().is_host ? 0 : std::bit_cast<std::uint16_t>(context.device());
}

Device device_of(Number number) {
  return number.gpu == 0 ? host() : std::bit_cast<Device>(number.gpu);
}

Tensor tensor_of(Number number) {
  graph::Graph& graph = graph::Graph::of(device_of(number));
  return wrap(graph::element_constant(graph, number.dtype, number.bits));
}

bool is_small(const Shape& shape, const Tensor& base) {
  return graph::DirectEvaluator::takes(base.dtype(), shape) &&
         node_of(base)->graph->context().properties().is_host;
}

void narrow_to_part(dlpack::View& view, bool is_imaginary) {
  constexpr std::uint8_t kFloat = 2;
  view.element = {kFloat, static_cast<std::uint8_t>(view.element.bits / 2), 1};
  if (is_imaginary) view.data = static_cast<std::byte*>(view.data) + view.element.bits / 8;
  for (int axis = 0; axis < view.rank; ++axis) view.strides[axis] *= 2;
}

bool is_position(const Index& index) { return index.kind() == Index::Kind::integer; }

Shape positions_in(std::span<const Index> integers) {
  Shape positions;
  for (const Index& index : integers) positions.push_back(index.position());
  return positions;
}

const Shape no_axes;

bool may_dot(const Alias& a, const Alias& b) {
  const DType dtype = a.dtype();
  const auto is_plain_vector = [&](const Alias& x) {
    return x.shape().size() == 1 && x.base().dtype() == dtype && !x.base().requires_grad();
  };
  return Number::holds(dtype) && dtype != bool_ && is_plain_vector(a) && is_plain_vector(b) &&
         a.shape()[0] == b.shape()[0] && (dtype != float32 || !tape::mode().autocast);
}

graph::Line line_of(Alias& x) {
  if (!x.is_view()) return {node_of(x.base()), 0, 1, x.shape()[0]};
  const Alias::Placement place = x.placement();
  return {node_of(x.base()), place.offset, place.strides[0], x.shape()[0]};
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

void Alias::make_tensor() const {
  if (number_ && !own_.has_value()) own_ = tensor_of(*number_);
}

inline Tensor& Alias::mutable_base() {
  if (number_) {
    make_tensor();
    number_.reset();
  }
  return base_ == nullptr ? own_ : *base_;
}

const Shape& Alias::shape() const {
  if (window_ != nullptr) return window_->shape;
  return number_ ? no_axes : node_of(base_ == nullptr ? own_ : *base_)->shape();
}

Device Alias::device() const { return number_ ? device_of(*number_) : base().device(); }

Layout Alias::window() const { return window_ == nullptr ? row_major(shape()) : *window_; }

Tensor Alias::value_with_history() const {
  const auto scope = tape::recording(true);
  return seen();
}

std::optional<Alias> Alias::grad() const {
  auto cell = is_view() || !requires_grad() ? nullptr : tape::history_of(base())->gradient_cell();
  return cell == nullptr ? std::nullopt : std::optional(Alias(std::move(cell)));
}

Tensor Alias::seen() const {
  if (part_ == Part::whole) return seen_whole();
  return part_ == Part::real ? real(seen_whole()) : imag(seen_whole());
}

/// What a write of `value` to a part leaves in the complex numbers.
Tensor Alias::with_other_part(std::span<const Index> indices, Operand value) const {
  const Tensor old = subscript(seen_whole(), indices);
  Tensor own = zeros(old.shape(), {dtype(), device()});
  Selection(own, {}) = std::move(value);
  return part_ == Part::real ? primitive::complex(std::move(own), imag(old))
                             : primitive::complex(real(old), std::move(own));
}

Tensor Alias::seen_whole() const {
  if (number_) return tensor_of(*number_);
  if (is_shared()) {
    const auto scope = tape::recording(tape::mode().records && !is_detached_);
    std::optional<ReadInPlace> copy_at_once;
    if (open_reads == 0) copy_at_once.emplace();
    Tensor part = read_shared(*base_, window());
    // A leaf must stay the leaf.
    if (window_ != nullptr || !tape::mode().records) return part;
    return tape::with_history(std::move(part), tape::history_of(*base_));
  }
  const bool is_recorded = requires_grad() && tape::mode().records;
  if (window_ != nullptr && !is_recorded) {
    if (graph::Ref part = graph::try_view(node_of(*base_), *window_); part.get() != nullptr)
      return wrap(std::move(part));
  }
  if (window_ != nullptr) *base_ = contiguous(*base_);
  Tensor whole = is_recorded ? base() : detach(base());
  return window_ == nullptr ? whole : primitive::view_at(std::move(whole), *window_);
}

Tensor Alias::positions() const {
  Tensor all = primitive::iota(device(), window_ == nullptr ? shape() : base().shape());
  if (window_ == nullptr) return all;
  return primitive::view(std::move(all), [&](const Layout& /*whole*/) { return *window_; });
}

Alias Alias::with_window(Layout&& window) {
  Alias result;
  result.refusal_ = refusal_;
  if (element_count(window.shape) == 0) {
    result.own_ = primitive::unwritten(device(), dtype(), window.shape);
    if (requires_grad()) result.own_ = tape::constant_of({&base(), 1}, result.own_);
    return result;
  }
  result.window_ = std::make_shared<Layout>(std::move(window));
  // One of NumPy's scalars has no memory that a view could share.
  result.base_ = is_scalar() ? std::make_shared<Tensor>(value()) : base_cell();
  result.is_of_parameter_ = is_of_parameter_;
  result.part_ = part_;
  result.is_detached_ = is_detached_ || !tape::mode().records;
  return result;
}

Alias Alias::twin() {
  if (number_ && is_scalar()) return Alias(*number_);
  Alias result;
  result.base_ = base_cell();
  result.window_ = window_;
  result.origin_ = origin_;
  result.part_ = part_;
  result.refusal_ = refusal_;
  result.is_array_ = is_array_;
  result.is_of_parameter_ = is_of_parameter_;
  result.is_detached_ = is_detached_;
  return result;
}

Alias Alias::part(Part which) {
  if (!is_complex(dtype())) fail<DTypeError>("part: {} has no two parts", dtype());
  Alias result = with_window(window());
  if (!result.is_view()) return Alias(real(result.value()));
  result.part_ = which;
  return result;
}

Alias::Placement Alias::placement() {
  const Layout own = window();
  return {base_cell().get(), own.offset, own.strides, itemsize(base().dtype())};
}

Alias Alias::strided(const Shape& shape, const Shape& strides) {
  check_shape("as_strided", shape);
  if (strides.size() != shape.size())
    fail<ValueError>("as_strided: shape {} does not go with {} strides", shape, strides.size());
  Layout layout{shape, strides, window().offset};
  if (element_count(shape) == 0) return with_window(std::move(layout));
  const std::int64_t size = base().size();
  bool strays = false;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) layout.strides[axis] = 0;
    const std::int64_t most = size / std::max<std::int64_t>(shape[axis] - 1, 1);
    strays = strays || layout.strides[axis] > most || layout.strides[axis] < -most;
  }
  if (strays || span_of(layout).low < 0 || span_of(layout).high >= size)
    fail<ValueError>("as_strided: shape {} with these strides leaves the array's memory", shape);
  const bool repeats = may_repeat(layout);
  Alias result = with_window(std::move(layout));
  if (repeats) result.forbid_writes("its elements may overlap; write to a copy");
  return result;
}

std::optional<Alias> Alias::view(const std::function<Tensor(Tensor)>& rearrange) {
  const Tensor picked = rearrange(positions());
  if (picked.size() > 0 && !is_window(picked)) return std::nullopt;
  return with_window(layout_of(picked));
}

Alias Alias::transposed() {
  Layout layout = window();
  std::ranges::reverse(layout.shape);
  std::ranges::reverse(layout.strides);
  return with_window(std::move(layout));
}

std::optional<Alias> Alias::reshaped(const Shape& shape) {
  const Shape resolved = resolve_shape(this->shape(), shape);
  if (window_ == nullptr) return with_window(row_major(resolved));
  std::optional<Layout> layout = plait::reshaped(*window_, resolved);
  return layout ? std::optional(with_window(std::move(*layout))) : std::nullopt;
}

Alias Alias::operator[](std::span<const Index> indices) {
  const bool is_element =
      std::ssize(indices) == shape().size() && std::ranges::all_of(indices, is_position);
  if (is_element && !indices.empty() && !is_shared()) {
    if (const std::optional<Number> element = try_read(positions_in(indices)))
      return Alias(*element);
  }
  if (is_element || !is_plain(indices)) {
    const ReadInPlace in_place;
    return Alias(compacted(subscript(value(), indices)));
  }
  if (window_ != nullptr) return with_window(subscripted("index", *window_, indices));
  return with_window(subscripted("index", row_major(shape()), indices));
}

/// Row-major, in the base. Negative if there is no such element.
inline std::int64_t Alias::position_of(std::span<const std::int64_t> positions) const {
  const Shape& extents = shape();
  if (std::ssize(positions) != extents.size()) return -1;
  std::int64_t position = 0;
  for (int axis = 0; axis < extents.size(); ++axis) {
    const std::int64_t extent = extents[axis];
    const std::int64_t own = positions[axis] + (positions[axis] < 0 ? extent : 0);
    if (own < 0 || own >= extent) return -1;
    position =
        window_ == nullptr ? position * extent + own : position + own * window_->strides[axis];
  }
  return window_ == nullptr ? position : position + window_->offset;
}

inline std::optional<Number> Alias::try_read(std::int64_t position, bool may_evaluate) const {
  const Tensor& source = base();
  const graph::Ref& node = node_of(source);
  if (!Number::holds(node->dtype) || (source.requires_grad() && tape::mode().records))
    return std::nullopt;
  graph::Bits bits = 0;
  if (!graph::try_read_element(node, position, may_evaluate, bits)) return std::nullopt;
  return Number{bits, node->dtype, false, gpu_of(*node)};
}

std::optional<Number> Alias::try_read(std::span<const std::int64_t> positions) const {
  const std::int64_t position = position_of(positions);
  return position < 0 ? std::nullopt : try_read(position, true);
}

std::optional<Number> Alias::try_number(bool may_evaluate) const {
  if (number_ || !shape().empty()) return number_;
  return try_read(window_ == nullptr ? 0 : window_->offset, may_evaluate);
}

bool Alias::try_write(std::span<const std::int64_t> positions, Number value) {
  const std::int64_t position = position_of(positions);
  if (position < 0 || !is_writable() || base().requires_grad()) return false;
  const graph::Ref& node = node_of(mutable_base());
  if (!value.is_weak && value.gpu != gpu_of(*node)) return false;
  const std::optional<Number> element = stored_as(node->dtype, value);
  return element && graph::try_write_element(node, position, element->bits);
}

bool Alias::try_write(std::span<const Index> indices, Operand value) {
  if (!is_writable() || base().requires_grad() || part_ != Part::whole) return false;
  return plait::try_write(mutable_base(), window_.get(), indices, value);
}

bool Alias::try_update(Tensor (*function)(Operand, Operand), Operand other) {
  if (!is_writable() || base().requires_grad() || is_shared() || !is_small(shape(), base()))
    return false;
  const bool is_plain_operand =
      other.is_scalar() || !(other.tensor().requires_grad() || is_mapped(other.tensor()));
  if (part_ != Part::whole || !is_plain_operand || is_mapped(base())) return false;
  Tensor result = assignable("update", function(value(), std::move(other)), shape(), dtype());
  Tensor& target = mutable_base();
  if (window_ != nullptr) return graph::try_write(node_of(target), *window_, node_of(result));
  target = std::move(result);
  return true;
}

Tensor Alias::try_take(const Tensor& indices) const {
  return is_shared() || !is_small(indices.shape(), indices) ? Tensor()
                                                            : plait::try_take(value(), indices);
}

std::function<void()> Alias::fetch_of_neighbours(std::span<const Index> indices) const {
  if (number_ || !Number::holds(base().dtype()) || (base().requires_grad() && tape::mode().records))
    return {};
  if (!std::ranges::all_of(indices, is_position)) return {};
  const std::int64_t position = position_of(positions_in(indices));
  return position < 0 ? nullptr : graph::fetch_of_neighbours(node_of(base()), position);
}

const std::shared_ptr<Tensor>& Alias::base_cell() {
  if (base_ == nullptr) base_ = std::make_shared<Tensor>(std::exchange(mutable_base(), {}));
  return base_;
}

void Alias::leave_base() {
  if (window_ == nullptr) return;
  own_ = value();
  base_ = nullptr;
  window_ = nullptr;
  part_ = Part::whole;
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
  return mutable_base();
}

void Alias::write(std::span<const Index> indices, Operand value) {
  Tensor& target = writable_base(!value.is_scalar() && value.tensor().requires_grad());
  if (part_ != Part::whole) value = with_other_part(indices, std::move(value));
  if (window_ == nullptr) {
    Selection(target, {indices.begin(), indices.end()}) = std::move(value);
  } else {
    write_to_view(target, *window_, indices, std::move(value));
  }
}

void Alias::update(std::string_view name, Tensor result) {
  Tensor& target = writable_base(result.requires_grad());
  Tensor part = assignable(name, std::move(result), shape(), dtype());
  if (part_ != Part::whole) part = with_other_part({}, std::move(part));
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

bool Alias::is_part_of(const Alias& whole, std::span<const Index> indices) const {
  return is_view() && base_ == whole.base_ && part_ == whole.part_ &&
         *window_ == subscripted("at", whole.window(), indices);
}

dlpack::Managed* Alias::share(std::optional<void*> stream) {
  const Layout part = window();
  dlpack::Managed* managed = dlpack::share(*base_cell(), part, stream, dlpack::Terms::shared);
  if (part_ != Part::whole) narrow_to_part(managed->view, part_ == Part::imaginary);
  is_array_ = true;
  if (!is_writable()) managed->flags |= dlpack::kReadOnly;
  return managed;
}

std::optional<Number> try_dot(Alias& a, Alias& b) {
  graph::Bits bits = 0;
  if (!may_dot(a, b) || !graph::try_dot(line_of(a), line_of(b), bits)) return std::nullopt;
  return Number{bits, a.dtype(), false, gpu_of(*node_of(a.base()))};
}

std::function<void()> fetch_for_dot(Alias& a, Alias& b) {
  return may_dot(a, b) ? graph::fetch_for_dot(line_of(a), line_of(b)) : nullptr;
}

Tensor complex_of(Tensor real, Tensor imag) {
  if (real.dtype() != imag.dtype() || (real.dtype() != float32 && real.dtype() != float64))
    fail<DTypeError>("complex: parts of {} and {} make none", real.dtype(), imag.dtype());
  return primitive::complex(std::move(real), std::move(imag));
}

bool try_evaluate(const Tensor& x) { return graph::try_evaluate(node_of(x)); }

bool is_small_and_ready(const Tensor& x) {
  return is_small(x.shape(), x) && graph::can_evaluate_briefly(node_of(x));
}

}  // namespace plait::detail
