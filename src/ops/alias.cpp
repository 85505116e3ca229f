// A window is found by applying the ordinary view function to a tensor of positions, so no view is
// written twice.
#include "plait/detail/alias.h"

#include <algorithm>

#include "base/fail.h"
#include "graph/graph.h"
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

}  // namespace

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
  if (window_ == nullptr) return tape::mode().records ? base() : detach(base());
  *base_ = contiguous(*base_);
  return primitive::view_at(*base_, *window_);
}

Tensor Alias::positions() const {
  Tensor all = primitive::iota(device(), base().shape());
  if (window_ == nullptr) return all;
  return primitive::view(std::move(all), [&](const Layout& /*whole*/) { return *window_; });
}

std::optional<Alias> Alias::view(const std::function<Tensor(Tensor)>& rearrange) {
  Alias result;
  result.is_writable_ = is_writable_;
  const Tensor picked = rearrange(positions());
  if (picked.size() == 0) {
    result.own_ =
        tape::constant_of({&base(), 1}, primitive::unwritten(device(), dtype(), picked.shape()));
    return result;
  }
  if (!is_window(picked)) return std::nullopt;
  result.window_ = std::make_shared<Layout>(layout_of(picked));
  result.base_ = shared_base();
  return result;
}

Alias Alias::operator[](std::span<const Index> indices) {
  const auto is_integer = [](const Index& index) { return index.kind() == Index::Kind::integer; };
  const bool is_element =
      std::ssize(indices) == shape().size() && std::ranges::all_of(indices, is_integer);
  if (is_element || has_kind(indices, Index::Kind::tensor))
    return Alias(subscript(value(), indices));
  std::optional<Alias> part = view([&](Tensor x) { return subscript(std::move(x), indices); });
  if (!part) internal_error("a plain subscript was no view");
  return std::move(*part);
}

const std::shared_ptr<Tensor>& Alias::shared_base() {
  if (base_ == nullptr) base_ = std::make_shared<Tensor>(std::move(own_));
  return base_;
}

void Alias::leave_base() {
  if (window_ == nullptr) return;
  own_ = value();
  base_ = nullptr;
  window_ = nullptr;
}

const std::shared_ptr<Tensor>& Alias::cell() {
  leave_base();
  return shared_base();
}

void Alias::set_requires_grad(bool required) {
  if (is_view() && !required && !requires_grad()) return;
  // A refusal must come before a view is parted from its base.
  if (is_view()) value().set_requires_grad(required);
  cell()->set_requires_grad(required);
}

Tensor& Alias::writable_base() {
  if (!is_writable_) {
    fail<ValueError>(
        "write: this tensor is a read-only view, as broadcasts, diagonals and the parts of "
        "complex numbers are; write to a copy");
  }
  return base_ == nullptr ? own_ : *base_;
}

void Alias::write(std::span<const Index> indices, Operand value) {
  Tensor& target = writable_base();
  if (window_ == nullptr) {
    Selection(target, {indices.begin(), indices.end()}) = std::move(value);
  } else if (has_kind(indices, Index::Kind::tensor)) {
    Tensor part = seen();
    Selection(part, {indices.begin(), indices.end()}) = std::move(value);
    write({}, std::move(part));
  } else {
    const Tensor place = subscript(positions(), indices);
    Tensor values = fitted(target, std::move(value), place.shape());
    if (place.size() > 0) primitive::write_at(target, layout_of(place), std::move(values));
  }
}

void Alias::update(std::string_view name, Tensor result) {
  Tensor& target = writable_base();
  Tensor part = assignable(name, std::move(result), shape(), dtype());
  if (window_ != nullptr) {
    write({}, std::move(part));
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
  dlpack::Managed* managed = dlpack::share(base_ == nullptr ? own_ : *base_, part, stream);
  if (!is_writable_) managed->flags |= dlpack::kReadOnly;
  return managed;
}

}  // namespace plait::detail
