#include "kernel/program.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace plait::kernel {
namespace {

void remove_dead_code(Program& program) {
  thread_local std::vector<Value> renamed;
  renamed.assign(program.code.size(), 0);
  for (const Store& store : program.stores) renamed[store.value] = 1;
  bool all_live = true;
  for (std::size_t i = program.code.size(); i-- > 0;) {
    if (renamed[i] == 0) {
      all_live = false;
      continue;
    }
    for (const Value input : program.code[i].inputs()) renamed[input] = 1;
  }
  if (all_live) return;

  Value kept = 0;
  for (std::size_t i = 0; i < program.code.size(); ++i) {
    if (renamed[i] == 0) continue;
    Instruction instruction = program.code[i];
    for (int arg = 0; arg < info(instruction.op).arity; ++arg) {
      instruction.args[arg] = renamed[instruction.args[arg]];
    }
    renamed[i] = kept;
    program.code[kept++] = instruction;
  }
  program.code.resize(kept);
  for (Store& store : program.stores) store.value = renamed[store.value];
}

/// Whether steps along `a` are longer than along `b`: in the first store or, if that does not vary
/// along both, in most operands that do.
bool belongs_outside(const Program& program, int a, int b) {
  const auto vote = [&](const Operand& operand) {
    const std::int64_t along_a = std::abs(operand.strides[a]);
    const std::int64_t along_b = std::abs(operand.strides[b]);
    if (operand.memory == nullptr || along_a == 0 || along_b == 0 || along_a == along_b) return 0;
    return along_a > along_b ? 1 : -1;
  };
  int votes = vote(program.operands[program.stores[0].operand]);
  if (votes != 0) return votes > 0;
  for (const Operand& operand : program.operands) votes += vote(operand);
  return votes > 0;
}

/// An insertion sort, since the votes need not be transitive.
void sort_axes(const Program& program, std::span<std::int64_t> axes) {
  for (std::size_t i = 1; i < axes.size(); ++i) {
    for (std::size_t j = i; j > 0; --j) {
      if (!belongs_outside(program, static_cast<int>(axes[j]), static_cast<int>(axes[j - 1])))
        break;
      std::swap(axes[j], axes[j - 1]);
    }
  }
}

/// Appends `axes` to the new loop, merging neighbours that every operand steps through evenly.
/// `kept` gets the old axis that gives each new one its strides.
void merge_axes(const Program& program, const Shape& axes, Shape& extents, Shape& kept) {
  const int first = kept.size();
  for (const std::int64_t entry : axes) {
    const int axis = static_cast<int>(entry);
    const auto continues = [&](const Operand& operand) {
      return operand.strides[static_cast<int>(kept.back())] ==
             operand.strides[axis] * program.extents[axis];
    };
    if (kept.size() > first && std::ranges::all_of(program.operands, continues)) {
      extents.back() *= program.extents[axis];
      kept.back() = axis;
    } else {
      extents.push_back(program.extents[axis]);
      kept.push_back(axis);
    }
  }
}

}  // namespace

std::int64_t Program::rows() const {
  std::int64_t count = 1;
  for (int axis = 0; axis < outer_rank; ++axis) count *= extents[axis];
  return count;
}

std::int64_t Program::row_length() const {
  std::int64_t count = 1;
  for (int axis = outer_rank; axis < rank(); ++axis) count *= extents[axis];
  return count;
}

void Program::clear() {
  code.clear();
  stores.clear();
  operands.clear();
  scalars.clear();
  extents = {};
  outer_rank = 0;
}

void normalise(Program& program, const Shape& reduced) {
  remove_dead_code(program);
  Shape outer;
  Shape inner;
  const bool reduces =
      std::ranges::any_of(program.code, [](const Instruction& in) { return is_reduction(in.op); });
  for (int axis = 0; axis < program.rank(); ++axis) {
    const auto varies = [&](const Store& store) {
      return program.operands[store.operand].strides[axis] != 0;
    };
    // With dead code gone, nothing may be left that needs a reduced axis.
    if (program.extents[axis] > 1 && (reduces || std::ranges::any_of(program.stores, varies))) {
      (reduced[axis] != 0 ? inner : outer).push_back(axis);
    }
  }
  sort_axes(program, outer);
  // A position counts through the reduced axes in their given order.
  const auto is_positional = [](const Instruction& in) { return finds_position(in.op); };
  if (std::ranges::none_of(program.code, is_positional)) sort_axes(program, inner);

  Shape extents;
  Shape kept;
  merge_axes(program, outer, extents, kept);
  if (outer.empty()) {
    extents.push_back(1);
    kept.push_back(-1);
  }
  program.outer_rank = extents.size();
  merge_axes(program, inner, extents, kept);

  program.extents = std::move(extents);
  for (Operand& operand : program.operands) {
    Strides strides;
    for (const std::int64_t axis : kept) {
      strides.push_back(axis < 0 ? 0 : operand.strides[static_cast<int>(axis)]);
    }
    operand.strides = std::move(strides);
  }
}

Program copy_program(const Shape& extents, Operand from, Operand to) {
  Program program;
  program.extents = extents;
  const DType from_dtype = from.dtype;
  const DType to_dtype = to.dtype;
  Value value = program.emit(Op::load, from_dtype, {program.add(std::move(from))});
  if (from_dtype != to_dtype) value = program.emit(Op::cast, to_dtype, {value});
  program.stores.push_back({value, program.add(std::move(to))});
  normalise(program, Shape::filled(extents.size(), 0));
  return program;
}

std::int64_t distinct_bytes(const Program& program, const Operand& operand) {
  std::int64_t bytes = itemsize(operand.dtype);
  for (int axis = 0; axis < program.rank(); ++axis) {
    if (operand.strides[axis] != 0) bytes *= program.extents[axis];
  }
  return bytes;
}

bool begins_pair(const Program& program, std::size_t i) {
  if (i + 1 >= program.operands.size()) return false;
  const Operand& first = program.operands[i];
  const Operand& second = program.operands[i + 1];
  const auto stores_to = [&](std::size_t operand) {
    return std::ranges::count(program.stores, operand, &Store::operand);
  };
  return first.memory != nullptr && first.memory == second.memory &&
         first.offset + 1 == second.offset && first.dtype == second.dtype &&
         itemsize(first.dtype) >= 4 && first.strides == second.strides &&
         std::ranges::all_of(first.strides, [](std::int64_t stride) { return stride % 2 == 0; }) &&
         stores_to(i) == stores_to(i + 1);
}

int fastest_axis(const Operand& operand) {
  int fastest = -1;
  for (int axis = 0; axis < operand.strides.size(); ++axis) {
    const std::int64_t stride = std::abs(operand.strides[axis]);
    if (stride != 0 && (fastest < 0 || stride <= std::abs(operand.strides[fastest]))) {
      fastest = axis;
    }
  }
  return fastest;
}

bool runs_along_rows(const Program& program) {
  double balance = 0;
  for (const Operand& operand : program.operands) {
    const int axis = fastest_axis(operand);
    if (operand.memory == nullptr || axis < 0) continue;
    const Strides& strides = operand.strides;
    const auto varies = [](std::int64_t stride) { return stride != 0; };
    if (std::none_of(strides.begin() + program.outer_rank, strides.end(), varies)) continue;
    const auto bytes = static_cast<double>(distinct_bytes(program, operand));
    balance += axis >= program.outer_rank ? bytes : -bytes;
  }
  return balance >= 0;
}

int transposed_axis(const Program& program) {
  const int last = program.rank() - 1;
  for (const Operand& operand : program.operands) {
    const int axis = fastest_axis(operand);
    if (operand.memory != nullptr && operand.strides[last] != 0 && axis != last) return axis;
  }
  return -1;
}

}  // namespace plait::kernel
