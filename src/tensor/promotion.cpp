#include "tensor/promotion.h"

#include <cmath>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/record.h"
#include "graph/transfer.h"
#include "plait/settings.h"
#include "tensor/access.h"

namespace plait {

DType default_dtype(Scalar::Kind kind) {
  switch (kind) {
    case Scalar::Kind::boolean: return bool_;
    case Scalar::Kind::integer: return int64;
    case Scalar::Kind::real: return default_float();
    case Scalar::Kind::complex: break;
  }
  return complex_type(default_float());
}

DType result_type(DType dtype, const Scalar& weak) {
  if (weak.kind() <= kind_of(dtype)) return dtype;
  return is_real_floating(dtype) ? complex_type(dtype) : default_dtype(weak.kind());
}

DType nearest(DType dtype, const Tensor& x) { return node_of(x)->graph->context().nearest(dtype); }

DType promote(const Operand& a, const Operand& b, const Tensor* beside) {
  if (!a.is_scalar() && !b.is_scalar()) return result_type(a.tensor().dtype(), b.tensor().dtype());
  const Operand& other = a.is_scalar() ? b : a;
  const DType own =
      other.is_scalar() ? default_dtype(other.scalar().kind()) : other.tensor().dtype();
  const DType dtype = result_type(own, (a.is_scalar() ? a : b).scalar());
  if (dtype != int64) return dtype;
  if (!other.is_scalar()) beside = &other.tensor();
  return beside != nullptr ? index_dtype(*beside)
                           : graph::Graph::of(default_device()).index_dtype();
}

DType floating(DType dtype) { return is_floating(dtype) ? dtype : default_float(); }

DType accumulator_type(DType dtype, const Tensor& beside) {
  if (is_floating(dtype)) return compute_type(dtype);
  return nearest(is_unsigned_integer(dtype) ? uint64 : int64, beside);
}

DType total_type(const Tensor& x) {
  return is_floating(x.dtype()) ? x.dtype() : accumulator_type(x.dtype(), x);
}

Tensor converted(Tensor x, DType dtype, Device device) {
  if (!graph::Graph::of(device).context().has(x.dtype())) x = astype(std::move(x), dtype);
  return astype(std::exchange(x, {}).to(device), dtype);
}

Tensor uploaded(std::string_view name, std::span<const std::byte> bytes, DType from,
                const Shape& shape, DType dtype, Device device) {
  const runtime::Context& context = graph::Graph::of(device).context();
  context.require(name, dtype);
  graph::Graph& first = graph::Graph::of(context.has(from) ? device : "cpu");
  // Kernels rely on a bool being 0 or 1, which other code's may not be.
  Tensor x = wrap(graph::upload(first, from == bool_ ? uint8 : from, shape, bytes));
  return converted(astype(std::move(x), from), dtype, device);
}

void fail_dtype(std::string_view name, DType dtype) {
  fail<DTypeError>("{}: cannot take {}", name, dtype);
}

void check_same_device(std::string_view name, const graph::Node& a, const graph::Node& b) {
  if (a.graph == b.graph) return;
  const Device first = a.graph->context().device();
  const Device second = b.graph->context().device();
  fail<DeviceError>("{}: operands are on {} and {}; move one with .to(\"{}\")", name, first, second,
                    a.graph->context().properties().is_host ? second : first);
}

graph::Graph& common_graph(std::string_view name, const Operand& a, const Operand& b) {
  if (a.is_scalar()) {
    return b.is_scalar() ? graph::Graph::of(default_device()) : *node_of(b.tensor())->graph;
  }
  if (!b.is_scalar()) check_same_device(name, *node_of(a.tensor()), *node_of(b.tensor()));
  return *node_of(a.tensor())->graph;
}

bool holds_truncated(DType dtype, double value) {
  const bool is_signed = is_signed_integer(dtype);
  const double limit = std::ldexp(1.0, 8 * itemsize(dtype) - (is_signed ? 1 : 0));
  return std::trunc(value) >= (is_signed ? -limit : 0) && value < limit;
}

void check_fits(std::string_view name, const Scalar& value, DType dtype) {
  const bool is_truncated = value.kind() == Scalar::Kind::real && is_integer(dtype);
  if (is_truncated && std::isnan(value.real())) fail<ValueError>("{}: {} has no NaN", name, dtype);
  if (is_truncated ? !holds_truncated(dtype, value.real()) : !fits(value, dtype))
    fail<OverflowError>("{}: {} does not fit {}", name, value, dtype);
  if (value.kind() == Scalar::Kind::complex && !is_complex(dtype) && dtype != bool_) {
    fail<DTypeError>("{}: {} is complex, and {} is not", name, value, dtype);
  }
}

Tensor as_tensor(std::string_view name, Operand operand, DType dtype, graph::Graph& graph) {
  graph.context().require(name, dtype);
  if (!operand.is_scalar()) return astype(std::move(operand).tensor(), dtype);
  check_fits(name, operand.scalar(), dtype);
  return wrap(graph::constant(graph, dtype, {}, operand.scalar()));
}

Tensor assignable(std::string_view name, Tensor result, const Shape& shape, DType dtype) {
  if (result.shape() != shape) {
    fail<ShapeError>("{}: a result of shape {} does not fit a tensor of shape {}", name,
                     result.shape(), shape);
  }
  if (kind_of(result.dtype()) > kind_of(dtype)) {
    fail<DTypeError>("{}: a result of {} does not fit a tensor of {}", name, result.dtype(), dtype);
  }
  return astype(std::move(result), dtype);
}

Pair as_tensors(std::string_view name, Operand a, Operand b, DType dtype) {
  graph::Graph& graph = common_graph(name, a, b);
  return {as_tensor(name, std::move(a), dtype, graph), as_tensor(name, std::move(b), dtype, graph)};
}

}  // namespace plait
