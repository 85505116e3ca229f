#include "backend/gpu/attention_kernels.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "backend/gpu/attention_writer.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "kernel/summary.h"

namespace plait::gpu {
namespace {

using kernel::Attention;
using Phase = AttentionKernel::Phase;

/// A matrix unit takes its vectors in pieces of 16 bytes.
constexpr int kAlignment = 8;

constexpr std::int64_t kWordBytes = 4;

/// With fewer steps to a block, finding the hidden ones takes longer than they would.
constexpr std::int64_t kLeastStepsToSkip = 3;

std::vector<Attention::Vectors*> values_of(Attention& attention) {
  std::vector all{&attention.values};
  if (attention.second) all.push_back(&attention.second->values);
  return all;
}

/// Those that are read, with the length of each.
std::vector<std::pair<Attention::Vectors*, std::int64_t>> inputs_of(Attention& attention) {
  std::vector<std::pair<Attention::Vectors*, std::int64_t>> inputs;
  for (Attention::Vectors* values : values_of(attention))
    inputs.emplace_back(values, attention.width);
  for (Attention::Dot& dot : attention.dots)
    inputs.insert(inputs.end(), {{&dot.query, dot.depth}, {&dot.key, dot.depth}});
  return inputs;
}

/// Gives the Program that copies them to aligned runs.
kernel::Program aligned_copy(kernel::Program& formula, Attention::Vectors& vectors,
                             std::int64_t length, kernel::Workspace workspace) {
  kernel::Operand& operand = formula.operands[vectors.operand];
  kernel::Operand from = operand;
  from.strides.push_back(std::exchange(vectors.step, 1));
  Shape extents = joined(formula.extents, {length});
  std::int64_t size = round_up(length, kAlignment);
  for (int axis = formula.rank() - 1; axis >= 0; --axis) {
    if (operand.strides[axis] == 0) extents[axis] = 1;
    if (operand.strides[axis] != 0)
      operand.strides[axis] = std::exchange(size, size * extents[axis]);
  }
  operand.memory = workspace(size * itemsize(operand.dtype));
  operand.offset = 0;
  kernel::Operand to = operand;
  to.strides.push_back(1);
  return kernel::copy_program(extents, std::move(from), std::move(to));
}

/// Values that were a dot's keys stay so, since the schedule may count on that.
std::vector<kernel::Program> align_vectors(Attention& attention, kernel::Workspace workspace) {
  std::vector<kernel::Program> copies;
  const auto align = [&](Attention::Vectors& vectors, std::int64_t length) {
    if (!are_aligned(attention, vectors, kAlignment))
      copies.push_back(aligned_copy(attention.formula, vectors, length, workspace));
  };
  std::vector<std::pair<Attention::Vectors*, int>> twins;
  for (Attention::Vectors* values : values_of(attention)) {
    if (const std::optional<int> dot = attention.dot_with(*values)) {
      twins.emplace_back(values, *dot);
    } else {
      align(*values, attention.width);
    }
  }
  for (Attention::Dot& dot : attention.dots) {
    align(dot.query, dot.depth);
    align(dot.key, dot.depth);
  }
  for (const auto& [values, dot] : twins) {
    const Attention::Vectors& keys = attention.dots[dot].key;
    attention.formula.operands[values->operand] = attention.operand(keys);
    values->step = keys.step;
  }
  return copies;
}

/// It has an axis wherever a mask has one.
void add_table(AttentionJob& job, kernel::Workspace workspace) {
  Attention& attention = job.attention;
  kernel::Program& formula = attention.formula;
  std::vector<kernel::Value> masks;
  std::ranges::transform(job.masks, std::back_inserter(masks), &kernel::Mask::value);
  const std::vector<bool> is_needed = kernel::needed_for(formula, masks);
  Shape extents = formula.extents;
  extents[attention.query_axis()] = job.schedule.query_tiles(attention);
  extents.back() = job.schedule.key_tiles(attention);
  Strides strides = Strides::filled(formula.rank(), 0);
  std::int64_t size = 1;
  for (int axis = formula.rank() - 1; axis >= 0; --axis) {
    for (std::size_t i = 0; i < formula.code.size() && strides[axis] == 0; ++i) {
      const kernel::Instruction& each = formula.code[i];
      if (is_needed[i] && has_operand(each.op) && formula.operands[each.slot()].strides[axis] != 0)
        strides[axis] = std::exchange(size, size * extents[axis]);
    }
  }
  job.table = formula.add({workspace(size * itemsize(uint32)), uint32, 0, strides});
}

}  // namespace

AttentionLaunches launches_for(Attention attention, const Limits& limits,
                               kernel::Workspace workspace) {
  kernel::Program& formula = attention.formula;
  // Nothing lies there, and such strides might call for wide positions.
  for (const Attention::Dot& dot : attention.dots)
    formula.operands[dot.operand].strides = Strides::filled(formula.rank(), 0);

  AttentionLaunches launches;
  const std::optional<AttentionSchedule> for_units = schedule_for_units(attention, limits);
  if (!for_units && attention.second) {
    for (Attention& each : attention.apart()) {
      const auto [programs, kernels] = launches_for(std::move(each), limits, workspace);
      launches.programs.insert(launches.programs.end(), programs.begin(), programs.end());
      launches.kernels.insert(launches.kernels.end(), kernels.begin(), kernels.end());
    }
    return launches;
  }
  if (for_units) launches.programs = align_vectors(attention, workspace);
  AttentionJob job{attention,
                   for_units ? *for_units : schedule_for_threads(attention, limits, true)};
  if (for_units) job.shortcuts = kernel::find_guarded_products(attention);
  if (job.schedule.key_tiles(attention) >= kLeastStepsToSkip)
    job.masks = kernel::find_masks(attention);
  if (!job.masks.empty()) {
    add_table(job, workspace);
    kernel::Memory finiteness = nullptr;
    int tests = 0;
    for (const auto& [vectors, length] :
         attention.zero_wins ? decltype(inputs_of(attention))() : inputs_of(attention)) {
      if (tests == 0) finiteness = workspace(std::ssize(inputs_of(attention)) * kWordBytes);
      launches.programs.push_back(kernel::finiteness_test(
          attention, *vectors, length, {finiteness, bool_, tests++ * kWordBytes}));
    }
    launches.kernels.emplace_back(job, Phase::table, limits, finiteness, tests);
  }

  if (job.schedule.parts > 1) {
    job.parts = workspace(formula.rows() * job.schedule.parts * (attention.width + 2) *
                          itemsize(attention.widest_float()));
  }
  if (for_units && attention.zero_wins) {
    job.flagged_tiles = job.schedule.width_tiles(attention);
    job.flags = workspace(attention.batch() * job.flagged_tiles *
                          ceil_div(attention.queries(), kQueriesInFlag) * itemsize(uint32));
  }
  launches.kernels.emplace_back(job, Phase::sums, limits);
  if (job.schedule.parts > 1) launches.kernels.emplace_back(job, Phase::merge, limits);
  if (job.flagged_tiles == 0) return launches;
  for (const Attention& each : attention.apart()) {
    launches.kernels.emplace_back(
        AttentionJob{.attention = each,
                     .schedule = schedule_for_threads(each, limits, false),
                     .flags = job.flags,
                     .flagged_tiles = job.flagged_tiles},
        Phase::sums, limits);
  }
  return launches;
}

int AttentionKernel::threads() const {
  return phase_ == Phase::table ? limits_->usual_threads() : job_.schedule.threads;
}

/// Without the axes along which it stays the same.
Layout AttentionKernel::table_layout() const {
  const Attention& attention = job_.attention;
  Layout table = attention.formula.layout_of(attention.formula.operands[job_.table]);
  table.shape[attention.query_axis()] = job_.schedule.query_tiles(attention);
  table.shape.back() = job_.schedule.key_tiles(attention);
  return without_broadcast(table);
}

std::int64_t AttentionKernel::blocks() const {
  const Attention& attention = job_.attention;
  switch (phase_) {
    case Phase::table: return element_count(table_layout().shape);
    case Phase::merge: return ceil_div(attention.formula.rows() * attention.width, threads());
    case Phase::sums: break;
  }
  const std::int64_t tiles = job_.schedule.tiles(attention);
  return is_repair() ? std::min<std::int64_t>(tiles, kRepairBlocks) : tiles * job_.schedule.parts;
}

double AttentionKernel::operations() const {
  if (phase_ == Phase::sums) return kernel::operations_of(job_.attention);
  const std::int64_t each = phase_ == Phase::table
                                ? std::int64_t{job_.schedule.queries} * job_.schedule.keys
                                : threads() * job_.schedule.parts;
  return static_cast<double>(blocks() * each) * kOperationsPerAccess;
}

void AttentionKernel::add_to(kernel::Key& key) const {
  key.add(phase_, tests_);
  job_.add_to(key);
}

void AttentionKernel::collect(Arguments& arguments) const {
  job_.collect(arguments, phase_ == Phase::table);
  if (tests_ > 0) arguments.input("finiteness", finiteness_, bool_, 0);
}

void AttentionKernel::write(Source& out) const {
  if (phase_ == Phase::table) {
    write_table(out);
  } else if (phase_ == Phase::merge) {
    write_attention_merge(out, job_);
  } else if (job_.schedule.uses_units()) {
    limits_->units.write_attention(out, job_);
  } else {
    write_attention_by_threads(out, job_);
  }
}

/// A block looks at one tile.
void AttentionKernel::write_table(Source& out) const {
  using Level = AttentionSource::Level;
  using enum kernel::Mask::Hiding;
  const kernel::Program& formula = job_.attention.formula;
  const AttentionSchedule& schedule = job_.schedule;
  const Strides& strides = formula.operands[job_.table].strides;
  AttentionSource source(out, job_);
  source.narrow_to(AttentionSource::Scope::masks);
  source.declare_sizes();
  for (int axis = 0; axis < formula.rank(); ++axis) {
    const std::string extent = axis == formula.rank() - 1       ? "key_tiles"
                               : axis == formula.outer_rank - 1 ? "query_tiles"
                                                                : text("n{}", axis);
    out.line(
        "const idx c{} = {};", axis,
        strides[axis] == 0 ? "0" : text("block_index / s{}_{} % {}", job_.table, axis, extent));
  }
  out.share("u32", "found", 2);
  out.line("if (thread < 2) found[thread] = 0u;");
  out.line("barrier();");
  const int lanes = std::min(schedule.keys, 32);
  const std::string query = text("c{} * {} + row", formula.outer_rank - 1, schedule.queries);
  const std::string key =
      text("c{} * {} + c * {} + thread % {}", formula.rank() - 1, schedule.keys, lanes, lanes);
  source.write_uniforms();
  source.write_lines(Level::key, schedule.keys / lanes, key);
  out.line("bool has_visible = false, has_hidden = false;");
  out.open("for (i32 row = thread / {}; row < {}; row += {})", lanes, schedule.queries,
           threads() / lanes);
  source.write_lines(Level::query, 1, query);
  out.line("const i32 r = 0;");
  out.open_unrolled("c", schedule.keys / lanes);
  source.write_pair(query, key, {});
  std::string test = "false";
  for (const auto [value, hiding] : job_.masks) {
    test += text(" || {} {}", source.value(value),
                 hiding == is_false  ? "== 0u"
                 : hiding == is_true ? "!= 0u"
                                     : "== " + extreme(formula.code[value].dtype, false));
  }
  out.line("const bool is_hidden = {};", test);
  out.line("has_hidden = has_hidden || is_hidden;");
  out.line("has_visible = has_visible || !is_hidden;");
  out.close(2);
  for (int test_number = 0; test_number < tests_; ++test_number) {
    out.line("if ({} == 0u) has_visible = true;",
             load(bool_, "finiteness", std::to_string(test_number * kWordBytes)));
  }
  out.line("if (has_visible) found[0] = {}u;", AttentionJob::kSomeVisible);
  out.line("if (has_hidden) found[1] = {}u;", AttentionJob::kSomeHidden);
  out.line("barrier();");
  out.line("if (thread == 0) {}",
           store(uint32, text("p{}", job_.table), "block_index", "found[0] | found[1]"));
}

}  // namespace plait::gpu
