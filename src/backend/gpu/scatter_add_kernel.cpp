#include "backend/gpu/scatter_add_kernel.h"

#include <array>
#include <string>

#include "backend/gpu/scatter_kernel.h"
#include "base/arithmetic.h"

namespace plait::gpu {
namespace {

/// Longer chunks save launches, and leave fewer threads to hide the waits for memory.
constexpr int kChunk = 32;

/// The number whose addition changes nothing, not even the sign of a zero.
std::uint64_t neutral_bits(DType dtype) {
  return dtype == float32   ? kernel::scalar_bits(-0.0F)
         : dtype == float64 ? kernel::scalar_bits(-0.0)
                            : 0;
}

std::string sum_of(DType dtype, std::string a, std::string b) {
  return spell(kernel::Op::add, dtype, std::array{std::move(a), std::move(b)});
}

}  // namespace

ScatterAddKernel::ScatterAddKernel(const kernel::Scatter& scatter, kernel::Memory order,
                                   const Limits& limits, kernel::Workspace workspace)
    : scatter_(scatter),
      order_(order),
      limits_(limits),
      chunks_(ceil_div(scatter.count, kChunk)),
      width_(element_count(scatter.rest.shape)) {
  if (chunks_ == 1) return;
  left_indices_ = workspace(2 * chunks_ * itemsize(limits.index_dtype));
  left_sums_ = workspace(2 * chunks_ * width_ * itemsize(scatter.dtype));
}

std::optional<kernel::Scatter> ScatterAddKernel::remainder() const {
  if (chunks_ == 1) return std::nullopt;
  kernel::Scatter rest = scatter_;
  rest.count = 2 * chunks_;
  rest.indices = {left_indices_};
  rest.values = {left_sums_};
  rest.value_stride = width_;
  rest.value_rest = row_major(scatter_.rest.shape).strides;
  return rest;
}

bool ScatterAddKernel::is_wide() const { return needs_wide_index(scatter_, scatter_.count); }

std::int64_t ScatterAddKernel::blocks() const { return ceil_div(chunks_ * width_, threads()); }

double ScatterAddKernel::operations() const {
  return static_cast<double>(scatter_.count * width_) * 3 * kOperationsPerAccess;
}

void ScatterAddKernel::add_to(kernel::Key& key) const {
  key.add(scatter_.dtype, order_ != nullptr, scatter_.indexed.rank(), scatter_.rest.rank());
}

void ScatterAddKernel::collect(Arguments& arguments) const {
  const DType index = limits_.index_dtype;
  arguments.output("target", scatter_.target, scatter_.dtype, scatter_.indexed.offset);
  arguments.input("values", scatter_.values.memory, scatter_.dtype, scatter_.values.offset);
  arguments.input("indices", scatter_.indices.memory, index, scatter_.indices.offset);
  if (order_ != nullptr) arguments.input("order", order_, index, 0);
  arguments.output("left_indices", left_indices_, index, 0);
  arguments.output("left_sums", left_sums_, scatter_.dtype, 0);
  arguments.scalar("neutral", scatter_.dtype, neutral_bits(scatter_.dtype));
  arguments.index("count", scatter_.count);
  arguments.index("piece", width_);
  collect_layouts(arguments, scatter_);
}

void ScatterAddKernel::write(Source& out) const {
  const DType index = limits_.index_dtype;
  const int rest = scatter_.rest.rank();
  out.line("const idx own = idx(block_index) * {} + thread;", threads());
  out.line("const idx chunk = own / piece, column = own - chunk * piece;");
  out.line("const idx first = chunk * {0}, end = min(first + {0}, count);", kChunk);
  out.line("if (first >= count) return;");
  out.coordinates("rest_", 0, rest, "column");
  out.line("const idx in_values = {};", Source::dot("rest_", rest, "value_rest"));
  out.line("const idx in_target = {};", Source::dot("rest_", rest, "rest_stride"));
  out.line("idx place = idx({});", load(index, "indices", "first"));
  out.line("idx slot = 2 * chunk;");
  out.line("{} sum = neutral;", type_name(scatter_.dtype));
  out.open("for (idx i = first; i < end; ++i)");
  out.line("const idx row = idx({});", order_ != nullptr ? load(index, "order", "i") : "i");
  out.line("const {} term = {};", type_name(scatter_.dtype),
           load(scatter_.dtype, "values", "row * value_stride + in_values"));
  out.line("sum = {};", sum_of(scatter_.dtype, "sum", "term"));
  out.line("const idx next = idx({});", load(index, "indices", "min(i + 1, end - 1)"));
  out.open("if (next != place || i + 1 == end)");
  write_end_of_run(out);
  out.line("sum = neutral; place = next; slot = 2 * chunk + 1;");
  out.close(2);
}

void ScatterAddKernel::write_end_of_run(Source& out) const {
  const DType dtype = scatter_.dtype;
  const int places = scatter_.indexed.rank();
  const std::string key = text("{}(place)", type_name(limits_.index_dtype));
  out.line("const bool is_open = count > {} && (slot == 2 * chunk || i + 1 == end);", kChunk);
  out.open("if (is_open)");
  out.line("{}", store(dtype, "left_sums", "slot * piece + column", "sum"));
  out.line("if (column == 0) {}", store(limits_.index_dtype, "left_indices", "slot", key));
  // A chunk of one run fills its second slot too.
  out.open("if (slot == 2 * chunk && i + 1 == end)");
  out.line("{}", store(dtype, "left_sums", "(slot + 1) * piece + column", "neutral"));
  out.line("if (column == 0) {}", store(limits_.index_dtype, "left_indices", "slot + 1", key));
  out.close(2);
  out.open("if (!is_open)");
  out.coordinates("place_", 0, places, "place");
  out.line("const idx at = {} + in_target;", Source::dot("place_", places, "place_stride"));
  out.line("const {} old = {};", type_name(dtype), load(dtype, "target", "at"));
  out.line("{}", store(dtype, "target", "at", sum_of(dtype, "old", "sum")));
  out.close();
}

}  // namespace plait::gpu
