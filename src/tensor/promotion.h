// Which dtype and device an operation runs in. `name` is the operation that an error is blamed on.
#pragma once

#include <string_view>

#include "graph/graph.h"
#include "plait/tensor.h"

namespace plait {

/// The dtype of a scalar that has no tensor beside it.
DType default_dtype(Scalar::Kind kind);

/// `dtype`, or its 32-bit kin if the device of `x` lacks it.
DType nearest(DType dtype, const Tensor& x);
inline DType index_dtype(const Tensor& x) { return nearest(int64, x); }

/// Two scalars go to the device of `beside` or, without that, to the default one.
DType promote(const Operand& a, const Operand& b, const Tensor* beside = nullptr);

/// The default float in place of a bool or an integer.
DType floating(DType dtype);

/// Kernels add up and multiply many values in these dtypes alone.
DType accumulator_type(DType dtype, const Tensor& beside);
/// That of a sum or product, unless another is asked for.
DType total_type(const Tensor& x);

/// Moves and casts, in the order that needs nothing but `dtype` of the device.
Tensor converted(Tensor x, DType dtype, Device device);

/// The same for row-major elements of dtype `from` in the host's memory.
Tensor uploaded(std::string_view name, std::span<const std::byte> bytes, DType from,
                const Shape& shape, DType dtype, Device device);

[[noreturn]] void fail_dtype(std::string_view name, DType dtype);

/// Throws DeviceError unless the two are on one device.
void check_same_device(std::string_view name, const graph::Node& a, const graph::Node& b);

/// That of whichever is a tensor, or else the default.
graph::Graph& common_graph(std::string_view name, const Operand& a, const Operand& b);

/// Whether an integer dtype holds a real number once it is truncated. No dtype holds NaN.
bool holds_truncated(DType dtype, double value);

/// Throws OverflowError for a number beyond the range of an integer dtype, ValueError for NaN in
/// one, and DTypeError for a complex scalar that would lose a part.
void check_fits(std::string_view name, const Scalar& value, DType dtype);

/// The operand as a tensor of `dtype`. A scalar becomes a constant on `graph`.
Tensor as_tensor(std::string_view name, Operand operand, DType dtype, graph::Graph& graph);

/// The result of a compound assignment to a tensor of this shape and dtype, cast to the dtype.
/// Throws if it is larger, or of a higher kind.
Tensor assignable(std::string_view name, Tensor result, const Shape& shape, DType dtype);

struct Pair {
  Tensor a;
  Tensor b;
};

/// Both operands as tensors of `dtype` on their device.
Pair as_tensors(std::string_view name, Operand a, Operand b, DType dtype);

}  // namespace plait
