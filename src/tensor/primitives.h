// The few operations that all others are made of. They take their arguments' dtypes as they are.
// Each records itself on the tape, and has a rule under `vmap`. `name` is the operation that a
// mismatch of shapes or devices is blamed on.
#pragma once

#include <cstdint>
#include <string_view>

#include "graph/calls.h"
#include "graph/record.h"
#include "plait/tensor.h"
#include "tensor/mapping.h"

namespace plait::primitive {

using kernel::Op;
using ScatterMode = kernel::Scatter::Mode;

Tensor constant(Device device, DType dtype, const Shape& shape, const Scalar& value);

/// Each element's position in row-major order, in the device's index dtype.
Tensor iota(Device device, const Shape& shape);

/// Memory that the caller must write all of before anything else sees it.
Tensor unwritten(Device device, DType dtype, const Shape& shape);

/// Scalar ops on real tensors of one dtype. A comparison gives bool.
Tensor map(Op op, Tensor x);
Tensor map(std::string_view name, Op op, Tensor a, Tensor b);
Tensor where(std::string_view name, Tensor condition, Tensor yes, Tensor no);
Tensor cast(Tensor x, DType dtype);

Tensor real(Tensor z);
Tensor imag(Tensor z);
/// From two tensors of float32, or of float64.
Tensor complex(Tensor real, Tensor imag);

Tensor copy(Tensor x);
Tensor view(Tensor x, graph::Relayout relayout);

/// The elements whose row-major positions `place` gives.
Tensor view_at(Tensor x, const Layout& place);

/// `shape` is that of the result. The axes hold more than one element.
Tensor reduce(Op op, Tensor x, AxisSet axes, const Shape& shape);

/// result[...] = source[..., indices[...]], where the other axes broadcast. The indices are in
/// range.
Tensor gather(Tensor source, Tensor indices);

/// `shape` is that of the result. The pieces have one dtype.
Tensor concat(Tensors pieces, int axis, const Shape& shape);

/// See tensor/mapping.h.
Tensor mapped(Tensor examples, mapping::Level level);
Tensor unmapped(Tensor x, mapping::Level level);

/// Becomes `attend` if `a` is a softmax of pending pairs.
Tensor contract(std::string_view name, Tensor a, Tensor b, graph::ContractionForm form);

/// The product of `softmax(scores) * factor` with `values`, in the dtype of those. `form` sums over
/// the scores' last axis alone. The factor requires no gradient, and may have no value.
Tensor attend(std::string_view name, Tensor scores, Tensor factor, Tensor values,
              const graph::ContractionForm& form);

/// See graph/pairs.h.
bool is_pairwise(const Tensor& x);

/// See graph/calls.h.
Tensor scan(Op op, Tensor x, int axis);
Tensor set_positions(Tensor mask, std::int64_t count);
std::array<Tensor, 2> sort(Tensor x, bool descending, bool with_indices);

/// See graph/write.h.
void write(Tensor& target, const Window& window, Tensor value);
void write_at(Tensor& target, const Layout& place, Tensor value);
void scatter(Tensor& target, const Layout& place, AxisSet indexed, Tensor indices, Tensor values,
             ScatterMode mode = ScatterMode::last_wins);

}  // namespace plait::primitive
