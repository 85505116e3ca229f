#include "tensor/promotion.h"

#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/record.h"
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

DType promote(const Operand& a, const Operand& b) {
  if (!a.is_scalar() && !b.is_scalar()) return result_type(a.tensor().dtype(), b.tensor().dtype());
  if (!a.is_scalar()) return result_type(a.tensor().dtype(), b.scalar());
  return result_type(b.is_scalar() ? default_dtype(b.scalar().kind()) : b.tensor().dtype(),
                     a.scalar());
}

DType floating(DType dtype) { return is_floating(dtype) ? dtype : default_float(); }

DType accumulator_type(DType dtype) {
  if (is_floating(dtype)) return compute_type(dtype);
  return is_unsigned_integer(dtype) ? uint64 : int64;
}

DType total_type(DType dtype) { return is_floating(dtype) ? dtype : accumulator_type(dtype); }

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

void check_fits(std::string_view name, const Scalar& value, DType dtype) {
  if (!fits(value, dtype)) fail<OverflowError>("{}: {} does not fit {}", name, value, dtype);
  if (value.kind() == Scalar::Kind::complex && !is_complex(dtype) && dtype != bool_) {
    fail<DTypeError>("{}: {} is complex, and {} is not", name, value, dtype);
  }
}

Tensor as_tensor(std::string_view name, Operand operand, DType dtype, graph::Graph& graph) {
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
