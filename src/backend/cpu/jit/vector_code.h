// What a loop computes in each lane, with a node for about each machine instruction.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

namespace plait::cpu::jit {

enum class Code : std::uint8_t {
  // No arguments.
  constant,
  placeholder,
  load,  // From the port `immediate`, as `store` and `prefetch` use theirs.
  prefetch,
  // One argument.
  store,
  copy,
  upper_half,  // Of the lanes of a vector twice as long.
  sqrt,
  round,  // In the Rounding `immediate`.
  shift_left_by,
  shift_right_by,
  shift_right_signed_by,
  extend,
  extend_signed,
  pack,          // To half the width. Unless it has eight bytes, the value must fit.
  int_to_float,  // From 32 bits.
  float_to_int,  // To 32 bits, truncating.
  resize_float,
  half_to_float,
  float_to_half,
  // Two arguments.
  add_floats,
  subtract_floats,
  multiply_floats,
  divide_floats,
  min_floats,  // The second argument, unless the first is less.
  max_floats,
  compare_floats,  // By the Predicate `immediate`. Comparisons give masks: all ones, or all zeros.
  add,
  subtract,
  multiply,  // These next six take 32 bits only.
  min_signed,
  max_signed,
  min_unsigned,
  max_unsigned,
  shift_right_signed,
  shift_left,
  shift_right,
  equal,
  greater,  // Signed.
  bit_and,
  bit_or,
  bit_xor,
  clear_bits,  // The second argument, without the bits of the first.
  // Three arguments.
  multiply_add,
  multiply_subtract,  // The third, less the product of the others.
  select,             // A mask, the value where it is clear, and that where it is set.
};

constexpr int arity(Code code) {
  if (code < Code::store) return 0;
  return code < Code::add_floats ? 1 : code < Code::multiply_add ? 2 : 3;
}

constexpr bool has_result(Code code) { return code != Code::store && code != Code::prefetch; }

// These have x86's numbers.
enum class Rounding : std::uint8_t { nearest = 8, down = 9, up = 10, toward_zero = 11 };
enum class Predicate : std::uint8_t {
  equal = 0,
  unordered = 3,
  not_equal = 4,
  less = 17,
  less_equal = 18
};

/// A node's position in its VectorCode.
using Id = int;

struct Node {
  Code code;
  int width;  // The bytes of a lane.
  std::array<Id, 3> args{};
  std::uint64_t immediate = 0;

  auto operator<=>(const Node&) const = default;
};

/// Nodes that are the same are added once.
class VectorCode {
 public:
  const std::vector<Node>& nodes() const { return nodes_; }
  int width(Id id) const { return nodes_[id].width; }

  Id add(const Node& node) {
    const auto [found, is_new] = ids_.try_emplace(node, static_cast<Id>(nodes_.size()));
    if (is_new) nodes_.push_back(node);
    return found->second;
  }

  Id constant(int width, std::uint64_t bits) { return add({Code::constant, width, {}, bits}); }
  Id placeholder(int width) { return add({Code::placeholder, width, {}, nodes_.size()}); }
  Id convert(Code code, Id x, int width) { return add({code, width, {x}}); }
  Id shift(Code code, Id x, std::uint64_t bits) { return add({code, width(x), {x}, bits}); }
  Id compare(Predicate predicate, Id a, Id b) {
    return add({Code::compare_floats, width(a), {a, b}, static_cast<std::uint64_t>(predicate)});
  }
  Id select(Id mask, Id yes, Id no) { return apply(Code::select, mask, no, yes); }

  /// An operation whose result is as wide as its arguments.
  Id apply(Code code, Id a, Id b = 0, Id c = 0) { return add({code, width(a), {a, b, c}}); }

 private:
  std::vector<Node> nodes_;
  std::map<Node, Id> ids_;
};

}  // namespace plait::cpu::jit
