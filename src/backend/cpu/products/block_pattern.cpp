// How integers are taken from their bytes is not matched as code. That part of a prologue is run on
// every byte at every place of a block, so any way to write it will do.
#include "backend/cpu/products/block_pattern.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <unordered_map>
#include <utility>
#include <vector>

namespace plait::cpu {
namespace {

using kernel::AxisGroup;
using kernel::Contraction;
using kernel::Instruction;
using kernel::Op;
using kernel::Program;
using kernel::Value;
using Extra = BlockFormat::Extra;

constexpr int kByteValues = 256;
constexpr std::int64_t kHalf = kBlockTerms / 2;

/// Real programs have a few formats.
constexpr std::size_t kMostKnownFormats = 256;

bool is_zero(std::int64_t stride) { return stride == 0; }

bool has_bytes(const kernel::Operand& operand) {
  return operand.memory != nullptr && (operand.dtype == int8 || operand.dtype == uint8);
}

/// Adds the axes, or parts of axes, whose steps through `from` are of `least` elements or more, and
/// of fewer than `most`. False if an axis does not divide there.
bool append_span(AxisGroup& to, const AxisGroup& from, std::int64_t least, std::int64_t most) {
  std::int64_t outer = from.size();
  for (int axis = 0; axis < from.rank(); ++axis) {
    const std::int64_t inner = outer / from.extents[axis];
    const std::int64_t low = std::max(inner, least);
    const std::int64_t high = std::min(outer, most);
    if (low < high) {
      if (low % inner != 0 || high % low != 0 || outer % high != 0) return false;
      to.append(from, axis, high / low, low / inner);
    }
    outer = inner;
  }
  return true;
}

/// What a value of the prologue depends on.
enum Dependence : std::uint8_t {
  kLow = 1,
  kHigh = 2,
  kBytes = kLow | kHigh,
  kPlace = 4,   // An operand that differs between blocks or rows.
  kHalves = 8,  // One that differs between the halves of a block,
  kTerms = 16,  // or within them.
};

/// What the bytes stand for, at each place of a block.
using Table = std::array<std::array<float, kByteValues>, kBlockTerms>;

bool holds(const Table& table, const auto& expected) {
  for (int place = 0; place < kBlockTerms; ++place) {
    for (int byte = 0; byte < kByteValues; ++byte) {
      const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(expected(place, byte)));
      if (std::bit_cast<std::uint32_t>(table[place][byte]) != bits) return false;
    }
  }
  return true;
}

class Matcher {
 public:
  Matcher(const Contraction& product, int tensor, Groups groups, CodeCache& cache)
      : prologue_(product.fused[tensor].formula), tensor_(tensor), groups_(groups), cache_(cache) {}

  std::optional<BlockPattern> match() {
    const AxisGroup& columns = groups_.columns;
    if (columns.size() % kBlockTerms != 0 ||
        !append_span(blocks_, columns, kBlockTerms, columns.size()) ||
        !append_span(block_, columns, 1, kBlockTerms) || !append_span(half_, columns, 1, kHalf) ||
        !find_sources()) {
      return std::nullopt;
    }
    Value integers = prologue_.stores[0].value;
    Term addend = peel_sum(integers);
    const Term scale = peel(integers, Op::multiply);
    // Without a scale, a sum is an offset. One that is the same everywhere is left to the table.
    Term offset = scale.value ? peel_sum(integers) : std::exchange(addend, {});
    if (offset.value && (sources_[*offset.value] & kPlace) == 0)
      integers = std::exchange(offset, {}).whole;
    if ((offset.value && addend.value) || (sources_[integers] & kPlace) != 0 ||
        prologue_.code[integers].dtype != float32)
      return std::nullopt;

    std::optional<BlockFormat> format = known_format(integers);
    const Term& extra = offset.value ? offset : addend;
    const int varying = sources_of(scale) | sources_of(extra);
    if (!format || (extra.value && format->offset != 0) || (varying & kTerms) != 0)
      return std::nullopt;
    format->extra = offset.value ? Extra::offsets : addend.value ? Extra::addends : Extra::none;
    format->is_halved = (varying & kHalves) != 0;
    AxisGroup scaled = blocks_;
    if (format->is_halved) append_span(scaled, columns, kHalf, kBlockTerms);

    BlockPattern found{.format = *format,
                       .low = bytes_of(low_, format->low_bytes()),
                       .scales = over(scale, scaled)};
    if (high_ > 0) found.high = bytes_of(high_, format->high_bytes());
    if (extra.value) found.extras = over(extra, scaled);
    return found;
  }

 private:
  /// One side of a sum or a product whose other side has the bytes.
  struct Term {
    std::optional<Value> value;
    Value whole = 0;
    bool is_negated = false;
  };

  Layout along(const AxisGroup& group, int number) const {
    return collapsed({group.extents, group.strides(tensor_, number)});
  }
  bool varies_along(const AxisGroup& group, int number) const {
    return !std::ranges::all_of(group.strides(tensor_, number), is_zero);
  }
  Positions positions_of(int number, const AxisGroup& columns) const {
    return Positions::of({groups_.stack, groups_.rows, columns}, tensor_, number,
                         prologue_.operands[number].offset);
  }

  /// How many bits of each integer an operand has, or zero if it does not lie as those do.
  int bits_in(int number) const {
    static const std::array<std::pair<int, Layout>, 4> layouts{{{8, {{32}, {1}}},
                                                                {4, {{2, 16}, {0, 1}}},
                                                                {2, {{2, 4, 4}, {4, 0, 1}}},
                                                                {1, {{8, 4}, {0, 1}}}}};
    if (!has_bytes(prologue_.operands[number])) return 0;
    const auto* found =
        std::ranges::find(layouts, along(block_, number), &std::pair<int, Layout>::second);
    if (found == layouts.end() || along(groups_.rows, number).rank() > 1) return 0;
    const Layout blocks = along(blocks_, number);
    return blocks.rank() == 0 || blocks.strides == Strides{found->first * kBlockTerms / 8}
               ? found->first
               : 0;
  }

  /// Two loads may be of the same bytes.
  bool is_same(int number, int other) const {
    return prologue_.operands[number].memory == prologue_.operands[other].memory &&
           prologue_.operands[number].dtype == prologue_.operands[other].dtype &&
           positions_of(number, groups_.columns) == positions_of(other, groups_.columns);
  }

  int source_of_operand(int number) {
    if (const int bits = bits_in(number); bits > 0) {
      int& own = bits >= 4 ? low_ : high_;
      if (own == 0) own = number, (bits >= 4 ? low_bits_ : high_bits_) = bits;
      if (own == number || is_same(number, own)) return bits >= 4 ? kLow : kHigh;
    }
    const bool is_placed = varies_along(groups_.stack, number) ||
                           varies_along(groups_.rows, number) || varies_along(blocks_, number);
    return (is_placed ? kPlace : 0) | (varies_along(block_, number) ? kHalves : 0) |
           (varies_along(half_, number) ? kTerms : 0);
  }

  bool find_sources() {
    for (const Instruction& each : prologue_.code) {
      int own = has_operand(each.op) ? source_of_operand(each.slot()) : 0;
      for (const Value input : each.inputs()) own |= sources_[input];
      sources_.push_back(own);
    }
    return low_ > 0 && (high_ == 0 || low_bits_ == 4);
  }

  int sources_of(const Term& term) const { return term.value ? sources_[*term.value] : 0; }

  /// If `value` is `op` of the bytes and something else, moves to the first and gives the second.
  Term peel(Value& value, Op op) const {
    const auto [own_op, dtype, args] = prologue_.code[value];
    if (own_op != op || dtype != float32) return {};
    const int side = (sources_[args[0]] & kBytes) != 0 ? 0 : 1;
    if ((sources_[args[1 - side]] & kBytes) != 0 || (op == Op::subtract && side == 1)) return {};
    return {args[1 - side], std::exchange(value, args[side]), op == Op::subtract};
  }

  Term peel_sum(Value& value) const {
    return peel(value, prologue_.code[value].op == Op::subtract ? Op::subtract : Op::add);
  }

  Matrices bytes_of(int number, std::int64_t of_block) const {
    Positions positions = positions_of(number, blocks_);
    positions.columns = {{blocks_.size() * of_block}, {1}};
    return {prologue_.operands[number].memory, uint8, positions};
  }

  /// The part of the prologue that gives a term, or else a one.
  Program code_for(const Term& term) const {
    Program program = prologue_;
    program.scalars.push_back(kernel::scalar_bits(1.0F));
    Value value = term.value ? *term.value
                             : program.emit(Op::scalar, float32,
                                            {static_cast<Value>(prologue_.scalars.size())});
    if (program.code[value].dtype != float32) value = program.emit(Op::cast, float32, {value});
    program.stores[0].value =
        term.is_negated ? program.emit(Op::negative, float32, {value}) : value;
    normalise(program, {});
    return program;
  }

  Formula over(const Term& term, const AxisGroup& columns) const {
    Program program = code_for(term);
    std::vector<Matrices> operands(prologue_.operands.size());
    for (const Instruction& each : program.code) {
      if (!has_operand(each.op)) continue;
      const kernel::Operand& own = prologue_.operands[each.slot()];
      operands[each.slot()] = {own.memory, own.dtype, positions_of(each.slot(), columns)};
    }
    return {std::move(program), std::move(operands),
            Groups{groups_.stack, groups_.rows, columns}.size(), cache_};
  }

  Table tabulate(Value value) const {
    std::array<std::uint8_t, kByteValues> all_bytes;
    std::iota(all_bytes.begin(), all_bytes.end(), 0);
    std::vector<Matrices> operands(prologue_.operands.size());
    for (int number = 1; number < std::ssize(operands); ++number) {
      const kernel::Operand& own = prologue_.operands[number];
      operands[number] =
          bits_in(number) > 0 && (is_same(number, low_) || is_same(number, high_))
              ? Matrices(all_bytes.data(), own.dtype,
                         {{}, {{kBlockTerms}, {0}}, {{kByteValues}, {1}}})
              : Matrices(own.memory, own.dtype,
                         {{.offset = own.offset}, along(block_, number), {{kByteValues}, {0}}});
    }
    Table table;
    Formula(code_for({value}), std::move(operands), kBlockTerms * kByteValues, cache_)
        .run({0, {0, kBlockTerms}, {0, kByteValues}},
             {reinterpret_cast<std::byte*>(table.data()), kByteValues});
    return table;
  }

  std::optional<BlockFormat> format_of_low_bits(Value integers) const {
    const Table table = tabulate(integers);
    const bool has_nibbles = low_bits_ == 4;
    const bool is_high_first = has_nibbles && table[0][0] == table[0][1];
    // A signed field is an unsigned one, once its sign is flipped.
    for (const int flipped : {0, has_nibbles ? 0x88 : 0x80}) {
      const float offset = table[0][flipped];
      const auto expected = [&](int place, int byte) {
        const int shift = has_nibbles && (place >= kHalf) != is_high_first ? 4 : 0;
        return static_cast<float>((byte ^ flipped) >> shift & ((1 << low_bits_) - 1)) + offset;
      };
      if (holds(table, expected))
        return BlockFormat{low_bits_, is_high_first, static_cast<std::uint8_t>(flipped), offset};
    }
    return std::nullopt;
  }

  /// A table of all pairs of bytes would be too large, so they must be joined by an `or` of their
  /// fields, and then only be cast and have a number added.
  std::optional<BlockFormat> format_of_both(Value integers) const {
    const Term offset = peel_sum(integers);
    const Instruction& cast = prologue_.code[integers];
    const Instruction& join = prologue_.code[cast.args[0]];
    if (cast.op != Op::cast || join.op != Op::bitwise_or || sources_of(offset) != 0)
      return std::nullopt;
    const auto is_field = [&](int side, Dependence source, const auto& expected) {
      return (sources_[join.args[side]] & kBytes) == source &&
             holds(tabulate(join.args[side]), expected);
    };
    const auto low = [](int place, int byte) { return byte >> place / kHalf * 4 & 15; };
    const auto high = [&](int place, int byte) {
      return (byte >> place / 4 * high_bits_ % 8 & ((1 << high_bits_) - 1)) << 4;
    };
    const int side = (sources_[join.args[0]] & kLow) != 0 ? 0 : 1;
    if (!is_field(side, kLow, low) || !is_field(1 - side, kHigh, high)) return std::nullopt;
    const float number = offset.value ? tabulate(*offset.value)[0][0] : 0;
    return BlockFormat{.bits = 4 + high_bits_, .offset = offset.is_negated ? -number : number};
  }

  /// All that the integers' table depends on. Nothing if that includes what is in memory.
  std::optional<kernel::Key> key_for(Value integers) const {
    kernel::Key key;
    std::vector<bool> is_needed(integers + 1);
    is_needed.back() = true;
    for (int value = integers; value >= 0; --value) {
      if (!is_needed[value]) continue;
      const Instruction& each = prologue_.code[value];
      key.add(value, each.op, each.dtype, sources_[value]);
      for (const Value input : each.inputs()) key.add(input), is_needed[input] = true;
      if (each.op == Op::scalar) key.add(prologue_.scalars[each.slot()]);
      if (each.op == Op::load && (sources_[value] & kBytes) == 0) return std::nullopt;
      if (each.op != Op::index) continue;
      const Layout places = along(block_, each.slot());
      key.add(prologue_.operands[each.slot()].offset, places.rank());
      for (int axis = 0; axis < places.rank(); ++axis)
        key.add(places.shape[axis], places.strides[axis]);
    }
    key.add(low_bits_, high_bits_);
    return key;
  }

  /// Making the tables takes as long as a small product.
  std::optional<BlockFormat> known_format(Value integers) const {
    thread_local std::unordered_map<kernel::Key, std::optional<BlockFormat>, kernel::Key::Hash>
        known;
    const std::optional<kernel::Key> key = key_for(integers);
    if (const auto found = key ? known.find(*key) : known.end(); found != known.end())
      return found->second;
    const auto format = high_ > 0 ? format_of_both(integers) : format_of_low_bits(integers);
    if (known.size() == kMostKnownFormats) known.clear();
    if (key) known.emplace(*key, format);
    return format;
  }

  const Program& prologue_;
  int tensor_;
  Groups groups_;
  CodeCache& cache_;
  // The axes of the columns that number the blocks, the terms of one, and those of half of one.
  AxisGroup blocks_;
  AxisGroup block_;
  AxisGroup half_;
  int low_ = 0;  // The operands' numbers, once they are found.
  int high_ = 0;
  int low_bits_ = 0;
  int high_bits_ = 0;
  std::vector<int> sources_;  // Of each value.
};

}  // namespace

std::optional<BlockPattern> BlockPattern::find(const Contraction& product, int tensor,
                                               Groups groups, CodeCache& cache) {
  if (!may_have_blocks(product, tensor)) return std::nullopt;
  return Matcher(product, tensor, groups, cache).match();
}

bool may_have_blocks(const Contraction& product, int tensor) {
  return product.dtype == float32 &&
         std::ranges::any_of(product.fused[tensor].formula.operands, has_bytes);
}

void order_for_blocks(Contraction& product, int tensor) {
  if (!may_have_blocks(product, tensor)) return;
  const std::vector<kernel::Operand>& operands = product.fused[tensor].formula.operands;
  for (int number = 1; number < std::ssize(operands); ++number) {
    if (!has_bytes(operands[number])) continue;
    const Strides& steps = product.k.strides(tensor, number);
    Shape order = Shape::filled(steps.size(), 0);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(), [&](auto axis) { return steps[axis]; });
    AxisGroup nibbles;
    AxisGroup bytes;
    for (const int axis : order) (steps[axis] == 0 ? nibbles : bytes).append(product.k, axis);
    const std::int64_t run = kBlockTerms / nibbles.size();
    if (nibbles.size() > 2 || bytes.size() % run != 0 ||
        !is_row_major({bytes.extents, bytes.strides(tensor, number)}))
      continue;
    AxisGroup k;
    if (append_span(k, bytes, run, bytes.size()) && append_span(k, nibbles, 1, 2) &&
        append_span(k, bytes, 1, run))
      product.k = std::move(k);
    return;
  }
}

}  // namespace plait::cpu
