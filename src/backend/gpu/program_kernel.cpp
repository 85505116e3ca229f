#include "backend/gpu/program_kernel.h"

#include <algorithm>
#include <bit>

#include "backend/gpu/reduction_writer.h"
#include "backend/gpu/value_writer.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::gpu {
namespace {

using kernel::Op;
using kernel::Program;
using kernel::Value;

/// Room for a result of any dtype.
constexpr std::int64_t kPartialBytes = 8;

std::array<std::pair<const char*, int>, 3> lane_constants(const Schedule& schedule) {
  const auto bits_of = [](int power) { return std::countr_zero(static_cast<unsigned>(power)); };
  return {{{"lanes", schedule.lanes},
           {"lane_bits", bits_of(schedule.lanes)},
           {"row_bits", bits_of(schedule.threads / schedule.lanes)}}};
}

void write_flat(Source& out, ValueWriter& values, const Program& program, const Schedule& schedule,
                const kernel::Stages& stages) {
  const auto locate = [&] {
    out.line("const idx point = idx(block_index) * {} + (g * {} + thread) * {};",
             schedule.threads * schedule.items, schedule.threads, schedule.pack);
    out.line("const bool inside = point < rows;");
    out.coordinates("", 0, program.rank(), "inside ? point : 0");
  };
  values.declare(stages.row_values[0]);
  values.write_loads(stages.row_values[0], locate);
  values.write_items(stages.row_values[0]);
  values.write_stores(stages.row_stores, locate);
}

/// Declares where this block's tile begins, and its coordinates along the other axes.
void locate_tile(Source& out, const Program& program, const Schedule& schedule) {
  const int side = schedule.side;
  const auto size_of = [](const Shape& axes) {
    std::string size = "1";
    for (const std::int64_t axis : axes) size += text(" * n{}", axis);
    return size;
  };
  out.line("const idx height = {}, width = {};", size_of(schedule.across), size_of(schedule.along));
  out.line("const idx tiles_along = (width + {}) / {};", side - 1, side);
  out.line("const idx tiles = tiles_along * ((height + {}) / {});", side - 1, side);
  out.line("const idx tile = block_index % tiles;");
  out.line("idx rest = block_index / tiles;");
  for (int axis = program.rank() - 1; axis >= 0; --axis) {
    if (std::ranges::count(joined(schedule.across, schedule.along), axis) > 0) continue;
    out.line("const idx c{0} = rest % n{0};", axis);
    out.line("rest /= n{};", axis);
  }
  if (schedule.mirrored) {
    // Shell s holds the tiles whose larger coordinate is s, each next to its mirror image.
    out.line("idx shell = idx(sqrt(f32(tile)));");
    out.line("shell += (shell + 1) * (shell + 1) <= tile ? 1 : shell * shell > tile ? -1 : 0;");
    out.line("const idx turn = tile - shell * shell;");
    out.line("const idx top = (turn % 2 == 0 ? shell : turn / 2) * {};", side);
    out.line("const idx left = (turn % 2 == 0 ? turn / 2 : shell) * {};", side);
  } else {
    out.line("const idx top = tile / tiles_along * {};", side);
    out.line("const idx left = tile % tiles_along * {};", side);
  }
}

void write_transposed(Source& out, ValueWriter& values, const Program& program,
                      const Schedule& schedule, const kernel::Stages& stages) {
  const int side = schedule.side;
  const std::vector<Value>& items = stages.row_values[0];
  std::vector<Value> staged;
  std::ranges::copy_if(items, std::back_inserter(staged), [&](Value value) {
    const kernel::Instruction& instruction = program.code[value];
    return instruction.op == Op::load &&
           schedule.accesses[instruction.slot()] == Schedule::Access::staged;
  });
  const auto locate_by = [&](std::string_view fast, std::string_view slow) {
    out.line("const i32 {} = thread % {};", fast, side);
    out.line("const i32 {} = g * {} + thread / {};", slow, schedule.threads / side, side);
    out.line("const bool inside = top + y < height && left + x < width;");
    out.coordinates("", schedule.across, "min(top + y, height - 1)");
    out.coordinates("", schedule.along, "min(left + x, width - 1)");
  };
  const auto locate = [&] { locate_by("x", "y"); };

  locate_tile(out, program, schedule);
  // The extra column puts the elements of a column in different banks.
  const auto slot = [&](Value value) { return text("tile{}[y * {} + x]", value, side + 1); };
  for (const Value value : staged) {
    out.share(values.type_of(value), text("tile{}", value), side * (side + 1));
  }
  values.declare(items);
  values.write_loads(items, locate);
  out.open_unrolled("g", schedule.items);
  locate_by("y", "x");
  for (const Value value : staged) {
    out.line("{} = {};", slot(value), values.sourced(program.code[value]));
  }
  out.close();
  out.line("barrier();");
  out.open_unrolled("g", schedule.items);
  locate();
  for (const Value value : staged) out.line("v{}[g] = {};", value, slot(value));
  out.close();
  values.write_items(items);
  values.write_stores(stages.row_stores, locate);
}

}  // namespace

void collect_operands(Arguments& arguments, const Program& program,
                      FunctionRef<bool(int)> is_stored) {
  for (int i = 0; i < std::ssize(program.operands); ++i) {
    const kernel::Operand& operand = program.operands[i];
    if (is_stored(i)) {
      arguments.output({"p", i}, operand.memory, operand.dtype, operand.offset);
    } else if (operand.memory != nullptr) {
      arguments.input({"p", i}, operand.memory, operand.dtype, operand.offset);
    }
    for (int axis = 0; axis < program.rank(); ++axis) {
      if (operand.strides[axis] != 0) arguments.index({"s", i, axis}, operand.strides[axis]);
    }
  }
  for (int i = 0; i < std::ssize(program.code); ++i) {
    const kernel::Instruction& instruction = program.code[i];
    if (instruction.op == Op::scalar) {
      arguments.scalar({"k", i}, compute_type(instruction.dtype),
                       program.scalars[instruction.slot()]);
    } else if (instruction.op == Op::index) {
      arguments.scalar({"o", instruction.slot()}, instruction.dtype,
                       program.operands[instruction.slot()].offset);
    } else if (instruction.op == Op::guarded_load) {
      arguments.index({"skip", instruction.slot()},
                      program.operands[instruction.slot()].guard_shift);
    } else if (instruction.op == Op::gather) {
      const kernel::Operand& source = program.operands[instruction.slot()];
      arguments.index({"g", instruction.slot()}, source.gather_stride);
      arguments.index({"top", instruction.slot()}, source.gather_extent - 1);
    }
  }
}

ProgramKernel::ProgramKernel(const Program& program, const Limits& limits,
                             kernel::Workspace workspace)
    : program_(program), limits_(limits), schedule_(choose_schedule(program, limits)) {
  if (!schedule_.split) return;
  const auto reductions =
      std::ranges::count_if(program.code, kernel::is_reduction, &kernel::Instruction::op);
  partials_ = workspace(reductions * 2 * (schedule_.parts + 1) * program.rows() * kPartialBytes);
}

int ProgramKernel::next_launch(int launch) const {
  const int last = 2 * schedule_.passes - (kernel::ends_with_reductions(program_) ? 1 : 2);
  if (!schedule_.split || launch == last) return 0;
  return launch + (schedule_.gathers_parts || launch + 1 == last ? 1 : 2);
}

std::int64_t ProgramKernel::blocks(int launch) const {
  return schedule_.blocks * (launch % 2 == 0 ? schedule_.parts : 1);
}

double ProgramKernel::operations() const {
  const std::size_t each = program_.code.size() + program_.operands.size() * kOperationsPerAccess;
  return static_cast<double>(element_count(program_.extents)) * static_cast<double>(each);
}

void ProgramKernel::add_to(kernel::Key& key) const {
  key.add_structure(program_);
  schedule_.add_to(key, program_);
}

void ProgramKernel::collect(Arguments& arguments, int launch) const {
  collect_operands(arguments, program_, [&](int operand) {
    return std::ranges::count(program_.stores, operand, &kernel::Store::operand) > 0;
  });
  arguments.extents("", program_.extents);
  arguments.index("rows", program_.rows());
  if (!schedule_.reduces()) return;

  arguments.index("length", program_.row_length());
  if (schedule_.turns > 0) return;

  if (!schedule_.has_fixed_lanes) {
    for (const auto& [name, value] : lane_constants(schedule_))
      arguments.scalar(name, int32, value);
  }
  if (!schedule_.split) return;

  arguments.scalar("launch", int32, launch);
  arguments.index("total_at", schedule_.gathers_parts ? schedule_.parts : 0);
  arguments.index("parts", schedule_.parts);
  arguments.index("blocks", schedule_.blocks);
  std::int64_t used = 0;
  for (int i = 0; i < std::ssize(program_.code); ++i) {
    if (!is_reduction(program_.code[i].op)) continue;
    int component = 0;
    for (const DType dtype : state_types(program_, static_cast<Value>(i), schedule_.wide)) {
      arguments.output({"partial", i, component++}, partials_, dtype, used / itemsize(dtype));
      used += (schedule_.parts + 1) * program_.rows() * kPartialBytes;
    }
  }
}

void ProgramKernel::write(Source& out) const {
  const kernel::Stages stages = kernel::find_stages(program_, schedule_.resident);
  ValueWriter values(out, program_, schedule_, stages);
  values.write_singles(stages.uniform);
  if (schedule_.has_fixed_lanes && schedule_.turns == 0) {
    for (const auto& [name, value] : lane_constants(schedule_))
      out.line("const i32 {} = {};", name, value);
  }
  if (schedule_.reduces()) {
    write_reductions(out, values, limits_, program_, schedule_, stages);
  } else if (schedule_.kind == Schedule::Kind::transposed) {
    write_transposed(out, values, program_, schedule_, stages);
  } else {
    write_flat(out, values, program_, schedule_, stages);
  }
}

}  // namespace plait::gpu
