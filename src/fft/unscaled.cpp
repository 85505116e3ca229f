#include "fft/unscaled.h"

#include <utility>
#include <vector>

#include "base/dtypes.h"
#include "fft/portable.h"
#include "kernel/selective_fourier.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "runtime/registry.h"
#include "tensor/mapped_rules.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace plait::fft {
namespace {

/// Which of the first n / 2 + 1 terms of real numbers are their own mirror images, and so real.
Tensor is_own_mirror(std::int64_t n, const Tensor& beside) {
  const Tensor k = arange(n / 2 + 1, {index_dtype(beside), beside.device()});
  return (k == 0) | (k * 2 == n);
}

/// Each term counted once more for its mirror image.
Tensor with_mirrors(Tensor terms, std::int64_t n) {
  Tensor counts = astype(where(is_own_mirror(n, terms), 1, 2), real_type(terms.dtype()));
  return scaled(std::move(terms), std::move(counts));
}

bool has_kernel(Form form, const Tensor& x, const Shape& lengths) {
  runtime::Context& context = runtime::context_of(x.device());
  const runtime::Lock lock(context);
  if (context.backend().lacks(kernel::Extra::fourier)) return false;
  auto* selective = dynamic_cast<kernel::SelectiveFourier*>(&context.backend());
  const std::int64_t batch = element_count(sub_shape(x.shape(), 0, x.ndim() - lengths.size()));
  return selective == nullptr || selective->takes({form, complex_type(x.dtype()), batch, lengths});
}

/// The forward transform of complex numbers along the last axis.
Tensor of_rows(Tensor x) {
  const Shape length{x.shape(-1)};
  if (has_kernel(Form::forward, x, length))
    return wrap(graph::transform(Form::forward, take_node(x), length));
  const Autocast exact(std::nullopt);
  const AllowTf32 unrounded(false);
  return portable_transform(std::move(x));
}

/// Any transform, from the plainest kind.
Tensor row_by_row(Form form, Tensor x, const Shape& lengths) {
  const std::int64_t n = lengths.back();
  if (form == Form::to_real) {
    return real(of_rows(resized(conj(with_mirrors(std::move(x), n)), -1, n)));
  }
  const DType dtype = complex_type(x.dtype());
  x = form == Form::backward ? conj(std::move(x)) : astype(std::move(x), dtype);
  for (int axis = -1; axis >= -lengths.size(); --axis) {
    x = moveaxis(of_rows(moveaxis(std::move(x), axis, -1)), -1, axis);
    if (form == Form::from_real && axis == -1) x = resized(std::move(x), -1, n / 2 + 1);
  }
  return form == Form::backward ? conj(std::move(x)) : std::move(x);
}

Tensor compute(Form form, Tensor x, const Shape& lengths) {
  const std::int64_t n = lengths.back();
  if (x.size() == 0) {
    Shape shape = x.shape();
    shape.back() = form == Form::from_real ? n / 2 + 1 : n;
    return zeros(shape,
                 {(form == Form::to_real ? real_type : complex_type)(x.dtype()), x.device()});
  }
  if (form == Form::to_real)
    x = primitive::complex(real(x), where(is_own_mirror(n, x), 0, imag(x)));
  if (!has_kernel(form, x, lengths)) return row_by_row(form, std::move(x), lengths);
  return wrap(graph::transform(form, take_node(x), lengths));
}

/// A transform is linear, so this is its derivative.
Tensor adjoint(Form form, const Tensor& x, const Shape& lengths) {
  switch (form) {
    case Form::forward: return unscaled(Form::backward, x, lengths);
    case Form::backward: return unscaled(Form::forward, x, lengths);
    case Form::from_real:
      return real(unscaled(Form::backward, resized(x, -1, lengths.back()), lengths));
    case Form::to_real: break;
  }
  return with_mirrors(unscaled(Form::from_real, x, lengths), lengths.back());
}

}  // namespace

Tensor unscaled(Form form, Tensor x, const Shape& lengths) {
  tape::Entry entry(x);
  if (entry) {
    entry.set(tape::Formulas{
        [=](const tape::Visit& visit) { return Tensors{adjoint(form, visit.gradient(), lengths)}; },
        [=](const tape::Visit& /*visit*/, const Tensors& tangents) {
          return Tensors{unscaled(form, tangents[0], lengths)};
        }});
  }
  const auto of_all = [&](graph::Ref node) {
    Tensor result = compute(form, wrap(std::move(node)), lengths);
    return take_node(result);
  };
  return entry.finish(wrap(mapping::batched(take_node(x), of_all)));
}

Tensor resized(Tensor x, int axis, std::int64_t length) {
  axis = resolve_axis("fft", axis, x.ndim());
  if (length == x.shape(axis)) return x;
  if (length > x.shape(axis)) {
    std::vector<Padding> widths(x.ndim());
    widths[axis].after = length - x.shape(axis);
    return pad(std::move(x), widths);
  }
  std::vector<Index> indices(axis, Slice());
  indices.emplace_back(Slice(0, length));
  return subscript(std::move(x), indices);
}

Tensor scaled(Tensor x, Operand factor) {
  if (!is_complex(x.dtype())) return std::move(x) * std::move(factor);
  Tensor re = real(x) * factor;
  return primitive::complex(std::move(re), imag(std::move(x)) * std::move(factor));
}

}  // namespace plait::fft
