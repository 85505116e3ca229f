#include "backend/gpu/scatter_kernel.h"

#include "backend/gpu/source.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::gpu {

ScatterKernel::ScatterKernel(const kernel::Scatter& scatter)
    : scatter_(scatter),
      piece_(element_count(scatter.rest.shape)),
      wide_(needs_wide_index({joined(scatter.indexed.shape, scatter.rest.shape),
                              joined(scatter.indexed.strides, scatter.rest.strides)}) ||
            needs_wide_index({joined({scatter.count}, scatter.rest.shape),
                              joined({scatter.value_stride}, scatter.value_rest)})) {}

std::int64_t ScatterKernel::claims_bytes() const {
  return element_count(scatter_.indexed.shape) * itemsize(wide_ ? int64 : int32);
}

std::int64_t ScatterKernel::blocks(int phase) const {
  return ceil_div(scatter_.count * (phase == kPhases - 1 ? piece_ : 1), kThreads);
}

void ScatterKernel::add_to(kernel::Key& key) const {
  key.add(scatter_.dtype, wide_, scatter_.is_distinct, scatter_.indexed.rank(),
          scatter_.rest.rank());
}

void ScatterKernel::collect(Arguments& arguments, int phase, kernel::Memory claims) const {
  const DType dtype = real_type(scatter_.dtype);
  const int parts = is_complex(scatter_.dtype) ? 2 : 1;
  arguments.pointer("target", scatter_.target, dtype, scatter_.indexed.offset * parts);
  arguments.pointer("values", scatter_.values.memory, dtype, scatter_.values.offset * parts);
  arguments.pointer("indices", scatter_.indices.memory, int64, scatter_.indices.offset);
  arguments.pointer("claims", claims, wide_ ? int64 : int32, 0);
  arguments.scalar("phase", int32, phase);
  arguments.index("count", scatter_.count);
  arguments.index("piece", piece_);
  arguments.index("value_stride", scatter_.value_stride);
  arguments.extents("place_", scatter_.indexed.shape);
  arguments.strides("place_stride", scatter_.indexed.strides);
  arguments.extents("rest_", scatter_.rest.shape);
  arguments.strides("rest_stride", scatter_.rest.strides);
  arguments.strides("value_rest", scatter_.value_rest);
}

std::string ScatterKernel::emit(const Dialect& dialect, const Arguments& arguments) const {
  const int places = scatter_.indexed.rank();
  const int rest = scatter_.rest.rank();
  Source out(dialect, arguments, kThreads);
  out.line("const idx flat = idx(block_index()) * {} + thread;", kThreads);
  out.line("const idx i = phase == 2 ? flat / piece : flat;");
  out.line("if (i >= count) return;");
  out.line("const idx place = idx(indices[i]);");
  if (!scatter_.is_distinct) {
    out.line("if (phase == 0) claims[place] = 0;");
    out.line("if (phase == 1) atomic_max(claims, place, i);");
    out.line("if (phase != 2 || claims[place] != i) return;");
  }
  out.coordinates("place_", 0, places, "place");
  out.coordinates("rest_", 0, rest, "flat - i * piece");
  out.line("const i64 to = {} + {};", Source::dot("place_", places, "place_stride"),
           Source::dot("rest_", rest, "rest_stride"));
  out.line("const i64 from = i * value_stride + {};", Source::dot("rest_", rest, "value_rest"));
  const int parts = is_complex(scatter_.dtype) ? 2 : 1;
  for (int part = 0; part < parts; ++part) {
    out.line("target[to * {0} + {1}] = values[from * {0} + {1}];", parts, part);
  }
  return std::move(out).finish();
}

}  // namespace plait::gpu
