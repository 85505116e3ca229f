// Moving raw elements between a file and a device, a piece at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/function_ref.h"
#include "graph/transfer.h"
#include "io/contents.h"
#include "io/input_file.h"
#include "os/atomic_file.h"

namespace plait::io {

/// How a file lays out a tensor's elements.
struct StoredArray {
  DType dtype = float32;
  Shape shape;
  bool is_big_endian = false;
  bool is_column_major = false;

  std::int64_t bytes() const;
};

/// Refuses a shape that no tensor can have.
void check_stored_shape(std::string_view subject, const Shape& shape);

/// Fills its argument with the next bytes.
using ByteSource = FunctionRef<void(std::span<char>)>;

/// Those of a file, from `offset` on.
inline auto bytes_from(const InputFile& file, std::int64_t offset) {
  return [&file, at = std::make_shared<std::int64_t>(offset)](std::span<char> out) {
    file.read(std::exchange(*at, *at + std::ssize(out)), out);
  };
}

/// The host holds no more than a piece beside the result.
Tensor read_array(const StoredArray& array, ByteSource next, const Destination& to);

/// An array that begins at `offset`.
Item item_in(SharedFile file, std::int64_t offset, const StoredArray& array);

/// A tensor's elements in row-major order. The host holds no more than a piece of a GPU's.
class Pieces {
 public:
  explicit Pieces(const Tensor& x);

  /// Whole elements, valid until the next call. Empty at the end.
  std::string_view next();

 private:
  runtime::Context& context_;
  graph::Lease lease_;
  std::int64_t bytes_;
  std::int64_t done_ = 0;
  std::string staged_;
};

void write_array(const Tensor& x, AtomicFile& file);

/// Writes what `spell` appends for each element in turn.
void write_elements(const Tensor& x, AtomicFile& file,
                    FunctionRef<void(std::string& out, const char* element)> spell);

}  // namespace plait::io
