#include "io/npy.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <optional>

#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "base/fail.h"
#include "plait/manipulation.h"
#include "tensor/access.h"
#include "tensor/primitives.h"

namespace plait::io {
namespace {

static_assert(std::endian::native == std::endian::little);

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

struct Header {
  DType dtype;
  bool big_endian;
  bool fortran_order;
  Shape shape;
};

/// The header is a Python dict literal with three keys.
class HeaderParser {
 public:
  HeaderParser(std::string_view source, const InputFile& file) : rest_(source), file_(file) {}

  Header parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<Shape> shape;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) file_.refuse("holds a structured array, which is no tensor");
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
    return {dtype_of_code(*descr), descr->starts_with('>'), *fortran_order, *shape};
  }

 private:
  [[noreturn]] void malformed(std::string_view expected) const {
    file_.refuse(text("has a malformed header: expected {}", expected));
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

  DType dtype_of_code(std::string_view descr) const {
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    for (const DType dtype : all_dtypes) {
      if (dtype != bfloat16 && code == type_code(dtype)) return dtype;
    }
    if (code.starts_with('O')) file_.refuse("holds pickled Python objects, which are never loaded");
    file_.refuse(text("holds the dtype '{}', which plait does not have", printable_excerpt(descr)));
  }

  std::string_view rest_;
  const InputFile& file_;
};

Header read_header(InputFile& file) {
  const auto version = static_cast<unsigned char>(file.read_exactly(2, "its version takes")[0]);
  if (version < 1 || version > 3)
    file.refuse(text("is in version {} of the npy format, not 1 to 3", +version));
  const std::string length = file.read_exactly(version == 1 ? 2 : 4, "its header's length takes");
  std::uint32_t bytes = 0;
  std::memcpy(&bytes, length.data(), length.size());
  if (bytes > kMaxHeaderBytes)
    file.refuse(text("claims a header of {} bytes, past the limit of {}", bytes, kMaxHeaderBytes));
  return HeaderParser(file.read_exactly(bytes, "its header takes"), file).parse();
}

}  // namespace

Tensor read_npy(InputFile& file) {
  Header header = read_header(file);
  try {
    check_shape("its header is wrong", header.shape);
  } catch (const ShapeError& error) {
    file.refuse(text("cannot be read, since {}", error.what()));
  }
  const std::int64_t size = element_count(header.shape) * itemsize(header.dtype);
  constexpr std::string_view kReason = "its header declares";
  file.check_room(size, kReason);

  if (header.fortran_order) std::ranges::reverse(header.shape);
  Tensor x = primitive::unwritten("cpu", header.dtype, header.shape);
  const std::span bytes(static_cast<char*>(node_of(x)->storage->memory()), size);
  file.read_exactly(bytes, kReason);
  const int word = itemsize(real_type(header.dtype));
  for (std::int64_t at = 0; header.big_endian && at < size; at += word) {
    std::ranges::reverse(bytes.subspan(at, word));
  }
  if (header.dtype == bool_) {
    for (char& byte : bytes) byte = byte != 0 ? 1 : 0;
  }
  return header.fortran_order ? std::move(x).T() : std::move(x);
}

std::string npy_header(const Tensor& x) {
  if (x.dtype() == bfloat16) {
    fail<DTypeError>(
        "save: the npy format has no bfloat16; use astype(x, float32), which loses nothing");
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

}  // namespace plait::io
