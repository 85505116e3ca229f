#include "backend/gpu/reduction_writer.h"

#include "base/dtypes.h"

namespace plait::gpu {
namespace {

using kernel::Op;
using kernel::Value;

/// More keep more loads in flight, and take longer to compile.
constexpr int kPartialsAtOnce = 4;

/// An expression for each component of a reduction's state.
using State = std::vector<std::string>;

/// The state of one reduction for one of a pack's rows, in generated code. Its running result is
/// `sum<value>_<component>_<row>`.
class Reducer {
 public:
  Reducer(Source& out, const kernel::Program& program, Value value, int row, bool wide)
      : out_(&out),
        op_(program.code[value].op),
        value_(value),
        row_(row),
        types_(state_types(program, value, wide)) {}

  Value value() const { return value_; }
  int row() const { return row_; }

  State state(std::string_view stem) const {
    return each([&](DType /*dtype*/, int i) { return text("{}{}_{}_{}", stem, value_, i, row_); });
  }

  State identity() const {
    if (op_ == Op::sum) return {"0"};
    if (op_ == Op::prod || op_ == Op::complex_prod) return {"1", "0"};
    State both{extreme(types_[0], op_ == Op::min || op_ == Op::argmin)};
    if (finds_position(op_)) both.push_back(extreme(types_[1], true));
    return both;
  }

  /// The running result of another thread of the warp.
  State shuffled(std::string_view distance) const {
    return each([&](DType dtype, int i) {
      return text("shuffle_xor_{}({}, {})", type_name(dtype), state("sum")[i], distance);
    });
  }

  /// Reductions take turns at these arrays, so that any number of them fit. True if this one is
  /// the first.
  bool declare_shared(int size) const {
    bool is_first = true;
    for (std::size_t i = 0; i < types_.size(); ++i) {
      const std::string_view type = type_name(types_[i]);
      is_first &= out_->share(type, text("{}_exchange{}", type, i), size);
    }
    return is_first;
  }

  State shared(std::string_view at) const {
    return each(
        [&](DType dtype, int i) { return text("{}_exchange{}[{}]", type_name(dtype), i, at); });
  }

  State partial(std::string_view at) const {
    return each(
        [&](DType dtype, int i) { return load(dtype, text("partial{}_{}", value_, i), at); });
  }

  void store_partial(std::string_view at) const {
    for (std::size_t i = 0; i < types_.size(); ++i) {
      out_->line("{}", store(types_[i], text("partial{}_{}", value_, i), at, state("sum")[i]));
    }
  }

  void declare(std::string_view stem, const State& from) const {
    for (std::size_t i = 0; i < types_.size(); ++i) {
      out_->line("{0} {1} = {0}({2});", type_name(types_[i]), state(stem)[i], from[i]);
    }
  }

  void assign(const State& to, const State& from) const {
    for (std::size_t i = 0; i < types_.size(); ++i) out_->line("{} = {};", to[i], from[i]);
  }

  /// Every merge is commutative, so threads that exchange their states end up with the same one.
  void merge(std::string_view stem, const State& other) const {
    out_->open("");
    declare("other", other);
    const State a = state(stem);
    const State b = state("other");
    if (finds_position(op_)) {
      out_->line("const bool tie = {0} == {1} || ({0} != {0} && {1} != {1});", a[0], b[0]);
      out_->open("if (tie ? {} < {} : {} {} {} || {} != {})", b[1], a[1], b[0],
                 op_ == Op::argmin ? "<" : ">", a[0], b[0], b[0]);
      assign(a, b);
      out_->close();
    } else if (op_ == Op::complex_prod) {
      out_->line("const {} re = {} * {} - {} * {};", type_name(types_[0]), a[0], b[0], a[1], b[1]);
      out_->line("{1} = {0} * {3} + {1} * {2};", a[0], a[1], b[0], b[1]);
      out_->line("{} = re;", a[0]);
    } else {
      const Op step = op_ == Op::sum    ? Op::add
                      : op_ == Op::prod ? Op::multiply
                      : op_ == Op::min  ? Op::minimum
                                        : Op::maximum;
      out_->line("{} = {};", a[0], spell(step, types_[0], std::array{a[0], b[0]}));
    }
    out_->close();
  }

  /// Gives the result the name that other instructions know it by.
  void publish(std::string_view type, int rows) const {
    const State sum = state("sum");
    if (rows > 1 && row_ == 0) out_->line("{} v{}[{}];", type, value_, rows);
    out_->line("{} = {};",
               rows > 1 ? text("v{}[{}]", value_, row_) : text("const {} v{}", type, value_),
               finds_position(op_) ? sum[1] : sum[0]);
    if (op_ == Op::complex_prod) out_->line("const {} w{} = {};", type, value_, sum[1]);
  }

 private:
  State each(FunctionRef<std::string(DType, int)> component) const {
    State all;
    for (int i = 0; i < std::ssize(types_); ++i) all.push_back(component(types_[i], i));
    return all;
  }

  Source* out_;
  Op op_;
  Value value_;
  int row_;
  std::vector<DType> types_;
};

class ReductionWriter {
 public:
  ReductionWriter(Source& out, ValueWriter& values, const Limits& limits,
                  const kernel::Program& program, const Schedule& schedule,
                  const kernel::Stages& stages)
      : out_(out),
        values_(values),
        limits_(limits),
        program_(program),
        schedule_(schedule),
        stages_(stages) {}

  void write() {
    if (schedule_.turns > 0) {
      write_turns();
      return;
    }
    locate_row();
    write_row();
    out_.open("if (has_row && lane == 0 && part == 0)");
    for (const auto [value, operand] : stages_.row_stores) {
      for (int row = 0; row < schedule_.pack_rows(); ++row)
        values_.write_single_store(operand, values_(value, std::to_string(row)), row);
    }
    out_.close();
  }

 private:
  /// Those of one row among a thread's items.
  int points() const { return schedule_.items / schedule_.pack_rows(); }
  bool by_rows() const { return schedule_.kind == Schedule::Kind::rows; }

  /// The stores of rows' results come last, so that the loads of all turns can be in flight at
  /// once.
  void write_turns() {
    out_.line("const i32 lanes = {0}, lane = thread % {0};", schedule_.turns);
    const int at_once = schedule_.threads / schedule_.turns;
    out_.line("const idx first_row = idx(block_index) * {} + thread / lanes;", schedule_.threads);
    out_.line("const idx own_row = first_row + lane * {};", at_once);
    for (const auto [value, operand] : stages_.row_stores)
      out_.line("{0} kept{1} = {0}(0);", values_.type_of(value), operand);
    out_.open_unrolled("turn", schedule_.turns);
    out_.line("const idx row = first_row + turn * {};", at_once);
    locate_within_rows();
    write_row();
    for (const auto [value, operand] : stages_.row_stores)
      out_.line("if (lane == turn) kept{} = {};", operand, values_(value));
    out_.close();
    out_.open("if (own_row < rows)");
    out_.coordinates("", 0, program_.outer_rank, "own_row");
    for (const kernel::Store store : stages_.row_stores)
      values_.write_single_store(store.operand, text("kept{}", store.operand));
    out_.close();
  }

  void write_row() {
    for (std::size_t stage = 0; stage < stages_.passes.size(); ++stage) {
      values_.write_singles(stages_.row_values[stage]);
      write_pass(stage);
    }
    values_.write_singles(stages_.row_values.back());
  }

  void locate_row() {
    if (schedule_.split) {
      // See `write_elements`.
      out_.line(
          "const idx turn = launch % 4 == 2 ? parts * blocks - 1 - block_index : block_index;");
      out_.line("const idx part = turn / blocks, block = turn % blocks;");
    } else {
      out_.line("const idx part = 0, parts = 1, block = block_index;");
    }
    out_.line("const i32 lane = {};", by_rows() ? "thread & (lanes - 1)" : "thread >> row_bits");
    out_.line("const idx row = ((block << row_bits) + ({})) * {};",
              by_rows() ? "thread >> lane_bits" : "thread & ((1 << row_bits) - 1)",
              schedule_.pack_rows());
    locate_within_rows();
  }

  /// A thread with no row repeats the last, since it must still reach every barrier.
  void locate_within_rows() {
    out_.line("const bool has_row = row < rows;");
    out_.coordinates("", 0, program_.outer_rank,
                     text("min(row, rows - {})", schedule_.pack_rows()));
  }

  void locate_pack() {
    out_.line("const idx point = first + (g * lanes + lane) * {};", schedule_.pack_points());
    out_.line("const bool inside = has_row && point < length;");
    out_.coordinates("", program_.outer_rank, program_.rank(), "point < length ? point : 0");
  }

  void write_pass(std::size_t stage) {
    const kernel::Stages::Pass& pass = stages_.passes[stage];
    reducers_.clear();
    for (const Value value : pass.reductions) {
      for (int row = 0; row < schedule_.pack_rows(); ++row) {
        const Reducer& reducer = reducers_.emplace_back(out_, program_, value, row, schedule_.wide);
        reducer.declare("sum", reducer.identity());
      }
    }
    if (schedule_.split) out_.open("if (launch == {})", 2 * stage);
    write_elements(stage);
    if (schedule_.split) out_.close();
    if (reducers_.empty()) return;

    if (schedule_.split) read_partials(stage);
    for (const Reducer& reducer : reducers_) {
      if (by_rows() && limits_.has_shuffles) {
        combine_along_warps(reducer);
      } else {
        combine_through_shared_memory(reducer);
      }
    }
    if (schedule_.split) write_partials(stage);
    for (const Reducer& reducer : reducers_)
      reducer.publish(values_.type_of(reducer.value()), schedule_.pack_rows());
  }

  /// Every other pass goes backwards, and so begins with what the last one left in the cache.
  void write_elements(std::size_t stage) {
    const kernel::Stages::Pass& pass = stages_.passes[stage];
    if (schedule_.resident) {
      values_.declare(pass.values);
      out_.open("");
      out_.line("const idx first = 0;");
    } else {
      out_.open("for (idx done = part * lanes * {0}; done < length; done += parts * lanes * {0})",
                points());
      out_.line("const idx first = {}done;",
                stage % 2 == 0 ? "" : text("((length - 1) & idx(-lanes * {})) - ", points()));
      values_.declare(pass.values);
    }
    const auto locate = [&] { locate_pack(); };
    values_.write_loads(pass.values, locate);
    values_.write_items(pass.values);
    for (const Reducer& reducer : reducers_) accumulate(reducer);
    if (stage + 1 == stages_.passes.size()) values_.write_stores(stages_.element_stores, locate);
    out_.close();
  }

  /// A handful is summed before it joins the rest, which keeps the error of a long sum down.
  void accumulate(const Reducer& reducer) {
    const kernel::Instruction& instruction = program_.code[reducer.value()];
    reducer.declare("handful", reducer.identity());
    out_.open_unrolled("j", points());
    out_.line("const idx point = first + (j / {0} * lanes + lane) * {0} + j % {0};",
              schedule_.pack_points());
    out_.open("if (point - j % {} < length)", schedule_.pack_points());
    const std::string item = text("j * {} + {}", schedule_.pack_rows(), reducer.row());
    reducer.merge(
        "handful",
        {values_(instruction.args[0], item),
         finds_position(instruction.op) ? "point" : values_(instruction.inputs().back(), item)});
    out_.close(2);
    reducer.merge("sum", reducer.state("handful"));
  }

  void shuffle(const Reducer& reducer, std::string_view width) {
    out_.open("for (i32 step = 1; step < min({}, {}); step *= 2)", width, limits_.warp);
    reducer.merge("sum", reducer.shuffled("step"));
    out_.close();
  }

  void combine_along_warps(const Reducer& reducer) {
    const int warp = limits_.warp;
    shuffle(reducer, "lanes");
    if (schedule_.turns > 0) return;
    out_.open("if (lanes > {})", warp);
    if (!reducer.declare_shared(schedule_.threads / warp)) out_.line("barrier();");
    out_.open("if (thread % {} == 0)", warp);
    reducer.assign(reducer.shared(text("thread / {}", warp)), reducer.state("sum"));
    out_.close();
    out_.line("barrier();");
    out_.line("const i32 warps = lanes / {0}, row_start = (thread - lane) / {0};", warp);
    out_.line("const i32 own = lane & (min(warps, {}) - 1);", warp);
    reducer.assign(reducer.state("sum"), reducer.shared("row_start + own"));
    if (schedule_.threads > warp * warp) {
      out_.open("for (i32 next = own + {0}; next < warps; next += {0})", warp);
      reducer.merge("sum", reducer.shared("row_start + next"));
      out_.close();
    }
    shuffle(reducer, "warps");
    out_.close();
  }

  void combine_through_shared_memory(const Reducer& reducer) {
    reducer.declare_shared(schedule_.threads);
    out_.open("for (i32 step = 1; step < lanes; step *= 2)");
    reducer.assign(reducer.shared("thread"), reducer.state("sum"));
    out_.line("barrier();");
    reducer.merge("sum",
                  reducer.shared(by_rows() ? "thread ^ step" : "thread ^ (step << row_bits)"));
    out_.line("barrier();");
    out_.close();
  }

  /// Once a launch has added up the parts, their total lies after them.
  void read_partials(std::size_t stage) {
    out_.open("if (launch > {} && has_row)", 2 * stage);
    out_.line("const idx begin = launch > {} ? total_at : 0, end = begin > 0 ? begin + 1 : parts;",
              2 * stage + 1);
    out_.open("for (idx first = begin; first < end; first += lanes * {})", kPartialsAtOnce);
    out_.open_unrolled("j", kPartialsAtOnce);
    out_.line("const idx other = first + j * lanes + lane;");
    for (const Reducer& reducer : reducers_)
      reducer.declare("read", reducer.partial(partial_at(reducer, "min(other, end - 1)")));
    out_.open("if (other < end)");
    for (const Reducer& reducer : reducers_) reducer.merge("sum", reducer.state("read"));
    out_.close(4);
  }

  void write_partials(std::size_t stage) {
    const bool is_last = stage + 1 == stages_.passes.size();
    out_.open("if (launch == {} || launch == {})", 2 * stage, 2 * stage + (is_last ? 0 : 1));
    out_.open("if (has_row && lane == 0)");
    for (const Reducer& reducer : reducers_)
      reducer.store_partial(partial_at(reducer, "(launch % 2 == 0 ? part : parts)"));
    out_.close();
    out_.line("return;");
    out_.close();
  }

  /// Laid out so that neighbouring threads read neighbouring results.
  std::string partial_at(const Reducer& reducer, std::string_view part) const {
    return by_rows() ? text("row * (parts + 1) + {}", part)
                     : text("{} * rows + row + {}", part, reducer.row());
  }

  Source& out_;
  ValueWriter& values_;
  const Limits& limits_;
  const kernel::Program& program_;
  const Schedule& schedule_;
  const kernel::Stages& stages_;
  std::vector<Reducer> reducers_;
};

}  // namespace

std::vector<DType> state_types(const kernel::Program& program, Value reduction, bool wide) {
  const kernel::Instruction& instruction = program.code[reduction];
  const DType dtype = compute_type(program.code[instruction.args[0]].dtype);
  if (finds_position(instruction.op)) return {dtype, wide ? int64 : int32};
  return std::vector(instruction.op == Op::complex_prod ? 2 : 1, dtype);
}

void write_reductions(Source& out, ValueWriter& values, const Limits& limits,
                      const kernel::Program& program, const Schedule& schedule,
                      const kernel::Stages& stages) {
  ReductionWriter(out, values, limits, program, schedule, stages).write();
}

}  // namespace plait::gpu
