// NumPy's .npy format.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/arrays.h"
#include "os/atomic_file.h"

namespace plait::io {

inline constexpr std::string_view kNpySignature = "\x93NUMPY";

/// Reads up to the elements, and checks that they end where the `size` bytes do. `asked` is the
/// dtype that the caller wants, without which bfloat16 cannot be told.
StoredArray read_npy_header(std::string_view subject, std::int64_t size, ByteSource next,
                            std::optional<DType> asked);

/// Throws DTypeError if the format cannot hold `x`.
std::string npy_header(const Tensor& x);

Contents read_npy(const SharedFile& file, std::optional<DType> asked);
void write_npy(const Parcel& parcel, AtomicFile& file);

}  // namespace plait::io
