#include "backend/cpu/products/operands.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/dtypes.h"

namespace plait::cpu {
namespace {

using kernel::Contraction;
using kernel::Instruction;
using kernel::Op;
using kernel::Program;
using kernel::Value;

/// Sums and products of integers wrap, so their bits do not depend on their signs.
bool has_same_bits(DType a, DType b) {
  return a == b || (is_integer(a) && is_integer(b) && itemsize(a) == itemsize(b));
}

/// Whether a cast keeps every value of a narrow integer dtype.
bool keeps_values(DType from, DType to) {
  if (is_floating(to)) return itemsize(from) == 1 || !is_half(to);
  return is_integer(to) && itemsize(to) > itemsize(from) &&
         (is_signed_integer(to) || !is_signed_integer(from));
}

Value cast(Program& program, Value value, DType to) {
  const DType from = program.code[value].dtype;
  if (to == from || to == compute_type(from)) return value;
  if (is_half(to) && !is_floating(from)) value = program.emit(Op::cast, float32, {value});
  return program.emit(Op::cast, to, {value});
}

/// Copies its second operand to its first, or the reverse.
Program conversion(DType own, DType other, bool to_own) {
  Program program;
  program.add({.dtype = own});
  program.add({.dtype = other});
  const auto from = static_cast<Value>(to_own ? 1 : 0);
  // A store rounds to 16 bits by itself.
  const Value value = cast(program, program.emit(Op::load, to_own ? other : own, {from}),
                           compute_type(to_own ? own : other));
  program.stores.push_back({value, static_cast<Value>(1 - from)});
  return program;
}

/// The epilogue, which first rounds sums of `dtype` to the product's.
Program after_rounding(const Program& epilogue, DType dtype) {
  Program program{.operands = epilogue.operands, .scalars = epilogue.scalars};
  const DType rounded = std::exchange(program.operands[0].dtype, dtype);
  const Value own = cast(program, program.emit(Op::load, dtype, {0}), rounded);
  std::vector<Value> renamed;
  for (auto [op, type, args] : epilogue.code) {
    for (int i = 0; i < info(op).arity; ++i) args[i] = renamed[args[i]];
    renamed.push_back(op == Op::load && args[0] == 0 ? own : program.emit(op, type, args));
  }
  for (const auto [value, operand] : epilogue.stores)
    program.stores.push_back({renamed[value], operand});
  return program;
}

Matrices formula_operand(const Program& formula, int tensor, int number, Groups groups) {
  const kernel::Operand& operand = formula.operands[number];
  return {operand.memory, operand.dtype, Positions::of(groups, tensor, number, operand.offset)};
}

std::vector<Matrices> formula_operands(const Program& formula, int tensor, Groups groups) {
  std::vector<Matrices> operands(1);
  operands.reserve(formula.operands.size());
  for (int i = 1; i < std::ssize(formula.operands); ++i)
    operands.push_back(formula_operand(formula, tensor, i, groups));
  return operands;
}

}  // namespace

std::int64_t least_step(const kernel::AxisGroup& group, int tensor) {
  std::int64_t least = kMaxElements;
  for (const std::int64_t stride : group.strides(tensor, 0))
    least = stride == 0 ? least : std::min(least, std::abs(stride));
  return least;
}

std::optional<DType> narrow_integers(const Contraction& product, int tensor) {
  const auto is_narrow = [](DType dtype) { return is_integer(dtype) && itemsize(dtype) <= 2; };
  if (is_narrow(product.dtype)) return product.dtype;
  const Program& prologue = product.fused[tensor].formula;
  if (prologue.code.empty() || prologue.code[0].op != Op::load) return std::nullopt;
  const DType source = prologue.code[0].dtype;
  const auto widens = [&](const Instruction& each) {
    return each.op == Op::cast && keeps_values(source, each.dtype);
  };
  const bool only_widens = is_narrow(source) && keeps_values(source, product.dtype) &&
                           std::ranges::all_of(std::span(prologue.code).subspan(1), widens);
  return only_widens ? std::optional(source) : std::nullopt;
}

std::optional<DType> narrow_source(const Contraction& product, int tensor) {
  const std::vector<Instruction>& code = product.fused[tensor].formula.code;
  const bool widens = product.dtype == float32 && code.size() == 1 && code[0].op == Op::load &&
                      is_half(code[0].dtype);
  return widens ? code[0].dtype : narrow_integers(product, tensor);
}

Reader::Reader(const Contraction& product, int tensor, Groups groups, DType dtype, CodeCache& cache)
    : runs_down_(least_step(groups.rows, tensor) < least_step(groups.columns, tensor)) {
  const Program& prologue = product.fused[tensor].formula;
  const Groups natural = runs_down_ ? Groups{groups.stack, groups.columns, groups.rows} : groups;
  const bool has_formula = !prologue.code.empty();
  const std::optional<DType> narrow = narrow_source(product, tensor);
  if (has_formula && (!narrow || narrow == product.dtype)) {
    if (auto pattern = BlockPattern::find(product, tensor, natural, cache)) {
      quantised_.emplace(std::move(*pattern));
      return;
    }
    Program program = prologue;
    program.operands[0].dtype = dtype;
    Value& value = program.stores[0].value;
    if (!is_half(dtype)) value = cast(program, cast(program, value, product.dtype), dtype);
    formula_.emplace(std::move(program), formula_operands(prologue, tensor, natural), groups.size(),
                     cache);
    return;
  }
  const DType stored = has_formula ? *narrow : product.dtype;
  const auto source = [&](Groups order) {
    return has_formula ? formula_operand(prologue, tensor, prologue.code[0].slot(), order)
                       : Matrices(product, tensor, order, stored);
  };
  if (has_same_bits(stored, dtype)) {
    plain_ = source(groups);
  } else {
    formula_.emplace(conversion(dtype, stored, true), std::vector{Matrices(), source(natural)},
                     groups.size(), cache);
  }
}

void Reader::read(const Block& block, Dense to) const {
  if (plain() != nullptr) {
    plain_.read(block, to);
    return;
  }
  const Block own = runs_down_ ? block.transposed() : block;
  if (runs_down_) to = to.transposed();
  if (formula_) formula_->run(own, to);
  if (quantised_) quantised_->read(own, to);
}

Dense Reader::view(const Block& block, std::byte* spare) const {
  if (plain() != nullptr && plain_.is_strided()) {
    if (const Dense found = plain_.in_place(block); found.column_step == 1) return found;
  }
  read(block, {spare, block.columns.count});
  return {spare, block.columns.count};
}

void Reader::list_lines(const Block& block, Lines& lines) const {
  const Block own = runs_down_ ? block.transposed() : block;
  if (formula_) formula_->list_lines(own, lines);
  if (quantised_) quantised_->list_lines(own, lines);
  if (plain() != nullptr) plain_.list_lines(block, lines);
}

Writer::Writer(const Contraction& product, Groups groups, DType dtype, CodeCache& cache) {
  if (const Program& epilogue = product.fused[2].formula; !epilogue.code.empty()) {
    formula_.emplace(after_rounding(epilogue, dtype), formula_operands(epilogue, 2, groups),
                     groups.size(), cache);
    return;
  }
  plain_ = Matrices(product, 2, groups, product.result_dtype());
  if (!has_same_bits(dtype, plain_.dtype()))
    formula_.emplace(conversion(dtype, plain_.dtype(), false), std::vector{Matrices(), plain_},
                     groups.size(), cache);
}

void Writer::write(const Block& block, Dense sums) const {
  formula_ ? formula_->run(block, sums) : plain_.write(block, sums);
}

void Writer::list_lines(const Block& block, Lines& lines) const {
  formula_ ? formula_->list_lines(block, lines) : plain_.list_lines(block, lines);
}

}  // namespace plait::cpu
