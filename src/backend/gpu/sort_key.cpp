#include "backend/gpu/sort_key.h"

#include "backend/gpu/spelling.h"
#include "base/dtypes.h"

namespace plait::gpu {

DType word_of(DType dtype) {
  const int size = itemsize(dtype);
  return size == 1 ? uint8 : size == 2 ? uint16 : size == 4 ? uint32 : uint64;
}

void declare_key(Source& out, const kernel::Sort& sort, std::string_view word) {
  const int size = itemsize(sort.dtype);
  const std::string_view type = type_name(word_of(sort.dtype));
  const auto literal = [&](std::uint64_t bits) {
    return text("{}({:#x}{})", type, bits, size == 8 ? "ul" : "u");
  };
  const std::uint64_t sign = std::uint64_t{1} << (8 * size - 1);
  const std::string ones = literal(sign | (sign - 1));
  out.line("{} key = {};", type, word);
  if (is_floating(sort.dtype)) {
    const int fraction = size == 8 ? 52 : size == 4 ? 23 : sort.dtype == float16 ? 10 : 7;
    out.line("const {} size = key & {};", type, literal(sign - 1));
    out.line("key = size > {0} ? {1} : key > {2} ? key ^ {1} : key | {2};",
             literal((sign - 1) >> fraction << fraction), ones, literal(sign));
  } else if (is_signed_integer(sort.dtype)) {
    out.line("key ^= {};", literal(sign));
  }
  if (sort.descending) out.line("key ^= {};", ones);
}

}  // namespace plait::gpu
