#include "graph/small_product.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/dtypes.h"
#include "graph/evaluate.h"
#include "graph/evaluator.h"
#include "graph/record.h"

namespace plait::graph {
namespace {

/// With more multiplications than these, a kernel that packs its operands is faster. Only real
/// floats have vector loops here.
constexpr std::int64_t kMaxFloatProducts = 1 << 17;
constexpr std::int64_t kMaxOtherProducts = 1 << 11;

/// An axis of a product, and which it is in each operand.
struct Dimension {
  std::int64_t extent = 1;
  ContractionAxis in{-1, -1};
};

struct Dimensions {
  Dimension rows;
  Dimension columns;
  Dimension summed;
};

/// Nothing if the product is not one of two matrices.
std::optional<Dimensions> dimensions_of(const Node& a, const Node& b, const ContractionForm& form) {
  Dimensions found;
  for (int i = 0; i < std::ssize(form.axes); ++i) {
    ContractionAxis in = form.axes[i];
    const std::int64_t extent = in.extent(a.shape(), b.shape());
    if (extent == 1) continue;
    if (in.a >= 0 && a.shape()[in.a] == 1) in.a = -1;
    if (in.b >= 0 && b.shape()[in.b] == 1) in.b = -1;
    const bool is_summed = i >= form.rank;
    Dimension& own = is_summed ? found.summed : in.a >= 0 ? found.rows : found.columns;
    const bool is_out_of_order = &own == &found.rows && found.columns.extent > 1;
    if (own.extent > 1 || is_summed != (in.a >= 0 && in.b >= 0) || is_out_of_order)
      return std::nullopt;
    own = {extent, in};
  }
  return found;
}

kernel::HostMatrix matrix_of(const kernel::HostArray& array, int down, int across) {
  // A constant has no axes.
  const auto stride = [&](int axis) {
    return axis < 0 || array.layout->rank() == 0 ? 0 : array.layout->strides[axis];
  };
  return {array.first(), stride(down), stride(across)};
}

}  // namespace

Ref try_small_product(Node& a, Node& b, const ContractionForm& form, const Shape& shape) {
  Graph& graph = *a.graph;
  DirectEvaluator& direct = graph.evaluator().direct;
  const DType dtype = a.dtype;
  kernel::Direct* const loops = direct.loops();
  if (loops == nullptr || !form.slides.empty() || !DirectEvaluator::takes(a) ||
      !DirectEvaluator::takes(b) || !DirectEvaluator::takes(dtype, shape))
    return {};
  const std::optional<Dimensions> dimensions = dimensions_of(a, b, form);
  if (!dimensions) return {};
  const auto& [rows, columns, summed] = *dimensions;
  if (rows.extent * columns.extent * summed.extent >
      (is_real_floating(dtype) ? kMaxFloatProducts : kMaxOtherProducts))
    return {};

  for (Node* operand : {&a, &b}) {
    if (operand->kind != Kind::constant) evaluate(*operand);
  }
  // One real number needs no buffer.
  const bool is_number = shape.empty() && !is_complex(dtype);
  Ref result =
      is_number ? graph.make(Kind::constant, dtype, shape) : unwritten(graph, dtype, shape);
  direct.count_launch(result->bytes());
  loops->multiply({dtype, rows.extent, columns.extent, summed.extent,
                   matrix_of(direct.array_of(a, 0), rows.in.a, summed.in.a),
                   matrix_of(direct.array_of(b, 1), summed.in.b, columns.in.b),
                   direct.array_of(*result).first()});
  return result;
}

}  // namespace plait::graph
