#include "backend/gpu/jamming.h"

#include <algorithm>
#include <vector>

#include "base/arithmetic.h"
#include "kernel/stages.h"

namespace plait::gpu {
namespace {

using kernel::Operand;
using kernel::Program;
using kernel::Value;

/// More rows at once share each load further, and take more registers and compile time.
constexpr int kRowsAtOnce = 4;

/// Smaller work would leave the device idle, and longer code has few loads beside its arithmetic.
constexpr std::int64_t kLeastExtent = 1024;
constexpr std::int64_t kLeastPoints = 1 << 22;
constexpr std::size_t kMaxInstructions = 64;

/// These keep the copies' arguments within what a launch can take.
constexpr std::size_t kMaxOperands = 16;
constexpr int kMaxRank = 6;

/// For a reduction over all pairs, in which each operand that varies within a row serves many rows:
/// the long outer axis along which the most of those stay the same. Otherwise -1.
int shared_axis(const Program& program) {
  Shape sharers = Shape::filled(program.outer_rank, 0);
  for (const Operand& operand : program.operands) {
    if (operand.memory == nullptr || level_of(program, operand) != kernel::Level::element) continue;
    if (std::ranges::count(sub_shape(operand.strides, 0, program.outer_rank), 0) == 0) return -1;
    for (int axis = 0; axis < program.outer_rank; ++axis)
      sharers[axis] += operand.strides[axis] == 0 && program.extents[axis] >= kLeastExtent ? 1 : 0;
  }
  const auto* best = std::ranges::max_element(sharers);
  return best != sharers.end() && *best > 0 ? static_cast<int>(best - sharers.begin()) : -1;
}

bool works_in_place(const Program& program) {
  return std::ranges::any_of(program.code, [&](const kernel::Instruction& instruction) {
    return has_operand(instruction.op) &&
           std::ranges::any_of(program.stores, [&](kernel::Store store) {
             return program.operands[store.operand].memory ==
                    program.operands[instruction.slot()].memory;
           });
  });
}

/// Adds to `result` all of the program that varies along the axis, `start` further on.
void append_copy(const Program& program, int axis, std::int64_t start, Program& result) {
  const auto moved = [&](Operand operand) {
    operand.offset += start * operand.strides[axis];
    return result.add(std::move(operand));
  };
  std::vector<Value> renamed;
  for (kernel::Instruction instruction : program.code) {
    const int arity = info(instruction.op).arity;
    bool varies =
        has_operand(instruction.op) && program.operands[instruction.slot()].strides[axis] != 0;
    for (Value& input : std::span(instruction.args).first(arity)) {
      varies |= renamed[input] != input;
      input = renamed[input];
    }
    if (varies && has_operand(instruction.op))
      instruction.args[arity] = moved(program.operands[instruction.slot()]);
    renamed.push_back(varies ? result.emit(instruction.op, instruction.dtype, instruction.args)
                             : static_cast<Value>(renamed.size()));
  }
  for (const auto [value, operand] : program.stores)
    result.stores.push_back({renamed[value], moved(program.operands[operand])});
}

}  // namespace

std::optional<Program> jammed(const Program& program) {
  if (program.outer_rank == program.rank() || program.rank() > kMaxRank ||
      element_count(program.extents) < kLeastPoints || program.code.size() > kMaxInstructions ||
      program.operands.size() > kMaxOperands ||
      std::ranges::count(program.code, kernel::Op::guarded_load, &kernel::Instruction::op) > 0) {
    return std::nullopt;
  }
  const int axis = shared_axis(program);
  if (axis < 0 || works_in_place(program)) return std::nullopt;
  // The last copy may overlap the one before, and then stores the same bits again.
  const std::int64_t extent = program.extents[axis];
  const std::int64_t share = ceil_div(extent, kRowsAtOnce);
  Program result = program;
  result.extents[axis] = share;
  for (int copy = 1; copy < kRowsAtOnce; ++copy)
    append_copy(program, axis, std::min(copy * share, extent - share), result);
  return result;
}

}  // namespace plait::gpu
