#include "io/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "base/fail.h"
#include "io/encoding.h"

namespace plait::io {
namespace {

/// Far above the header of any array that plait can hold.
constexpr std::int64_t kMaxHeaderBytes = kMiB;

constexpr std::int64_t kDataAlignment = 64;

/// The dtype's letter and size, such as "f4".
std::string type_code(DType dtype) {
  const char letter = dtype == bool_               ? 'b'
                      : is_signed_integer(dtype)   ? 'i'
                      : is_unsigned_integer(dtype) ? 'u'
                      : is_complex(dtype)          ? 'c'
                                                   : 'f';
  return text("{}{}", letter, itemsize(dtype));
}

/// The header is a Python dict literal with three keys.
class HeaderParser {
 public:
  HeaderParser(std::string_view source, std::string_view subject)
      : rest_(source), subject_(subject) {}

  StoredArray parse(std::optional<DType> asked) {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<Shape> shape;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) refuse(subject_, "holds a structured array, which is no tensor");
        descr = string();
      } else if (key == "fortran_order") {
        fortran_order = accept("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape") {
        shape = tuple();
      } else {
        malformed("'descr', 'fortran_order' or 'shape'");
      }
      accept(",");
    }
    if (!descr || !fortran_order || !shape)
      malformed("all of 'descr', 'fortran_order' and 'shape'");
    return {dtype_of_code(*descr, asked), *shape, descr->starts_with('>'), *fortran_order};
  }

 private:
  [[noreturn]] void malformed(std::string_view expected) const {
    refuse(subject_, text("has a malformed header: expected {}", expected));
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed(token);
  }

  std::string_view string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) malformed("a string");
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  Shape tuple() {
    Shape shape;
    expect("(");
    while (!accept(")")) {
      std::int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), extent);
      if (error != std::errc()) malformed("an extent");
      rest_ = {end, rest_.end()};
      shape.push_back(extent);
      accept("L");  // Python 2 wrote this after a long.
      accept(",");
    }
    return shape;
  }

  DType dtype_of_code(std::string_view descr, std::optional<DType> asked) const {
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    for (const DType dtype : all_dtypes) {
      if (dtype != bfloat16 && (code == type_code(dtype) || descr == to_string(dtype)))
        return dtype;
    }
    // NumPy writes none of these letters for C's types, but reads them.
    constexpr std::string_view kLetters = "?bBhHiIlLqQefdFD";
    constexpr std::array kNamed{bool_,   int8,    uint8,     int16,     uint16, int32,
                                uint32,  int64,   uint64,    int64,     uint64, float16,
                                float32, float64, complex64, complex128};
    if (const std::size_t at = kLetters.find(code); code.size() == 1 && at < kLetters.size())
      return kNamed[at];
    if (code == "V2") {
      if (asked == bfloat16) return bfloat16;
      refuse(subject_,
             "holds two-byte items of no known type; if they are bfloat16, ask for that dtype");
    }
    if (code.starts_with('O'))
      refuse(subject_, "holds pickled Python objects, which are never loaded");
    refuse(subject_, text("holds the dtype {}, which plait does not have", quoted_excerpt(descr)));
  }

  std::string_view rest_;
  std::string_view subject_;
};

}  // namespace

StoredArray read_npy_header(std::string_view subject, std::int64_t size, ByteSource next,
                            std::optional<DType> asked) {
  const auto take = [&](std::int64_t count, std::string_view reason) {
    check_room(subject, std::exchange(size, size - count), count, reason);
    std::string bytes(count, '\0');
    next(bytes);
    return bytes;
  };
  if (take(std::ssize(kNpySignature), "its signature takes") != kNpySignature)
    refuse(subject, "does not begin as an npy file does");
  const int version = static_cast<unsigned char>(take(2, "its version takes")[0]);
  if (version < 1 || version > 3)
    refuse(subject, text("is in version {} of the npy format, not 1 to 3", version));
  const std::string length = take(version == 1 ? 2 : 4, "its header's length takes");
  std::uint32_t bytes = 0;
  std::memcpy(&bytes, length.data(), length.size());
  if (bytes > kMaxHeaderBytes)
    refuse(subject,
           text("claims a header of {} bytes, past the limit of {}", bytes, kMaxHeaderBytes));

  StoredArray array = HeaderParser(take(bytes, "its header takes"), subject).parse(asked);
  check_stored_shape(subject, array.shape);
  check_size(subject, size, array.bytes(), "its header declares");
  return array;
}

std::string npy_header(const Tensor& x) {
  if (x.dtype() == bfloat16) {
    fail<DTypeError>(
        "save: the npy format has no bfloat16; save as .safetensors, or cast to float32");
  }
  std::string dict = text("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                          itemsize(x.dtype()) == 1 ? '|' : '<', type_code(x.dtype()), x.shape());
  const std::int64_t before = std::ssize(kNpySignature) + 4;
  dict.resize(round_up(before + std::ssize(dict) + 1, kDataAlignment) - before, ' ');
  dict.back() = '\n';
  const std::array<char, 4> version_and_length{1, 0, static_cast<char>(dict.size() & 0xffU),
                                               static_cast<char>(dict.size() >> 8U)};
  return std::string(kNpySignature).append(version_and_length.data(), version_and_length.size()) +
         dict;
}

Contents read_npy(const SharedFile& file, std::optional<DType> asked) {
  std::int64_t at = 0;
  const auto next = [&](std::span<char> out) {
    file->read(std::exchange(at, at + std::ssize(out)), out);
  };
  const StoredArray array = read_npy_header(file->path(), file->size(), next, asked);
  return {.items = {item_in(file, at, array)}};
}

void write_npy(const Parcel& parcel, AtomicFile& file) {
  const Tensor x = parcel.tensors[0].values();
  file.write(npy_header(x));
  write_array(x, file);
}

}  // namespace plait::io
