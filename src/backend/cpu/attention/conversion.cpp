#include "backend/cpu/attention/conversion.h"

#include <array>
#include <cstring>

#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/simd.h"
#include "base/dtypes.h"

namespace plait::cpu::attention {
namespace {

void copy(const Matrix& to, const Matrix& from) {
  find_copy_box(itemsize(to.dtype))(
      to.data, from.data,
      std::array{CopyAxis{to.rows, to.row_step, from.row_step},
                 CopyAxis{to.columns, to.column_step, from.column_step}});
}

/// Both are buffers, of one pitch.
void convert(const Matrix& to, const Matrix& from) {
  const std::int64_t blocks = ceil_div(to.rows * to.row_step, kBlock);
  const auto apply = [&](Map map, std::byte* out, const std::byte* in) {
    const Source source{in, kBlock};
    map(out, source, source, source, blocks);
  };
  const Map widen = is_half(from.dtype) ? find_widening(from.dtype) : nullptr;
  const Map narrow = is_half(to.dtype) ? find_narrowing(to.dtype) : nullptr;
  if (compute_type(from.dtype) == compute_type(to.dtype)) {
    apply(widen != nullptr ? widen : narrow, to.data, from.data);
    return;
  }
  const Map cast = find_cast(compute_type(from.dtype), to.dtype);
  if (widen == nullptr && narrow == nullptr) {
    apply(cast, to.data, from.data);
    return;
  }
  thread_local Scratch scratch;
  std::byte* const singles = scratch.reserve(blocks * kBlock * itemsize(float32));
  apply(widen != nullptr ? widen : cast, singles, from.data);
  apply(widen != nullptr ? cast : narrow, to.data, singles);
}

/// A buffer like another, but for its dtype.
Matrix spare_buffer(Matrix like, DType dtype) {
  thread_local Scratch scratch;
  like.dtype = dtype;
  like.data = scratch.reserve(round_up(like.rows * like.row_step, kBlock) * itemsize(dtype));
  return like;
}

}  // namespace

Matrix pack(std::byte* buffer, DType dtype, std::int64_t pitch, const Matrix& from) {
  const Matrix to{buffer, dtype, from.rows, from.columns, pitch, 1};
  const bool is_dense = from.column_step == 1 && from.row_step == pitch && from.columns == pitch;
  if (dtype != from.dtype && is_dense && from.rows * pitch % kBlock == 0) {
    convert(to, from);
    return to;
  }
  const Matrix gathered = dtype == from.dtype ? to : spare_buffer(to, from.dtype);
  if (pitch > from.columns) std::memset(gathered.data, 0, from.rows * pitch * itemsize(from.dtype));
  copy(gathered, from);
  if (dtype != from.dtype) convert(to, gathered);
  return to;
}

void unpack(const Matrix& to, const Matrix& from) {
  const Matrix converted = to.dtype == from.dtype ? from : spare_buffer(from, to.dtype);
  if (to.dtype != from.dtype) convert(converted, from);
  copy(to, converted);
}

}  // namespace plait::cpu::attention
