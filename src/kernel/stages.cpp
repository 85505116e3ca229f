#include "kernel/stages.h"

#include <algorithm>

namespace plait::kernel {
namespace {

/// Fills `ready` with how many passes must end before each value is known, and counts the passes.
int order_passes(const Program& program, std::vector<int>& ready) {
  ready.assign(program.code.size(), 0);
  int passes = 0;
  for (std::size_t i = 0; i < program.code.size(); ++i) {
    const Instruction& instruction = program.code[i];
    for (const Value input : instruction.inputs()) ready[i] = std::max(ready[i], ready[input]);
    if (is_reduction(instruction.op)) passes = std::max(passes, ++ready[i]);
  }
  for (const Store& store : program.stores) {
    if (level_of(program, program.operands[store.operand]) == Level::element) {
      passes = std::max(passes, ready[store.value] + 1);
    }
  }
  return passes;
}

std::vector<Level> find_levels(const Program& program) {
  std::vector<Level> levels;
  for (const Instruction& instruction : program.code) {
    Level level = Level::uniform;
    if (has_operand(instruction.op))
      level = level_of(program, program.operands[instruction.slot()]);
    for (const Value input : instruction.inputs()) level = std::max(level, levels[input]);
    levels.push_back(is_reduction(instruction.op) ? Level::row : level);
  }
  return levels;
}

/// The element values that `wanted` depend on and that are not `known`, in order.
std::vector<Value> element_values(const Program& program, const std::vector<Level>& levels,
                                  std::vector<bool> wanted, const std::vector<bool>& known) {
  std::vector<Value> values;
  for (std::size_t i = program.code.size(); i-- > 0;) {
    if (!wanted[i] || known[i] || levels[i] != Level::element) continue;
    values.push_back(static_cast<Value>(i));
    for (const Value input : program.code[i].inputs()) wanted[input] = true;
  }
  std::ranges::reverse(values);
  return values;
}

}  // namespace

Level level_of(const Program& program, const Operand& operand) {
  for (int axis = program.rank() - 1; axis >= 0; --axis) {
    if (operand.strides[axis] != 0) return axis < program.outer_rank ? Level::row : Level::element;
  }
  return Level::uniform;
}

int count_passes(const Program& program) {
  if (program.outer_rank == program.rank()) return 0;
  thread_local std::vector<int> ready;
  return order_passes(program, ready);
}

bool ends_with_reductions(const Program& program) {
  std::vector<int> ready;
  return order_passes(program, ready) == std::ranges::max(ready);
}

Stages find_stages(const Program& program, bool resident) {
  Stages stages{.levels = find_levels(program)};
  std::vector<int> ready;
  stages.passes.resize(order_passes(program, ready));
  stages.row_values.resize(stages.passes.size() + 1);

  for (std::size_t i = 0; i < program.code.size(); ++i) {
    const auto value = static_cast<Value>(i);
    if (is_reduction(program.code[i].op)) {
      stages.passes[ready[i] - 1].reductions.push_back(value);
    } else if (stages.levels[i] == Level::uniform) {
      stages.uniform.push_back(value);
    } else if (stages.levels[i] == Level::row) {
      stages.row_values[ready[i]].push_back(value);
    }
  }
  for (const Store& store : program.stores) {
    const bool by_element = level_of(program, program.operands[store.operand]) == Level::element;
    (by_element ? stages.element_stores : stages.row_stores).push_back(store);
  }

  std::vector<bool> known(program.code.size());
  for (Stages::Pass& pass : stages.passes) {
    std::vector<bool> wanted(program.code.size());
    for (const Value reduction : pass.reductions) {
      for (const Value input : program.code[reduction].inputs()) wanted[input] = true;
    }
    if (&pass == &stages.passes.back()) {
      for (const Store& store : stages.element_stores) wanted[store.value] = true;
    }
    pass.values = element_values(program, stages.levels, std::move(wanted), known);
    for (const Value value : pass.values) known[value] = resident;
  }
  return stages;
}

}  // namespace plait::kernel
