#include "backend/gpu/attention_source.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backend/gpu/program_kernel.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::gpu {
namespace {

using kernel::Attention;
using kernel::Instruction;
using kernel::Op;
using kernel::Value;

/// Blocks that run together take their tiles from so many of the batch, whose keys fit the cache.
constexpr int kBatchesTogether = 8;

/// With the length of each.
std::vector<std::pair<Attention::Vectors, std::int64_t>> all_vectors(const Attention& attention) {
  std::vector<std::pair<Attention::Vectors, std::int64_t>> all;
  for (const Attention::Sum& sum : attention.sums())
    all.insert(all.end(), {{sum.values, attention.width}, {sum.result, attention.width}});
  for (const Attention::Dot& dot : attention.dots)
    all.insert(all.end(), {{dot.query, dot.depth}, {dot.key, dot.depth}});
  return all;
}

}  // namespace

bool AttentionJob::is_wide() const {
  const kernel::Program& formula = attention.formula;
  const auto spans_far = [](const Layout& layout, std::int64_t further = 0) {
    const auto [low, high] = span_of(layout);
    return high - low + further >= kNarrowIndexLimit;
  };
  for (int i = 0; i < std::ssize(formula.operands); ++i) {
    if ((masks.empty() || i != table) && spans_far(formula.layout_of(formula.operands[i])))
      return true;
  }
  const auto is_far = [&](const auto& each) {
    return spans_far(formula.layout_of(attention.operand(each.first)),
                     std::abs(each.first.step) * each.second);
  };
  const std::int64_t steps =
      formula.row_length() / attention.keys() * schedule.key_tiles(attention);
  return std::ranges::any_of(all_vectors(attention), is_far) ||
         std::max({formula.rows() * (attention.width + 2) * schedule.parts, formula.row_length(),
                   masks.empty() ? 0 : schedule.tiles(attention) * steps}) >= kNarrowIndexLimit;
}

void AttentionJob::add_to(kernel::Key& key) const {
  const kernel::Program& formula = attention.formula;
  key.add_code(formula);
  key.add(formula.rank(), formula.outer_rank, attention.factor.value_or(0), attention.normalises,
          attention.zero_wins, attention.has_statistics(), masks.size(), shortcuts.size(),
          attention.dots.size(), flags != nullptr, attention.second.has_value());
  for (const kernel::Operand& operand : formula.operands) {
    std::uint64_t varying = 0;
    for (const std::int64_t stride : operand.strides)
      varying = varying << 1U | (stride != 0 ? 1U : 0U);
    key.add(operand.dtype, varying);
  }
  for (const Value value : shortcuts) key.add(value);
  for (const kernel::Mask& mask : masks) key.add(mask.value, mask.hiding);
  for (const auto& [vectors, length] : all_vectors(attention)) {
    key.add(vectors.operand, vectors.step == 1, are_aligned(attention, vectors, 2),
            are_aligned(attention, vectors, 4), length);
  }
  for (const Attention::Sum& sum : attention.sums())
    key.add(sum.score, attention.dot_with(sum.values).value_or(-1));
  schedule.add_to(key);
}

void AttentionJob::collect(Arguments& arguments, bool writes_table) const {
  const kernel::Program& formula = attention.formula;
  collect_operands(arguments, formula, [&](int operand) {
    if (writes_table) return operand == table;
    return operand == attention.result.operand ||
           (attention.second && operand == attention.second->result.operand) ||
           (attention.has_statistics() && operand == attention.statistics.operand);
  });
  for (const auto& [vectors, length] : all_vectors(attention)) {
    if (vectors.step != 1) arguments.index({"step", vectors.operand}, vectors.step);
  }
  arguments.extents("", formula.extents);
  if (flags != nullptr) {
    arguments.output("flags", flags, uint32, 0);
    arguments.index("flagged_tiles", flagged_tiles);
  }
  if (schedule.parts > 1) {
    arguments.output("all_parts", parts, attention.widest_float(), 0);
    arguments.index("parts", schedule.parts);
  }
}

AttentionSource::AttentionSource(Source& out, const AttentionJob& job, bool is_quick)
    : out_(out),
      job_(job),
      formula_(job.attention.formula),
      may_be_quick_(is_quick ? job.attention.values_after_dots()
                             : std::vector<bool>(formula_.code.size())) {
  for (const Instruction& each : formula_.code) {
    unsigned bits = job.attention.dot_at(each) != nullptr ? 3 : 0;
    if (has_operand(each.op)) {
      const Strides& strides = formula_.operands[each.slot()].strides;
      bits |=
          (strides[job.attention.query_axis()] != 0 ? 1U : 0U) | (strides.back() != 0 ? 2U : 0U);
    }
    for (const Value input : each.inputs()) bits |= static_cast<unsigned>(levels_[input]);
    levels_.push_back(static_cast<Level>(bits));
  }
  narrow_to(Scope::weights);
}

void AttentionSource::declare_sizes() {
  const AttentionSchedule& schedule = job_.schedule;
  const auto product_of = [](int first, int last) {
    std::string product = "1";
    for (int axis = first; axis < last; ++axis) product += text(" * n{}", axis);
    return product;
  };
  out_.line("const idx queries = n{}, keys = n{};", formula_.outer_rank - 1, formula_.rank() - 1);
  out_.line("const idx batches = {}, rounds = {};", product_of(0, formula_.outer_rank - 1),
            product_of(formula_.outer_rank, formula_.rank() - 1));
  out_.line("const idx query_tiles = (queries + {}) / {};", schedule.queries - 1, schedule.queries);
  out_.line("const idx key_tiles = (keys + {}) / {};", schedule.keys - 1, schedule.keys);
}

void AttentionSource::locate_tile() {
  out_.line("const idx width_tile = block_index % {0}, tile = block_index / {0};",
            job_.schedule.width_tiles(job_.attention));
  out_.line("const idx first_batch = tile / query_tiles / {0} * {0};", kBatchesTogether);
  out_.line("const idx together = min(batches - first_batch, idx({}));", kBatchesTogether);
  out_.line("const idx batch = first_batch + (tile - first_batch * query_tiles) % together;");
  out_.line("idx query_tile = (tile - first_batch * query_tiles) / together;");
  locate_batch("batch");
  if (!job_.masks.empty()) {
    // If the first queries do not see the last keys, later ones likely have more to do.
    out_.open("");
    locate_round("0");
    out_.line("if (({} & {}u) == 0u) query_tile = query_tiles - 1 - query_tile;",
              visibility("0", "key_tiles - 1"), AttentionJob::kSomeVisible);
    out_.close();
  }
  out_.line("const idx query_first = query_tile * {}, width_first = width_tile * {};",
            job_.schedule.queries, job_.schedule.width);
}

void AttentionSource::locate_batch(std::string_view batch) {
  out_.coordinates("", 0, formula_.outer_rank - 1, batch);
}

void AttentionSource::locate_round(std::string_view round) {
  out_.coordinates("", formula_.outer_rank, formula_.rank() - 1, round);
}

std::string AttentionSource::position(int operand, std::string_view query, std::string_view key,
                                      bool in_round) const {
  std::string sum = "0";
  for (int axis = 0; axis < (in_round ? formula_.rank() : formula_.outer_rank); ++axis) {
    const std::string coordinate = axis == formula_.outer_rank - 1 ? std::string(query)
                                   : axis == formula_.rank() - 1   ? std::string(key)
                                                                   : text("c{}", axis);
    if (formula_.operands[operand].strides[axis] != 0 && !coordinate.empty())
      sum += text(" + ({}) * s{}_{}", coordinate, operand, axis);
  }
  return sum;
}

std::string AttentionSource::address(const Vectors& vectors, std::string_view query,
                                     std::string_view key, std::string_view element,
                                     bool in_round) const {
  return address_of(job_.attention.operand(vectors).dtype, text("p{}", vectors.operand),
                    text("{} + ({}){}", position(vectors.operand, query, key, in_round), element,
                         vectors.step == 1 ? "" : text(" * step{}", vectors.operand)));
}

std::string AttentionSource::visibility(std::string_view query_tile,
                                        std::string_view key_tile) const {
  return load(uint32, text("p{}", job_.table), position(job_.table, query_tile, key_tile));
}

const kernel::Mask* AttentionSource::constant_mask(Value value) const {
  const auto mask = std::ranges::find(job_.masks, value, &kernel::Mask::value);
  const bool is_constant = scope_ == Scope::visible_weights && mask != job_.masks.end() &&
                           mask->hiding != kernel::Mask::Hiding::is_minus_infinity;
  return is_constant ? &*mask : nullptr;
}

/// Where something is hidden, what is not finite is likely, and the guards stay.
bool AttentionSource::is_shortcut(Value value) const {
  return scope_ == Scope::visible_weights && std::ranges::count(job_.shortcuts, value) > 0;
}

void AttentionSource::narrow_to(Scope scope) {
  scope_ = scope;
  is_needed_.assign(formula_.code.size(), false);
  if (scope == Scope::masks) {
    for (const kernel::Mask& mask : job_.masks) is_needed_[mask.value] = true;
  } else {
    for (const Attention::Sum& sum : job_.attention.sums()) is_needed_[sum.score] = true;
    if (job_.attention.factor) is_needed_[*job_.attention.factor] = true;
  }
  for (Value value = formula_.end(); value-- > 0;) {
    if (constant_mask(value) != nullptr) is_needed_[value] = false;
    for (const Value input : formula_.code[value].inputs().subspan(is_shortcut(value) ? 2 : 0))
      is_needed_[input] = is_needed_[input] || is_needed_[value];
  }
}

std::string AttentionSource::value(Value value) const {
  if (const kernel::Mask* mask = constant_mask(value))
    return mask->hiding == kernel::Mask::Hiding::is_true ? "0u" : "1u";
  if (formula_.code[value].op == Op::scalar) return text("k{}", value);
  return text("v{}{}", value,
              levels_[value] == Level::query ? "[r]"
              : levels_[value] == Level::key ? "[c]"
                                             : "");
}

std::string AttentionSource::computed(Value at, std::string_view query,
                                      std::string_view key) const {
  const Instruction& each = formula_.code[at];
  if (each.op == Op::load)
    return load(each.dtype, text("p{}", each.slot()), position(each.slot(), query, key));
  if (each.op == Op::index)
    return text("o{} + {}({})", each.slot(), type_name(each.dtype),
                position(each.slot(), query, key));
  if (is_shortcut(at)) return value(each.args[2]);
  std::vector<std::string> arguments;
  for (const Value input : each.inputs()) arguments.push_back(value(input));
  // So spelt, they stay in predicate registers.
  if (each.dtype == bool_ && (each.op == Op::bitwise_and || each.op == Op::bitwise_or)) {
    return text("u32({} != 0u {} {} != 0u)", arguments[0], each.op == Op::bitwise_and ? "&&" : "||",
                arguments[1]);
  }
  constexpr std::array kQuick{Op::exp, Op::tanh, Op::divide, Op::minimum, Op::maximum};
  if (may_be_quick_[at] && each.dtype == float32 && std::ranges::count(kQuick, each.op) > 0)
    return fmt::format("quick_{}({})", info(each.op).name, fmt::join(arguments, ", "));
  return spell(formula_, each, arguments);
}

void AttentionSource::write_uniforms() {
  for (Value at = 0; at < formula_.end(); ++at) {
    if (is_needed_[at] && levels_[at] == Level::neither && formula_.code[at].op != Op::scalar)
      out_.line("const {} v{} = {};", type_name(formula_.code[at].dtype), at, computed(at, "", ""));
  }
}

void AttentionSource::write_lines(Level level, int count, std::string_view coordinate) {
  write_lines(level, count, coordinate, [](Value /*value*/) { return std::string(); });
}

void AttentionSource::write_lines(Level level, int count, std::string_view coordinate,
                                  FunctionRef<std::string(Value)> staged) {
  std::vector<Value> values;
  for (Value at = 0; at < formula_.end(); ++at) {
    if (!is_needed_[at] || levels_[at] != level) continue;
    values.push_back(at);
    out_.line("{} v{}[{}];", type_name(formula_.code[at].dtype), at, count);
  }
  if (values.empty()) return;
  out_.open_unrolled(level == Level::query ? "r" : "c", count);
  out_.line("const idx line = min(idx({}), {} - 1);", coordinate,
            level == Level::query ? "queries" : "keys");
  for (const Value at : values) {
    const std::string source = staged(at);
    out_.line("{} = {};", value(at), source.empty() ? computed(at, "line", "line") : source);
  }
  out_.close();
}

void AttentionSource::write_pair(std::string_view query, std::string_view key,
                                 std::span<const std::string> dots) {
  out_.line("const idx own_query = min(idx({}), queries - 1);", query);
  out_.line("const idx own_key = min(idx({}), keys - 1);", key);
  for (Value at = 0; at < formula_.end(); ++at) {
    if (!is_needed_[at] || levels_[at] != Level::pair) continue;
    const Instruction& each = formula_.code[at];
    const Attention::Dot* dot = job_.attention.dot_at(each);
    out_.line("const {} v{} = {};", type_name(each.dtype), at,
              dot == nullptr ? computed(at, "own_query", "own_key")
                             : spell_cast(job_.attention.widest_float(), each.dtype,
                                          dots[dot - job_.attention.dots.data()]));
  }
}

void AttentionSource::declare_share(std::string_view total) {
  const Attention& attention = job_.attention;
  const std::string one_over = text("divide_{0}({0}(1), {1})", type(), total);
  out_.line("const {} share = {};", type(),
            !attention.normalises ? text("{}(1)", type())
            : attention.zero_wins ? text("{1} == {0}(0) ? {0}(0) : {2}", type(), total, one_over)
                                  : one_over);
}

std::string AttentionSource::store_flag(std::string_view query, std::string_view flag) const {
  return store(uint32, "flags",
               text("(batch * {0} + width_tile) * ((queries + {1} - 1) / {1}) + ({2}) / {1}",
                    job_.schedule.width_tiles(job_.attention), kQueriesInFlag, query),
               std::string(flag));
}

void AttentionSource::store_statistics(std::string_view query, std::string_view highest,
                                       std::string_view total) {
  const Attention& attention = job_.attention;
  if (!attention.has_statistics()) return;
  const DType dtype = attention.operand(attention.statistics).dtype;
  for (const int which : {0, 1}) {
    const std::string own = text("{}({} == {}(0) ? {}(0) : {})", type_name(dtype), total, type(),
                                 type(), which == 0 ? highest : "share");
    out_.line("{}", Pack{dtype}.store(
                        address(attention.statistics, query, "", std::to_string(which), false),
                        {&own, 1}));
  }
}

}  // namespace plait::gpu
