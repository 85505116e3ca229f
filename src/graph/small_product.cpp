#include "graph/small_product.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "backend/cpu/simd/small_products.h"
#include "base/dtypes.h"
#include "graph/direct_storage.h"
#include "graph/evaluate.h"
#include "graph/evaluator.h"
#include "graph/record.h"

namespace plait::graph {
namespace {

/// With more multiplications than these, a kernel that packs its operands is faster. Only real
/// floats have vector loops here.
constexpr std::int64_t kMaxFloatProducts = 1 << 17;
constexpr std::int64_t kMaxOtherProducts = 1 << 11;

/// Longer lines than this take the host more time to pick out of its pages than a kernel takes.
constexpr std::int64_t kMaxMirroredTerms = 1024;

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

std::int64_t max_products(DType dtype) {
  return is_real_floating(dtype) ? kMaxFloatProducts : kMaxOtherProducts;
}

/// Where a line is in its buffer, if it is stored and strides can say.
std::optional<Range> offsets_of(const Line& line) {
  const Node& node = *line.source;
  if (node.is_pending()) return std::nullopt;
  const Layout& layout = node.layout;
  if (layout.rank() > 1 && !is_row_major(layout)) return std::nullopt;
  const std::int64_t stride = layout.rank() == 1 ? layout.strides[0] : 1;
  return Range{layout.offset + line.first * stride, line.count, line.step * stride};
}

bool may_dot(const Line& a, const Line& b) {
  const Node& node = *a.source;
  const std::int64_t most = is_on_host(node)
                                ? std::min(kernel::Direct::kMaxElements, max_products(node.dtype))
                                : kMaxMirroredTerms;
  return node.graph == b.source->graph && a.count > 0 && a.count <= most &&
         !FingerprintScope::is_open();
}

[[gnu::noinline]] bool try_dot_mirrored(const Node& a, Range in_a, const Node& b, Range in_b,
                                        Bits& bits) {
  std::array<std::array<Bits, kMaxMirroredTerms>, 2> terms;
  auto* const x = reinterpret_cast<std::byte*>(terms[0].data());
  auto* const y = reinterpret_cast<std::byte*>(terms[1].data());
  if (!HostMirrors::try_gather(a, in_a, x) || !HostMirrors::try_gather(b, in_b, y)) return false;
  cpu::multiply_small(
      {a.dtype, 1, 1, in_a.count, {x, 0, 1}, {y, 1, 0}, reinterpret_cast<std::byte*>(&bits)});
  return true;
}

}  // namespace

bool try_dot(const Line& a, const Line& b, Bits& bits) {
  if (!may_dot(a, b)) return false;
  const Lock lock(a.source);
  const std::optional<Range> in_a = offsets_of(a);
  const std::optional<Range> in_b = offsets_of(b);
  if (!in_a || !in_b) return false;
  const Node& x = *a.source;
  const Node& y = *b.source;
  bits = 0;
  if (!is_on_host(x)) return try_dot_mirrored(x, *in_a, y, *in_b, bits);
  DirectEvaluator& direct = direct_of(x);
  kernel::Direct* const loops = direct.loops();
  if (loops == nullptr) return false;
  direct.count_launch(itemsize(x.dtype));
  loops->multiply({x.dtype,
                   1,
                   1,
                   a.count,
                   {address_of(x, in_a->start), 0, in_a->step},
                   {address_of(y, in_b->start), in_b->step, 0},
                   reinterpret_cast<std::byte*>(&bits)});
  return true;
}

std::function<void()> fetch_for_dot(const Line& a, const Line& b) {
  if (is_on_host(*a.source) || !may_dot(a, b)) return {};
  const Lock lock(a.source);
  const std::optional<Range> in_a = offsets_of(a);
  const std::optional<Range> in_b = offsets_of(b);
  HostMirrors& mirrors = a.source->graph->evaluator().mirrors;
  if (!in_a || !in_b || !mirrors.should_fetch(*a.source, *in_a, *b.source, *in_b)) return {};
  return [&mirrors, x = a.source, y = b.source, in_x = *in_a, in_y = *in_b] {
    mirrors.fetch(x, in_x);
    mirrors.fetch(y, in_y);
  };
}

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
  if (rows.extent * columns.extent * summed.extent > max_products(dtype)) return {};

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
