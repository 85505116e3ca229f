#include "backend/gpu/reduction_writer.h"

#include <bit>
#include <limits>

#include "base/dtypes.h"

namespace plait::gpu {
namespace {

using kernel::Op;
using kernel::Value;

/// An expression for each component of a reduction's state.
using State = std::vector<std::string>;

std::string extreme(DType dtype, bool highest) {
  if (is_floating(dtype)) return highest ? "infinity()" : "-infinity()";
  return with_type(dtype, [&]<class T>() {
    const Scalar limit = highest ? std::numeric_limits<T>::max() : std::numeric_limits<T>::lowest();
    return text("{:#x}ul", limit.bits());
  });
}

/// One reduction's state in generated code. Its running result is `sum<value>_<component>`.
class Reducer {
 public:
  Reducer(Source& out, const kernel::Program& program, Value value, bool wide)
      : out_(&out),
        op_(program.code[value].op),
        value_(value),
        types_(state_types(program, value, wide)) {}

  Value value() const { return value_; }

  /// `pattern` with {0} as the component's variable under `stem`.
  State state(std::string_view stem, std::string_view pattern = "{0}") const {
    State components;
    for (std::size_t i = 0; i < types_.size(); ++i) {
      components.push_back(fmt::format(fmt::runtime(pattern), text("{}{}_{}", stem, value_, i)));
    }
    return components;
  }

  void declare_shared(int size) const {
    for (std::size_t i = 0; i < types_.size(); ++i) {
      out_->line("{} {} shared{}_{}[{}];", out_->dialect().shared, type_name(types_[i]), value_, i,
                 size);
    }
  }

  void declare(std::string_view stem, const State& from) const {
    for (std::size_t i = 0; i < types_.size(); ++i) {
      out_->line("{0} {1} = {0}({2});", type_name(types_[i]), state(stem)[i], from[i]);
    }
  }

  State identity() const {
    if (op_ == Op::sum) return {"0"};
    if (op_ == Op::prod || op_ == Op::complex_prod) return {"1", "0"};
    State both{extreme(types_[0], op_ == Op::min || op_ == Op::argmin)};
    if (finds_position(op_)) both.push_back(extreme(types_[1], true));
    return both;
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
      const std::string pattern = out_->dialect().spell(step, types_[0]);
      out_->line("{} = {}({});", a[0], type_name(types_[0]),
                 fmt::format(fmt::runtime(pattern), a[0], b[0]));
    }
    out_->close();
  }

  /// Gives the result the name that other instructions know it by.
  void publish(std::string_view type) const {
    const State sum = state("sum");
    out_->line("const {} v{} = {};", type, value_, finds_position(op_) ? sum[1] : sum[0]);
    if (op_ == Op::complex_prod) out_->line("const {} w{} = {};", type, value_, sum[1]);
  }

 private:
  Source* out_;
  Op op_;
  Value value_;
  std::vector<DType> types_;
};

class ReductionWriter {
 public:
  ReductionWriter(Source& out, ValueWriter& values, const Limits& limits,
                  const kernel::Program& program, const Schedule& schedule,
                  const kernel::Stages& stages)
      : out_(out),
        values_(values),
        warp_(limits.warp),
        program_(program),
        schedule_(schedule),
        stages_(stages) {}

  void write() {
    locate_row();
    for (std::size_t stage = 0; stage < stages_.passes.size(); ++stage) {
      values_.write_singles(stages_.row_values[stage]);
      write_pass(stage);
    }
    values_.write_singles(stages_.row_values.back());
    out_.open("if (has_row && lane == 0 && part == 0)");
    for (const kernel::Store store : stages_.row_stores) values_.write_single_store(store);
    out_.close();
  }

 private:
  bool by_rows() const { return schedule_.kind == Schedule::Kind::rows; }

  void locate_row() {
    if (schedule_.split) {
      out_.line("const idx part = block_index() / blocks;");
      out_.line("const idx block = block_index() % blocks;");
    } else {
      out_.line("const idx part = 0, parts = 1, block = block_index();");
    }
    out_.line("const i32 lane = {};", by_rows() ? "thread & (lanes - 1)" : "thread >> row_bits");
    out_.line("const idx row = (block << row_bits) + ({});",
              by_rows() ? "thread >> lane_bits" : "thread & ((1 << row_bits) - 1)");
    // A thread with no row repeats the last, since it must still reach every barrier.
    out_.line("const bool has_row = row < rows;");
    out_.coordinates("", 0, program_.outer_rank, "min(row, rows - 1)");
  }

  void locate_pack() {
    out_.line("const idx flat = first + (g * lanes + lane) * {};", schedule_.pack);
    out_.line("const bool inside = has_row && flat < length;");
    out_.coordinates("", program_.outer_rank, program_.rank(), "flat < length ? flat : 0");
  }

  void write_pass(std::size_t stage) {
    const kernel::Stages::Pass& pass = stages_.passes[stage];
    reducers_.clear();
    for (const Value value : pass.reductions) {
      const Reducer& reducer = reducers_.emplace_back(out_, program_, value, schedule_.wide);
      reducer.declare_shared(by_rows() ? schedule_.max_threads / warp_ : schedule_.max_threads);
      reducer.declare("sum", reducer.identity());
    }
    if (schedule_.split) out_.open("if (pass == {})", stage);
    write_elements(pass, stage + 1 == stages_.passes.size());
    if (schedule_.split) out_.close();
    if (reducers_.empty()) return;

    if (schedule_.split) read_partials(stage);
    if (by_rows()) {
      combine_along_warps();
    } else {
      combine_through_shared_memory();
    }
    if (schedule_.split) write_partials(stage);
    for (const Reducer& reducer : reducers_) reducer.publish(values_.type_of(reducer.value()));
  }

  void write_elements(const kernel::Stages::Pass& pass, bool is_last) {
    if (schedule_.resident) {
      values_.declare(pass.values);
      out_.open("");
      out_.line("const idx first = 0;");
    } else {
      out_.open(
          "for (idx first = part * lanes * {0}; first < length; first += parts * lanes * {0})",
          schedule_.items);
      values_.declare(pass.values);
    }
    const auto locate = [&] { locate_pack(); };
    values_.write_loads(pass.values, locate);
    values_.write_items(pass.values);
    for (const Reducer& reducer : reducers_) accumulate(reducer);
    if (is_last) values_.write_stores(stages_.element_stores, locate);
    out_.close();
  }

  /// A handful is summed before it joins the rest, which keeps the error of a long sum down.
  void accumulate(const Reducer& reducer) {
    const kernel::Instruction& instruction = program_.code[reducer.value()];
    reducer.declare("handful", reducer.identity());
    out_.open_unrolled("j", schedule_.items);
    out_.line("const idx flat = first + (j / {0} * lanes + lane) * {0} + j % {0};", schedule_.pack);
    out_.open("if (flat - j % {} < length)", schedule_.pack);
    reducer.merge("handful",
                  {values_(instruction.args[0]),
                   finds_position(instruction.op) ? "flat" : values_(instruction.inputs().back())});
    out_.close();
    out_.close();
    reducer.merge("sum", reducer.state("handful"));
  }

  void shuffle(std::string_view width) {
    out_.open_unrolled("step", std::countr_zero(static_cast<unsigned>(warp_)));
    out_.open("if ((1 << step) < {})", width);
    for (const Reducer& reducer : reducers_)
      reducer.merge("sum", reducer.state("sum", "shuffle_xor({0}, 1 << step)"));
    out_.close();
    out_.close();
  }

  void combine_along_warps() {
    shuffle("lanes");
    out_.open("if (lanes > {})", warp_);
    out_.line("const i32 warps = lanes / {};", warp_);
    out_.open("if (thread % {} == 0)", warp_);
    for (const Reducer& reducer : reducers_) {
      reducer.assign(reducer.state("shared", text("{{0}}[thread / {}]", warp_)),
                     reducer.state("sum"));
    }
    out_.close();
    out_.line("barrier();");
    out_.line("const i32 other = (thread - lane) / {} + (lane & (warps - 1));", warp_);
    for (const Reducer& reducer : reducers_)
      reducer.assign(reducer.state("sum"), reducer.state("shared", "{0}[other]"));
    shuffle("warps");
    out_.close();
  }

  void combine_through_shared_memory() {
    out_.open("for (i32 step = 1; step < lanes; step *= 2)");
    for (const Reducer& reducer : reducers_)
      reducer.assign(reducer.state("shared", "{0}[thread]"), reducer.state("sum"));
    out_.line("barrier();");
    for (const Reducer& reducer : reducers_) {
      reducer.merge("sum", reducer.state("shared", "{0}[thread ^ (step << row_bits)]"));
    }
    out_.line("barrier();");
    out_.close();
  }

  void read_partials(std::size_t stage) {
    out_.open("if (pass > {} && has_row)", stage);
    out_.open("for (idx first = 0; first < parts; first += lanes * {})", schedule_.items);
    out_.open_unrolled("j", schedule_.items);
    out_.line("const idx other = first + j * lanes + lane;");
    out_.open("if (other < parts)");
    for (const Reducer& reducer : reducers_)
      reducer.merge("sum", reducer.state("partial", partial_at("other")));
    for (int level = 0; level < 4; ++level) out_.close();
  }

  void write_partials(std::size_t stage) {
    out_.open("if (pass == {})", stage);
    out_.open("if (has_row && lane == 0)");
    for (const Reducer& reducer : reducers_)
      reducer.assign(reducer.state("partial", partial_at("part")), reducer.state("sum"));
    out_.close();
    out_.line("return;");
    out_.close();
  }

  /// Laid out so that neighbouring threads read neighbouring results.
  std::string partial_at(std::string_view part) const {
    return by_rows() ? text("{{0}}[i64(row) * parts + {}]", part)
                     : text("{{0}}[i64({}) * rows + row]", part);
  }

  Source& out_;
  ValueWriter& values_;
  int warp_;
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
