#include "backend/gpu/value_writer.h"

#include <algorithm>
#include <utility>

#include "base/dtypes.h"

namespace plait::gpu {

using kernel::Instruction;
using kernel::Level;
using kernel::Op;
using kernel::Value;
using Access = Schedule::Access;

ValueWriter::ValueWriter(Source& source, const kernel::Program& program, const Schedule& schedule,
                         const kernel::Stages& stages)
    : out_(source),
      program_(program),
      schedule_(schedule),
      stages_(stages),
      item_level_(schedule.reduces() ? Level::element : Level::row) {}

std::string ValueWriter::operator()(Value value, std::string_view item) const {
  if (has_rows(value)) return text("v{}[({}) % {}]", value, item, schedule_.pack);
  return has_items(value) ? text("v{}[{}]", value, item) : text("v{}", value);
}

std::string_view ValueWriter::type_of(Value value) const {
  return type_name(program_.code[value].dtype);
}

std::string ValueWriter::position(int operand, std::string_view along) const {
  const Strides& strides = program_.operands[operand].strides;
  const int packed = schedule_.pack_axis;
  std::string sum = "0";
  for (int axis = 0; axis < program_.rank(); ++axis) {
    if (axis != packed && strides[axis] != 0) sum += text(" + c{1} * s{0}_{1}", operand, axis);
  }
  if (strides[packed] == 0) return sum;
  const Access access = schedule_.accesses[operand];
  const bool is_unit = access == Access::unit || access == Access::packed;
  return text("{} + (c{} + {}){}", sum, packed, along,
              is_unit ? "" : text(" * s{}_{}", operand, packed));
}

std::string ValueWriter::address(int operand, int along) const {
  return address_of(program_.operands[operand].dtype, text("p{}", operand),
                    position(operand, std::to_string(along)));
}

/// Of an indirect load this gives the position, before its argument counts.
std::string ValueWriter::sourced(const Instruction& instruction, std::string_view along) const {
  const int operand = instruction.slot();
  const std::string at = position(operand, along);
  if (instruction.op == Op::index) return text("o{} + ({})", operand, at);
  return instruction.op == Op::load ? load(instruction.dtype, text("p{}", operand), at) : at;
}

std::string ValueWriter::computed(Value value) const {
  const Instruction& instruction = program_.code[value];
  std::vector<std::string> arguments;
  for (const Value input : instruction.inputs()) arguments.push_back((*this)(input));
  if (instruction.op == Op::scalar) return text("k{}", value);
  if (instruction.op == Op::second) return text("w{}", instruction.args[0]);
  const std::string_view along = has_rows(value) ? "j" : "0";
  if (is_indirect(instruction.op)) {
    const int operand = instruction.slot();
    const std::string start = has_items(value) ? text("at{}[j]", value) : position(operand, along);
    // A thread past the end computes the first point again, whose index a kernel that works in
    // place may have overwritten by then.
    const std::string at =
        instruction.op == Op::gather
            ? text("{0} + max(min(idx({1}), top{2}), idx(0)) * g{2}", start, arguments[0], operand)
            : text("({1} != 0u ? {0} - skip{2} : idx(0))", start, arguments[0], operand);
    return load(instruction.dtype, text("p{}", operand), at);
  }
  if (has_operand(instruction.op)) return sourced(instruction, along);
  return spell(program_, instruction, arguments);
}

void ValueWriter::write_singles(std::span<const Value> values) {
  for (const Value value : values) {
    if (!has_rows(value)) {
      out_.line("const {} v{} = {};", type_of(value), value, computed(value));
      continue;
    }
    out_.line("{} v{}[{}];", type_of(value), value, schedule_.pack);
    out_.open_unrolled("j", schedule_.pack);
    out_.line("v{}[j] = {};", value, computed(value));
    out_.close();
  }
}

void ValueWriter::write_single_store(int operand, std::string value, int row) {
  out_.line("{}", store(program_.operands[operand].dtype, text("p{}", operand),
                        position(operand, std::to_string(row)), std::move(value)));
}

void ValueWriter::declare(std::span<const Value> values) {
  for (const Value value : values) {
    out_.line("{} v{}[{}];", type_of(value), value, schedule_.items);
    if (is_indirect(program_.code[value].op)) out_.line("idx at{}[{}];", value, schedule_.items);
  }
}

void ValueWriter::write_loads(std::span<const Value> values, Locate locate) {
  out_.open_unrolled("g", schedule_.items / schedule_.pack);
  locate();
  for (const Value value : values) {
    const Instruction& instruction = program_.code[value];
    if (!has_operand(instruction.op)) continue;
    const int operand = instruction.slot();
    const Access access =
        instruction.op == Op::load ? schedule_.accesses[operand] : Access::strided;
    if (access == Access::staged) continue;
    // Each of a pair loads both, which a compiler does once.
    const int parts = access >= Access::first_of_pair ? 2 : 1;
    const int part = access == Access::second_of_pair ? 1 : 0;
    const bool is_packed = access == Access::packed || parts == 2;
    const Pack pack{instruction.dtype, parts * schedule_.pack};
    const std::string bits = text("in{}", value);
    if (is_packed) {
      out_.line("const {} {} = {};", pack.type(), bits, pack.load(address(operand - part)));
    }
    for (int e = 0; e < schedule_.pack; ++e) {
      out_.line("{}{}[g * {} + {}] = {};", is_indirect(instruction.op) ? "at" : "v", value,
                schedule_.pack, e,
                is_packed ? pack.element(bits, parts * e + part)
                          : sourced(instruction, std::to_string(e)));
    }
  }
  out_.close();
}

void ValueWriter::write_items(std::span<const Value> values) {
  out_.open_unrolled("j", schedule_.items);
  for (const Value value : values) {
    const Op op = program_.code[value].op;
    if (op != Op::load && op != Op::index) out_.line("v{}[j] = {};", value, computed(value));
  }
  out_.close();
}

void ValueWriter::write_stores(std::span<const kernel::Store> stores, Locate locate) {
  if (stores.empty()) return;
  out_.open_unrolled("g", schedule_.items / schedule_.pack);
  locate();
  out_.open("if (inside)");
  for (const auto [value, operand] : stores) {
    const Access access = schedule_.accesses[operand];
    if (access == Access::second_of_pair) continue;
    const auto partner = std::ranges::find(stores, operand + 1, &kernel::Store::operand);
    std::vector<std::string> elements;
    for (int e = 0; e < schedule_.pack; ++e) {
      const std::string item = text("g * {} + {}", schedule_.pack, e);
      elements.push_back((*this)(value, item));
      if (access == Access::first_of_pair) elements.push_back((*this)(partner->value, item));
    }
    const bool is_packed = access == Access::packed || access == Access::first_of_pair;
    const Pack pack{program_.operands[operand].dtype,
                    is_packed ? static_cast<int>(elements.size()) : 1};
    for (int e = 0; e < schedule_.pack; e += pack.count) {
      out_.line("{}", pack.store(address(operand, e), std::span(elements).subspan(e)));
    }
  }
  out_.close(2);
}

}  // namespace plait::gpu
