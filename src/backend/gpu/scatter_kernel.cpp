#include "backend/gpu/scatter_kernel.h"

#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::gpu {

bool needs_wide_index(const kernel::Scatter& scatter, std::int64_t count) {
  return needs_wide_index({joined(scatter.indexed.shape, scatter.rest.shape),
                           joined(scatter.indexed.strides, scatter.rest.strides)}) ||
         needs_wide_index({joined({count}, scatter.rest.shape),
                           joined({scatter.value_stride}, scatter.value_rest)});
}

void collect_layouts(Arguments& arguments, const kernel::Scatter& scatter) {
  arguments.index("value_stride", scatter.value_stride);
  arguments.extents("place_", scatter.indexed.shape);
  arguments.strides("place_stride", scatter.indexed.strides);
  arguments.extents("rest_", scatter.rest.shape);
  arguments.strides("rest_stride", scatter.rest.strides);
  arguments.strides("value_rest", scatter.value_rest);
}

ScatterKernel::ScatterKernel(const kernel::Scatter& scatter, std::int64_t first,
                             const Limits& limits, kernel::Workspace workspace)
    : scatter_(scatter),
      limits_(limits),
      first_(first),
      count_(std::min(scatter.count - first, kMaxCount)),
      piece_(element_count(scatter.rest.shape)),
      wide_(needs_wide_index(scatter, count_)) {
  if (has_claims()) {
    claims_ = workspace(element_count(scatter.indexed.shape) * itemsize(uint32));
  }
}

std::int64_t ScatterKernel::blocks(Phase phase) const {
  return ceil_div(count_ * (phase == Phase::copy ? piece_ : 1), threads());
}

double ScatterKernel::operations() const {
  return static_cast<double>(count_ * piece_) * 4 * kOperationsPerAccess;
}

void ScatterKernel::add_to(kernel::Key& key) const {
  key.add(scatter_.dtype, scatter_.mode, scatter_.indexed.rank(), scatter_.rest.rank());
}

void ScatterKernel::collect(Arguments& arguments, Phase phase) const {
  const auto& [values, offset, packed] = scatter_.values;
  arguments.output("target", scatter_.target, scatter_.dtype, scatter_.indexed.offset);
  arguments.input("values", values, scatter_.dtype, offset + first_ * scatter_.value_stride);
  arguments.input("indices", scatter_.indices.memory, limits_.index_dtype,
                  scatter_.indices.offset + first_);
  arguments.output("claims", claims_, uint32, 0);
  arguments.scalar("phase", int32, static_cast<int>(phase));
  arguments.index("count", count_);
  arguments.index("piece", piece_);
  collect_layouts(arguments, scatter_);
}

void ScatterKernel::write(Source& out) const {
  const int places = scatter_.indexed.rank();
  const int rest = scatter_.rest.rank();
  out.line("const idx own = idx(block_index) * {} + thread;", threads());
  out.line("const idx i = phase == 2 ? own / piece : own;");
  out.line("if (i >= count) return;");
  out.line("const idx place = idx({});", load(limits_.index_dtype, "indices", "i"));
  if (has_claims()) {
    out.line("if (phase == 0) {}", store(uint32, "claims", "place", "0"));
    out.line("if (phase == 1) atomic_max({}, u32(i));", address_of(uint32, "claims", "place"));
    out.line("if (phase != 2 || {} != u32(i)) return;", load(uint32, "claims", "place"));
  }
  out.coordinates("place_", 0, places, "place");
  out.coordinates("rest_", 0, rest, "own - i * piece");
  out.line("const address to = {};",
           address_of(scatter_.dtype, "target",
                      text("{} + {}", Source::dot("place_", places, "place_stride"),
                           Source::dot("rest_", rest, "rest_stride"))));
  out.line("const address from = {};",
           address_of(scatter_.dtype, "values",
                      text("i * value_stride + {}", Source::dot("rest_", rest, "value_rest"))));
  const DType dtype = real_type(scatter_.dtype);
  for (int part = 0; part < part_count(scatter_.dtype); ++part) {
    const std::string at = std::to_string(part);
    out.line("{}", store(dtype, "to", at, load(dtype, "from", at)));
  }
}

}  // namespace plait::gpu
