#include "backend/cpu/attention/score_code.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "backend/cpu/attention/score_scheduler.h"
#include "base/dtypes.h"
#include "base/fail.h"

namespace plait::cpu::attention {
namespace {

using kernel::Instruction;
using kernel::Mask;
using kernel::Op;
using Kind = Node::Kind;
constexpr int kNone = Node::kNone;

constexpr Level operator|(Level a, Level b) {
  return static_cast<Level>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

/// Turns instructions into nodes. Those that vary with one side alone serve every variant.
class Translator {
 public:
  Translator(const Geometry& geometry, ScoreCode& code)
      : geometry_(geometry), formula_(geometry.kernel.formula), code_(code), nodes_(code.nodes) {}

  /// Gives the links that store `other_`, if any, and the scores. `clear` has a bit for each
  /// mask that hides nothing, and `unguarded` has the `where`s that give their last argument.
  std::array<int, 2> translate(std::span<const Mask> masks, std::size_t clear,
                               std::span<const kernel::Value> unguarded) {
    const bool is_first = code_.node_of.empty();
    std::vector<int> node_of;
    node_of.reserve(formula_.code.size());
    for (const Instruction& instruction : formula_.code) {
      const std::size_t value = node_of.size();
      const auto mask = std::ranges::find(masks, value, &Mask::value);
      const auto is_same = [&](kernel::Value input) {
        return node_of[input] == code_.node_of[input];
      };
      if (mask != masks.end() && (clear >> (mask - masks.begin()) & 1U) != 0) {
        node_of.push_back(scalar(compute_type(instruction.dtype),
                                 mask->hiding == Mask::Hiding::is_false ? 1 : 0));
      } else if (!is_first && nodes_[code_.node_of[value]].level != Level::pair &&
                 std::ranges::all_of(instruction.inputs(), is_same)) {
        node_of.push_back(code_.node_of[value]);
      } else if (std::ranges::count(unguarded, value) > 0) {
        node_of.push_back(node_of[instruction.args[2]]);
      } else {
        node_of.push_back(node_for(instruction, node_of));
      }
    }
    const std::array results{other_ ? store(node_of[*other_], ScoreCode::kFactorTile) : kNone,
                             store(node_of[geometry_.kernel.score], 0)};
    if (is_first) code_.node_of = std::move(node_of);
    return results;
  }

 private:
  int add(const Node& node) {
    nodes_.push_back(node);
    return static_cast<int>(nodes_.size()) - 1;
  }

  int scalar(DType dtype, std::uint64_t bits) {
    return add({.kind = Kind::scalar, .dtype = dtype, .bits = bits});
  }

  /// NaN unless the node is a float scalar.
  double float_in(int index) const {
    if (index == kNone || nodes_[index].kind != Kind::scalar || !is_floating(nodes_[index].dtype))
      return std::numeric_limits<double>::quiet_NaN();
    const Node& node = nodes_[index];
    if (node.dtype == float64) return std::bit_cast<double>(node.bits);
    return std::bit_cast<float>(static_cast<std::uint32_t>(node.bits));
  }

  int float_scalar(double value) {
    return scalar(geometry_.dtype, geometry_.dtype == float64
                                       ? kernel::scalar_bits(value)
                                       : kernel::scalar_bits(static_cast<float>(value)));
  }

  Level level_of(const std::array<int, 3>& args) const {
    Level level = Level::uniform;
    for (const int arg : args) level = level | (arg == kNone ? level : nodes_[arg].level);
    return level;
  }

  int map(Map loop, DType dtype, std::array<int, 3> args) {
    const Level level = level_of(args);
    for (int& arg : args) {
      if (arg == kNone || nodes_[arg].level == level || nodes_[arg].level == Level::uniform)
        continue;
      arg = add({Kind::expand, nodes_[arg].level, nodes_[arg].dtype, {arg, kNone, kNone}});
    }
    return add({.kind = Kind::map, .level = level, .dtype = dtype, .args = args, .map = loop});
  }

  int cast(int from, DType to) {
    if (nodes_[from].dtype == to) return from;
    return map(find_cast(nodes_[from].dtype, to), compute_type(to), {from, kNone, kNone});
  }

  int link(Link::Kind kind, int held, int operand = kNone) {
    return add({.kind = Kind::link,
                .level = Level::pair,
                .dtype = geometry_.dtype,
                .args = {held, operand, kNone},
                .link = kind});
  }

  int in_tile(int node, std::int64_t tile) {
    nodes_[node].home = tile * code_.tile_bytes;
    nodes_[node].row_bytes = geometry_.row_bytes();
    return node;
  }

  int store(int node, int tile) {
    return in_tile(link(Link::Kind::load, cast(node, geometry_.dtype)), tile);
  }

  int source(const Instruction& instruction) {
    if (const kernel::Attention::Dot* dot = geometry_.kernel.dot_at(instruction)) {
      const int products = add({Kind::dot, Level::pair, geometry_.dtype});
      return cast(in_tile(products, dot - geometry_.kernel.dots.data()), instruction.dtype);
    }
    const int operand = instruction.slot();
    const bool is_load = instruction.op == Op::load;
    const int node =
        add({.kind = is_load ? Kind::load : Kind::index,
             .level = (geometry_.query_stride(operand) != 0 ? Level::query : Level::uniform) |
                      (geometry_.key_stride(operand) != 0 ? Level::key : Level::uniform),
             .dtype = is_load ? instruction.dtype : int64,
             .operand = operand});
    if (!is_half(instruction.dtype)) return node;
    return map(find_widening(instruction.dtype), float32, {node, kNone, kNone});
  }

  /// The weights of a softmax whose highest score is known take one loop.
  int try_capped_exp(const Node& capped) {
    if (capped.link != Link::Kind::at_most || float_in(capped.args[1]) != 0) return kNone;
    const Node& difference = nodes_[capped.args[0]];
    if (difference.link != Link::Kind::subtract || nodes_[difference.args[0]].level != Level::pair)
      return kNone;
    return add({Kind::capped_exp, Level::pair, geometry_.dtype, difference.args});
  }

  /// Whether the value is a dot product that nothing reads but one instruction.
  bool is_dot_read_once(kernel::Value value) const {
    const kernel::Attention& kernel = geometry_.kernel;
    const kernel::Attention::Dot* dot = kernel.dot_at(formula_.code[value]);
    const auto is_dot = [&](kernel::Value other) {
      return kernel.dot_at(formula_.code[other]) == dot;
    };
    if (dot == nullptr || is_dot(kernel.score) || (other_ && is_dot(*other_))) return false;
    std::int64_t reads = 0;
    for (const Instruction& each : formula_.code)
      reads += std::ranges::count_if(each.inputs(), is_dot);
    return reads == 1;
  }

  /// If the link only scales a dot product, that is done as it is stored, and the link is not
  /// needed.
  int absorb_scale(int node, const Instruction& instruction) {
    const auto [dot, scale, unused] = nodes_[node].args;
    const auto is_fixed = [&](kernel::Value input) {
      return formula_.code[input].op == Op::scalar || is_dot_read_once(input);
    };
    if (nodes_[node].link != Link::Kind::multiply || nodes_[dot].kind != Kind::dot ||
        nodes_[scale].kind != Kind::scalar ||
        !std::ranges::all_of(instruction.inputs(), is_fixed)) {
      return node;
    }
    code_.dot_scales[nodes_[dot].home / code_.tile_bytes] = float_in(scale);
    return dot;
  }

  /// For an op on floats of the tiles' dtype. It gives `kNone` if no link does that.
  int try_link(Op op, int a, int b) {
    using enum Link::Kind;
    // The chain goes on from the argument that is a link itself.
    const bool swaps = b != kNone && nodes_[a].kind != Kind::link &&
                       (nodes_[b].kind == Kind::link || nodes_[a].level != Level::pair);
    const int held = swaps ? b : a;
    const int other = swaps ? a : b;
    const double number = float_in(other);
    switch (op) {
      case Op::add: return link(add, held, other);
      case Op::subtract: return link(swaps ? subtract_from : subtract, held, other);
      case Op::multiply: return link(multiply, held, other);
      case Op::negative: return link(multiply, held, float_scalar(-1));
      case Op::divide:
        if (swaps || !std::isnormal(static_cast<float>(1 / number))) return kNone;
        return link(multiply, held, float_scalar(1 / number));
      case Op::minimum: return std::isnan(number) ? kNone : link(at_most, held, other);
      case Op::exp: return try_capped_exp(nodes_[a]);
      default: return kNone;
    }
  }

  /// Links that give zero where the condition is `when`, and otherwise `held`. They compare floats
  /// in registers, so that no bools are stored. It gives `kNone` if they cannot.
  int try_zero_where(kernel::Value condition, bool when, int held, std::span<const int> node_of) {
    const auto where_equal = [&](int operand, double number) {
      const int node = link(Link::Kind::zero_where_equal, held, operand);
      nodes_[node].number = number;
      return node;
    };
    const Node& known = nodes_[node_of[condition]];
    if (held == kNone || (known.kind == Kind::scalar && ((known.bits & 1U) != 0) != when))
      return held;
    if (known.level != Level::pair)
      return where_equal(cast(node_of[condition], geometry_.dtype), when ? 1 : 0);
    const auto& [op, dtype, args] = formula_.code[condition];
    if (op == (when ? Op::bitwise_or : Op::bitwise_and))
      return try_zero_where(args[1], when, try_zero_where(args[0], when, held, node_of), node_of);
    if (op != (when ? Op::equal : Op::not_equal) ||
        nodes_[node_of[args[0]]].dtype != geometry_.dtype)
      return kNone;
    const double number = float_in(node_of[args[1]]);
    return std::isnan(number) ? kNone : where_equal(node_of[args[0]], number);
  }

  int try_link(const Instruction& instruction, const std::array<int, 3>& args,
               std::span<const int> node_of) {
    if (instruction.op != Op::where) return try_link(instruction.op, args[0], args[1]);
    const auto is_zero = [&](int node) {
      return nodes_[node].kind == Kind::scalar && nodes_[node].bits == 0;
    };
    if (is_zero(args[1])) return try_zero_where(instruction.args[0], true, args[2], node_of);
    return is_zero(args[2]) ? try_zero_where(instruction.args[0], false, args[1], node_of) : kNone;
  }

  int node_for(const Instruction& instruction, std::span<const int> node_of) {
    const Op op = instruction.op;
    if (op == Op::scalar)
      return scalar(compute_type(instruction.dtype), formula_.scalars[instruction.slot()]);
    if (op == Op::index || op == Op::load) return source(instruction);
    std::array args{kNone, kNone, kNone};
    std::ranges::transform(instruction.inputs(), args.begin(),
                           [&](kernel::Value input) { return node_of[input]; });
    if (op == Op::cast) return cast(args[0], instruction.dtype);
    if (op == Op::where && nodes_[args[0]].kind == Kind::scalar)
      return args[(nodes_[args[0]].bits & 1U) != 0 ? 1 : 2];
    // A link divides by a reciprocal, and a quotient of positions may decide what a mask hides.
    const bool must_be_exact = op == Op::divide && !follows_dot_[instruction.args[0]];
    if (instruction.dtype == geometry_.dtype && level_of(args) == Level::pair && !must_be_exact) {
      if (const int node = try_link(instruction, args, node_of); node != kNone)
        return absorb_scale(node, instruction);
    }
    const DType from = nodes_[node_of[instruction.inputs().back()]].dtype;
    Map loop = find_arithmetic(op, from);
    if (loop == nullptr) loop = find_maths(op, from);
    if (loop == nullptr) internal_error(text("attention has no {} of {}", info(op).name, from));
    return map(loop, instruction.dtype, args);
  }

  const Geometry& geometry_;
  const kernel::Program& formula_;
  std::vector<bool> follows_dot_ = geometry_.kernel.values_after_dots();
  /// The factor, or a second sum's weight.
  std::optional<kernel::Value> other_ =
      geometry_.kernel.second ? geometry_.kernel.second->score : geometry_.kernel.factor;
  ScoreCode& code_;
  std::vector<Node>& nodes_;
};

}  // namespace

ScoreCode::ScoreCode(const Geometry& geometry, std::span<const Mask> masks)
    : tile_bytes((geometry.has_few_queries ? kStripRows : kMaxKeys) * geometry.row_bytes() +
                 ScoreScheduler::kPadding),
      bytes((kFactorTile + 1) * tile_bytes) {
  masks = masks.first(std::min(masks.size(), kMaxFoldedMasks));
  nodes.reserve(2 * geometry.kernel.formula.code.size() + 1);
  Translator translator(geometry, *this);
  ScoreScheduler scheduler(geometry, *this);
  const auto add_variant = [&](std::size_t clear, std::span<const kernel::Value> unguarded) {
    const int first = static_cast<int>(nodes.size());
    scheduler.schedule(first, translator.translate(masks, clear, unguarded));
  };
  const std::vector<kernel::Value> guarded = find_guarded_products(geometry.kernel);
  if (!guarded.empty()) add_variant(0, {});
  first_fast = per_strip.size();
  for (std::size_t clear = 0; clear < 1U << masks.size(); ++clear) add_variant(clear, guarded);
}

}  // namespace plait::cpu::attention
