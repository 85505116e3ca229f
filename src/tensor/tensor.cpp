// A tensor's properties, casts, and the ways its values come and go.
#include "plait/tensor.h"

#include <algorithm>

#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/transfer.h"
#include "runtime/registry.h"
#include "tensor/access.h"
#include "tensor/mapped_rules.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace plait {

void fail_no_value() {
  fail<ValueError>("tensor: it has no value; it was default-constructed or moved from");
}

const Shape& Tensor::shape() const { return node_of(*this)->shape(); }
std::int64_t Tensor::shape(int axis) const { return shape()[resolve_axis("shape", axis, ndim())]; }
std::int64_t Tensor::size() const { return node_of(*this)->size; }
DType Tensor::dtype() const { return node_of(*this)->dtype; }
Device Tensor::device() const { return node_of(*this)->graph->context().device(); }

Tensor astype(Tensor x, DType dtype) {
  const DType from = x.dtype();
  if (from == dtype) return x;
  node_of(x)->graph->context().require("astype", dtype);
  if (!is_complex(from) && !is_complex(dtype)) return primitive::cast(std::move(x), dtype);
  if (!is_complex(dtype) && dtype != bool_) {
    fail<DTypeError>("astype: {} to {} would drop the imaginary part; take real() or abs() first",
                     from, dtype);
  }
  const DType part = real_type(dtype);
  const auto cast_part = [&](Tensor t) {
    return t.dtype() == part ? std::move(t) : primitive::cast(std::move(t), part);
  };
  Tensor imag = is_complex(from) ? cast_part(primitive::imag(x))
                                 : primitive::constant(x.device(), part, {}, 0);
  Tensor real = cast_part(is_complex(from) ? primitive::real(std::move(x)) : std::move(x));
  if (dtype != bool_) return primitive::complex(std::move(real), std::move(imag));
  return primitive::map("astype", kernel::Op::bitwise_or, std::move(real), std::move(imag));
}

Tensor Tensor::to(Device device) const {
  if (device == this->device()) return *this;
  graph::Graph& graph = graph::Graph::of(device);
  graph.context().require("to", dtype());
  tape::Entry entry(*this);
  if (entry) entry.set(tape::Identity{});
  const auto transfer = [&](const graph::Ref& node) { return graph::transfer(node, graph); };
  Tensor moved = entry.finish(wrap(mapping::batched(node_, transfer)));
  if (moved.requires_grad() && history_->keeps_gradient) moved.set_requires_grad();
  return moved;
}

bool Tensor::can_transfer_to(Device device) const {
  try {
    return runtime::context_of(device).has(dtype());
  } catch (const DeviceError&) {
    return false;
  }
}

std::size_t Tensor::checked_size(std::size_t element_bytes) const {
  const std::int64_t bytes = size() * static_cast<std::int64_t>(element_bytes);
  if (bytes > runtime::context_of("cpu").properties().memory) {
    fail<OutOfMemoryError>("to_vector: no room on the host for {} bytes", bytes);
  }
  return size();
}

void Tensor::read(const char* name, DType as, void* out, std::size_t count) const {
  if (std::cmp_not_equal(count, size())) {
    fail<ShapeError>("{}: a tensor of shape {} has {} elements, not {}", name, shape(), size(),
                     count);
  }
  const std::span bytes(static_cast<std::byte*>(out), count * itemsize(as));
  if (count == 1 && as != dtype() && !is_complex(dtype())) {
    // One number is cast here rather than by a kernel.
    with_type(dtype(), [&]<class From>() {
      From value{};
      graph::download(node_, std::as_writable_bytes(std::span(&value, 1)));
      with_type(as, [&]<class To>() { *static_cast<To*>(out) = convert<To>(value); });
    });
    return;
  }
  const bool casts_there = node_->graph->context().has(as);
  graph::download(node_of(astype(casts_there ? *this : to("cpu"), as)), bytes);
}

void Tensor::copy_bytes_to(std::span<std::byte> out) const {
  if (std::ssize(out) != node_of(*this)->bytes()) {
    fail<ShapeError>("copy_bytes_to: the tensor has {} bytes, not {}", node_->bytes(), out.size());
  }
  graph::download(node_, out);
}

void Tensor::overwrite(DType from, const void* values, std::size_t count) {
  if (std::cmp_not_equal(count, size())) {
    fail<ShapeError>("copy_from: a tensor of shape {} has {} elements, not {}", shape(), size(),
                     count);
  }
  const std::span bytes(static_cast<const std::byte*>(values), count * itemsize(from));
  tape::assign(*this, uploaded("copy_from", bytes, from, shape(), dtype(), device()));
}

void Tensor::copy_from(const Tensor& source) & {
  if (source.shape() != shape()) {
    fail<ShapeError>("copy_from: cannot copy shape {} into shape {}", source.shape(), shape());
  }
  tape::assign(*this, converted(source, dtype(), device()));
}

void Tensor::fill(const Scalar& value) & {
  check_fits("fill", value, dtype());
  tape::assign(*this, primitive::constant(device(), dtype(), shape(), value));
}

}  // namespace plait
