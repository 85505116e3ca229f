#include "backend/gpu/spelling.h"

#include <fmt/ranges.h>

#include <vector>

#include "base/dtypes.h"
#include "base/fail.h"

namespace plait::gpu {
namespace {

using kernel::Op;

constexpr std::string_view kComponents = "xyzw";

int width_of(DType dtype) { return 8 * itemsize(dtype); }
std::string_view unsigned_name(DType dtype) { return itemsize(dtype) == 8 ? "u64" : "u32"; }

/// The value whose bits begin `shift` bits into an unsigned word.
std::string decoded(DType dtype, std::string_view word, int shift = 0) {
  const int width = width_of(dtype);
  if (width >= 32) {
    return text("{}{}({})", is_floating(dtype) ? "from_bits_" : "", type_name(dtype), word);
  }
  if (is_signed_integer(dtype)) {
    return text("(i32({} << {}) >> {})", word, 32 - width - shift, 32 - width);
  }
  const std::string bits = text("(({} >> {}) & {:#x}u)", word, shift, (1U << width) - 1);
  return is_half(dtype) ? text("widen_{}({})", dtype, bits) : bits;
}

/// The value's bits, as the low ones of an unsigned word. The others are zero.
std::string encoded(DType dtype, std::string_view value) {
  if (is_half(dtype)) return text("narrow_{}({})", dtype, value);
  if (is_floating(dtype)) return text("bits_{}({})", type_name(dtype), value);
  const std::string bits = text("{}({})", unsigned_name(dtype), value);
  return itemsize(dtype) >= 4 ? bits : text("({} & {:#x}u)", bits, (1U << width_of(dtype)) - 1);
}

/// Any integer, cut to the dtype.
std::string wrapped(DType dtype, std::string_view value) {
  return decoded(dtype, text("{}({})", unsigned_name(dtype), value));
}

std::string_view symbol_of(Op op) {
  switch (op) {
    case Op::add: return "+";
    case Op::subtract: return "-";
    case Op::multiply: return "*";
    case Op::bitwise_and: return "&";
    case Op::bitwise_or: return "|";
    case Op::bitwise_xor: return "^";
    case Op::equal: return "==";
    case Op::not_equal: return "!=";
    case Op::less: return "<";
    case Op::less_equal: return "<=";
    default: return "";
  }
}

std::string limit_of(DType integer, bool highest) {
  const int digits = width_of(integer) - (is_signed_integer(integer) ? 1 : 0);
  const std::uint64_t most = ~std::uint64_t{0} >> (64 - digits);
  std::string literal =
      text("{}({:#x}{})", type_name(integer), most, itemsize(integer) == 8 ? "ul" : "u");
  if (highest) return literal;
  return is_signed_integer(integer) ? '~' + literal : text("{}(0)", type_name(integer));
}

std::string_view word_name(int bytes) {
  return bytes == 1   ? "u8"
         : bytes == 2 ? "u16"
         : bytes == 4 ? "u32"
         : bytes == 8 ? "u32x2"
                      : "u32x4";
}

std::string_view word_name(const Pack& pack) {
  const bool is_one_word = pack.count == 1 && itemsize(pack.dtype) == 8;
  return is_one_word ? "u64" : word_name(pack.count * itemsize(pack.dtype));
}

}  // namespace

std::string_view type_name(DType dtype) {
  if (is_floating(dtype)) return dtype == float64 ? "f64" : "f32";
  if (!is_signed_integer(dtype)) return unsigned_name(dtype);
  return dtype == int64 ? "i64" : "i32";
}

int register_bytes(DType dtype) { return std::max(itemsize(dtype), 4); }

std::string spell(Op op, DType dtype, std::span<const std::string> arguments) {
  const std::string& a = arguments[0];
  if (op == Op::where) return text("({} != 0u ? {} : {})", a, arguments[1], arguments[2]);
  const std::string_view symbol = symbol_of(op);
  if (is_comparison(op)) return text("u32({} {} {})", a, symbol, arguments[1]);
  if (symbol.empty()) {
    const std::string call =
        fmt::format("{}_{}({})", info(op).name, type_name(dtype), fmt::join(arguments, ", "));
    return itemsize(dtype) < 4 ? wrapped(dtype, call) : call;
  }
  if (is_floating(dtype)) return text("({} {} {})", a, symbol, arguments[1]);
  // Signed overflow is undefined in C.
  return decoded(dtype,
                 text("({0}({1}) {2} {0}({3}))", unsigned_name(dtype), a, symbol, arguments[1]));
}

std::string spell_cast(DType from, DType to, std::string_view value) {
  const std::string_view source = type_name(from);
  if (to == bool_) return text("u32({} != {}(0))", value, source);
  if (is_half(to) && itemsize(from) > 1) {
    const std::string single =
        from == float64 ? text("round_to_odd({})", value) : std::string(value);
    return text("nearest_{}({})", to, single);
  }
  if (is_floating(to)) return text("{}({})", type_name(to), value);
  if (!is_floating(from)) {
    // GLSL would extend an i32 with zeros on its way to a u64.
    const bool extends = source == "i32" && itemsize(to) == 8;
    return wrapped(to, extends ? text("sign_extended({})", value) : value);
  }
  // The highest value is exact as a float, or rounds up to the first that is out of range.
  return text("({0} >= {1}({3}) ? {3} : {0} > {1}({4}) ? {2}({0}) : {0} == {0} ? {4} : {2}(0))",
              value, source, type_name(to), limit_of(to, true), limit_of(to, false));
}

std::string spell(const kernel::Program& program, const kernel::Instruction& instruction,
                  std::span<const std::string> arguments) {
  const DType from = compute_type(program.code[instruction.inputs().back()].dtype);
  return instruction.op == Op::cast ? spell_cast(from, instruction.dtype, arguments[0])
                                    : spell(instruction.op, from, arguments);
}

std::string extreme(DType dtype, bool highest) {
  if (!is_floating(dtype)) return limit_of(dtype, highest);
  return text("{}infinity_{}()", highest ? "" : "-", type_name(dtype));
}

std::string address_of(DType dtype, std::string_view pointer, std::string_view at) {
  return text("advance({}, {}, {})", pointer, at, itemsize(dtype));
}

std::string_view Pack::type() const {
  return count * itemsize(dtype) < 4 ? "u32" : word_name(*this);
}

std::string Pack::zeros() const {
  const int words = count == 1 ? 1 : std::max(count * itemsize(dtype) / 4, 1);
  return fmt::format("{}({})", type(), fmt::join(std::vector<std::string>(words, "0u"), ", "));
}

std::string Pack::load(std::string_view address) const {
  return text("load_{}({})", word_name(*this), address);
}

std::string Pack::element(std::string_view bits, int i) const {
  const int first = i * width_of(dtype);
  if (count == 1 || type() == "u32") return decoded(dtype, bits, first);
  const auto word = [&](int at) { return text("{}.{}", bits, kComponents[at]); };
  if (itemsize(dtype) < 8) return decoded(dtype, word(first / 32), first % 32);
  return decoded(dtype, text("join_words({}, {})", word(2 * i), word(2 * i + 1)));
}

std::string Pack::bits(std::span<const std::string> values) const {
  std::vector<std::string> words;
  for (int i = 0; i < count; ++i) {
    if (is_half(dtype) && count > 1) {
      if (i % 2 == 0)
        words.push_back(text("narrow_two_{}({}, {})", dtype, values[i], values[i + 1]));
      continue;
    }
    const std::string bits = encoded(dtype, values[i]);
    if (const int shift = i * width_of(dtype) % 32; shift > 0) {
      words.back() += text(" | ({} << {})", bits, shift);
    } else if (itemsize(dtype) == 8 && count > 1) {
      words.insert(words.end(), {text("low_word({})", bits), text("high_word({})", bits)});
    } else {
      words.push_back(bits);
    }
  }
  return fmt::format("{}({})", type(), fmt::join(words, ", "));
}

std::string Pack::store_bits(std::string_view address, std::string_view bits) const {
  return text("store_{}({}, {});", word_name(*this), address, bits);
}

std::string load(DType dtype, std::string_view pointer, std::string_view at) {
  return decoded(dtype, Pack{dtype}.load(address_of(dtype, pointer, at)));
}

std::string store(DType dtype, std::string_view pointer, std::string_view at, std::string value) {
  return Pack{dtype}.store(address_of(dtype, pointer, at), {&value, 1});
}

}  // namespace plait::gpu
