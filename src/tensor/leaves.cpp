// Which tensors require gradients, the gradients that they keep, and the scopes of recording.
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "plait/autograd.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace plait {

tape::Mode& tape::mode() {
  thread_local Mode mode;
  return mode;
}

NoGrad::NoGrad() : outer_(std::exchange(tape::mode().records, false)) {}
NoGrad::~NoGrad() { tape::mode().records = outer_; }

Autocast::Autocast(std::optional<DType> dtype) : outer_(tape::mode().autocast) {
  if (dtype && !is_half(*dtype))
    fail<DTypeError>("autocast: takes bfloat16 or float16, not {}", *dtype);
  tape::mode().autocast = dtype;
}

Autocast::~Autocast() { tape::mode().autocast = outer_; }

AllowTf32::AllowTf32(bool allowed) : outer_(std::exchange(tape::mode().allows_tf32, allowed)) {}
AllowTf32::~AllowTf32() { tape::mode().allows_tf32 = outer_; }

Tensor detach(Tensor x) { return wrap(take_node(x)); }

Tensor& Tensor::set_requires_grad(bool required) & {
  if (!required) {
    history_ = nullptr;
    return *this;
  }
  if (!is_floating(dtype())) {
    fail<DTypeError>("requires_grad: {} has no gradients; cast the tensor to a floating dtype",
                     dtype());
  }
  if (history_ == nullptr) *this = tape::derived(*this, tape::Source{}, nullptr);
  history_->keeps_gradient = true;
  return *this;
}

Tensor Tensor::set_requires_grad(bool required) && {
  return std::move(set_requires_grad(required));
}

bool Tensor::is_leaf() const {
  return history_ == nullptr || std::holds_alternative<tape::Source>(history_->rule);
}

Tensor Tensor::grad() const {
  const auto cell = history_ == nullptr ? nullptr : history_->gradient_cell();
  return cell == nullptr ? Tensor() : detach(*cell);
}

void Tensor::set_grad(Tensor gradient) const {
  std::shared_ptr<Tensor> cell;
  if (gradient.has_value()) {
    if (history_ == nullptr)
      fail<ValueError>("grad: only a tensor that requires a gradient can be given one");
    if (gradient.shape() != shape()) {
      fail<ShapeError>("grad: a gradient of shape {} does not fit a tensor of shape {}",
                       gradient.shape(), shape());
    }
    if (gradient.dtype() != dtype()) {
      fail<DTypeError>("grad: a gradient of {} does not fit a tensor of {}", gradient.dtype(),
                       dtype());
    }
    check_same_device("grad", *node_, *node_of(gradient));
    if (is_mapped(gradient)) graph::fail_mapped();
    cell = std::make_shared<Tensor>(detach(std::move(gradient)));
  }
  if (history_ == nullptr) return;
  const std::lock_guard guard(history_->mutex);
  history_->gradient.swap(cell);
}

}  // namespace plait
