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

void write_flat(Source& out, ValueWriter& values, const Program& program, const Schedule& schedule,
                const kernel::Stages& stages) {
  const auto locate = [&] {
    out.line("const idx flat = idx(block_index()) * {} + (g * {} + thread) * {};",
             schedule.threads * schedule.items, schedule.threads, schedule.pack);
    out.line("const bool inside = flat < rows;");
    out.coordinates("", 0, program.rank(), "inside ? flat : 0");
  };
  values.declare(stages.row_values[0]);
  values.write_loads(stages.row_values[0], locate);
  values.write_items(stages.row_values[0]);
  values.write_stores(stages.row_stores, locate);
}

/// Declares where this block's tile begins, and its coordinates along the other axes.
void locate_tile(Source& out, const Program& program, const Schedule& schedule) {
  const int last = program.rank() - 1;
  out.line("const idx tiles_along = (n{} + {}) / {};", last, kTileSide - 1, kTileSide);
  out.line("const idx tiles = tiles_along * ((n{} + {}) / {});", schedule.across, kTileSide - 1,
           kTileSide);
  out.line("const idx tile = block_index() % tiles;");
  out.line("idx rest = block_index() / tiles;");
  for (int axis = last - 1; axis >= 0; --axis) {
    if (axis == schedule.across) continue;
    out.line("const idx c{0} = rest % n{0};", axis);
    out.line("rest /= n{};", axis);
  }
  if (schedule.mirrored) {
    // Shell s holds the tiles whose larger coordinate is s, each next to its mirror image.
    out.line("idx shell = idx(sqrt(f32(tile)));");
    out.line("shell += (shell + 1) * (shell + 1) <= tile ? 1 : shell * shell > tile ? -1 : 0;");
    out.line("const idx turn = tile - shell * shell;");
    out.line("const idx top = (turn % 2 == 0 ? shell : turn / 2) * {};", kTileSide);
    out.line("const idx left = (turn % 2 == 0 ? turn / 2 : shell) * {};", kTileSide);
  } else {
    out.line("const idx top = tile / tiles_along * {};", kTileSide);
    out.line("const idx left = tile % tiles_along * {};", kTileSide);
  }
}

void write_transposed(Source& out, ValueWriter& values, const Program& program,
                      const Schedule& schedule, const kernel::Stages& stages) {
  const std::vector<Value>& items = stages.row_values[0];
  std::vector<Value> staged;
  std::ranges::copy_if(items, std::back_inserter(staged), [&](Value value) {
    const kernel::Instruction& instruction = program.code[value];
    return instruction.op == Op::load &&
           schedule.accesses[instruction.slot()] == Schedule::Access::staged;
  });
  const auto locate_by = [&](std::string_view fast, std::string_view slow) {
    out.line("const i32 {} = thread % {};", fast, kTileSide);
    out.line("const i32 {} = g * {} + thread / {};", slow, schedule.threads / kTileSide, kTileSide);
    out.line("const bool inside = top + y < n{} && left + x < n{};", schedule.across,
             program.rank() - 1);
    out.line("const idx c{0} = min(top + y, n{0} - 1);", schedule.across);
    out.line("const idx c{0} = min(left + x, n{0} - 1);", program.rank() - 1);
  };
  const auto locate = [&] { locate_by("x", "y"); };

  locate_tile(out, program, schedule);
  // The extra column puts the elements of a column in different banks.
  for (const Value value : staged) {
    out.line("{} {} tile{}[{}][{}];", out.dialect().shared, type_name(program.code[value].dtype),
             value, kTileSide, kTileSide + 1);
  }
  values.declare(items);
  values.write_loads(items, locate);
  out.open_unrolled("g", schedule.items);
  locate_by("y", "x");
  for (const Value value : staged) {
    const int operand = program.code[value].slot();
    out.line("tile{}[y][x] = p{}[{}];", value, operand, values.position(operand));
  }
  out.close();
  out.line("barrier();");
  out.open_unrolled("g", schedule.items);
  locate();
  for (const Value value : staged) {
    out.line("v{}[g] = {};", value,
             widened(program.code[value].dtype, text("tile{}[y][x]", value)));
  }
  out.close();
  values.write_items(items);
  values.write_stores(stages.row_stores, locate);
}

void collect_operands(Arguments& arguments, const Program& program) {
  for (int i = 0; i < std::ssize(program.operands); ++i) {
    const kernel::Operand& operand = program.operands[i];
    if (operand.memory != nullptr) {
      arguments.pointer({"p", i}, operand.memory, operand.dtype, operand.offset);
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
      arguments.scalar({"o", instruction.slot()}, int64,
                       program.operands[instruction.slot()].offset);
    } else if (instruction.op == Op::gather) {
      arguments.index({"g", instruction.slot()},
                      program.operands[instruction.slot()].gather_stride);
    }
  }
}

}  // namespace

std::int64_t partials_bytes(const Program& program, const Schedule& schedule) {
  const auto reductions =
      std::ranges::count_if(program.code, kernel::is_reduction, &kernel::Instruction::op);
  return reductions * 2 * schedule.parts * program.rows() * kPartialBytes;
}

void collect_arguments(Arguments& arguments, const Program& program, const Schedule& schedule,
                       int pass, kernel::Memory partials) {
  collect_operands(arguments, program);
  arguments.extents("", program.extents);
  arguments.index("rows", program.rows());
  if (!schedule.reduces()) return;
  arguments.index("length", program.row_length());
  arguments.scalar("lanes", int32, schedule.lanes);
  arguments.scalar("lane_bits", int32, std::countr_zero(static_cast<unsigned>(schedule.lanes)));
  arguments.scalar("row_bits", int32,
                   std::countr_zero(static_cast<unsigned>(schedule.threads / schedule.lanes)));
  if (!schedule.split) return;
  arguments.scalar("pass", int32, pass);
  arguments.index("parts", schedule.parts);
  arguments.index("blocks", schedule.blocks);
  std::int64_t used = 0;
  for (int i = 0; i < std::ssize(program.code); ++i) {
    if (!is_reduction(program.code[i].op)) continue;
    int component = 0;
    for (const DType dtype : state_types(program, static_cast<Value>(i), schedule.wide)) {
      arguments.pointer({"partial", i, component++}, partials, dtype, used / itemsize(dtype));
      used += schedule.parts * program.rows() * kPartialBytes;
    }
  }
}

std::string emit_program(const Dialect& dialect, const Limits& limits, const Arguments& arguments,
                         const Program& program, const Schedule& schedule) {
  Source out(dialect, arguments, schedule.max_threads);
  const kernel::Stages stages = kernel::find_stages(program, schedule.resident);
  ValueWriter values(out, program, schedule, stages);
  values.write_singles(stages.uniform);
  if (schedule.reduces()) {
    write_reductions(out, values, limits, program, schedule, stages);
  } else if (schedule.kind == Schedule::Kind::transposed) {
    write_transposed(out, values, program, schedule, stages);
  } else {
    write_flat(out, values, program, schedule, stages);
  }
  return std::move(out).finish();
}

}  // namespace plait::gpu
