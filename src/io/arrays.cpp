#include "io/arrays.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "base/fail.h"
#include "base/interrupt.h"
#include "base/shapes.h"
#include "io/checked_cast.h"
#include "plait/manipulation.h"
#include "tensor/access.h"
#include "tensor/primitives.h"

namespace plait::io {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Larger pieces keep more threads busy, and take more of the host's memory.
constexpr std::int64_t kPieceBytes = 32 * kMiB;

template <int kWidth>
void swap_words(std::span<char> bytes) {
  for (auto word = bytes.begin(); word != bytes.end(); word += kWidth)
    std::reverse(word, word + kWidth);
}

Tensor read_to_host(const StoredArray& array, const Shape& shape, ByteSource next) {
  Tensor x = primitive::unwritten("cpu", array.dtype, shape);
  const std::span bytes(static_cast<char*>(node_of(x)->storage->memory()), node_of(x)->bytes());
  next(bytes);
  const int width = array.is_big_endian ? itemsize(real_type(array.dtype)) : 1;
  if (width == 2) swap_words<2>(bytes);
  if (width == 4) swap_words<4>(bytes);
  if (width == 8) swap_words<8>(bytes);
  // Kernels rely on a bool being 0 or 1.
  if (array.dtype == bool_) {
    for (char& byte : bytes) byte = byte != 0 ? 1 : 0;
  }
  return x;
}

Tensor read_in_pieces(const StoredArray& array, const Shape& shape, ByteSource next,
                      const Destination& to) {
  Tensor x = primitive::unwritten(to.device, to.dtype, shape);
  const graph::Node& node = *node_of(x);
  const std::int64_t step = kPieceBytes / std::max(itemsize(array.dtype), itemsize(to.dtype));
  for (std::int64_t at = 0; at < x.size(); at += step) {
    const Tensor piece =
        checked_cast(read_to_host(array, {std::min(step, x.size() - at)}, next), to);
    node.graph->context().upload(node.storage->buffer, at * itemsize(to.dtype),
                                 graph::Lease(node_of(piece)).bytes());
  }
  return x;
}

}  // namespace

std::int64_t StoredArray::bytes() const { return element_count(shape) * itemsize(dtype); }

void check_stored_shape(std::string_view subject, const Shape& shape) {
  try {
    check_shape("is inconsistent", shape);
  } catch (const ShapeError& error) {
    refuse(subject, error.what());
  }
}

Tensor read_array(const StoredArray& array, ByteSource next, const Destination& to) {
  Shape shape = array.shape;
  if (array.is_column_major) std::ranges::reverse(shape);
  Tensor x = to.dtype == array.dtype && to.device == Device("cpu")
                 ? read_to_host(array, shape, next)
                 : read_in_pieces(array, shape, next, to);
  return array.is_column_major ? std::move(x).T() : std::move(x);
}

Item item_in(SharedFile file, std::int64_t offset, const StoredArray& array) {
  auto read = [file = std::move(file), offset, array](const Destination& to) {
    return file->while_unchanged([&] { return read_array(array, bytes_from(*file, offset), to); });
  };
  return {.dtype = array.dtype, .shape = array.shape, .read = std::move(read)};
}

Item item_of(Tensor values) {
  Item item{.dtype = values.dtype(), .shape = values.shape()};
  item.read = [values = std::move(values)](const Destination& to) {
    return checked_cast(values, to).to(to.device);
  };
  return item;
}

Pieces::Pieces(const Tensor& x)
    : context_(node_of(x)->graph->context()), lease_(node_of(x)), bytes_(node_of(x)->bytes()) {}

std::string_view Pieces::next() {
  Interrupt::current().check();
  const std::int64_t count = std::min(kPieceBytes, bytes_ - done_);
  const std::int64_t offset = lease_.byte_offset() + std::exchange(done_, done_ + count);
  if (count == 0) return {};
  if (context_.properties().is_host)
    return {static_cast<const char*>(lease_.memory()) + offset, static_cast<std::size_t>(count)};
  staged_.resize(count);
  context_.download(std::as_writable_bytes(std::span(staged_)), lease_.memory(), offset);
  return staged_;
}

void write_array(const Tensor& x, AtomicFile& file) {
  Pieces pieces(x);
  for (std::string_view piece = pieces.next(); !piece.empty(); piece = pieces.next())
    file.write(piece);
}

void write_elements(const Tensor& x, AtomicFile& file,
                    FunctionRef<void(std::string& out, const char* element)> spell) {
  constexpr std::size_t kBufferBytes = 256 * kKiB;
  const std::size_t size = itemsize(x.dtype());
  Pieces pieces(x);
  std::string out;
  for (std::string_view piece = pieces.next(); !piece.empty(); piece = pieces.next()) {
    for (std::size_t at = 0; at < piece.size(); at += size) {
      spell(out, &piece[at]);
      if (out.size() < kBufferBytes) continue;
      Interrupt::current().check();
      file.write(out);
      out.clear();
    }
  }
  file.write(out);
}

}  // namespace plait::io
