#include "backend/gpu/value_writer.h"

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

std::string ValueWriter::operator()(Value value) const {
  return has_items(value) ? text("v{}[j]", value) : text("v{}", value);
}

std::string_view ValueWriter::type_of(Value value) const {
  return type_name(compute_type(program_.code[value].dtype));
}

std::string ValueWriter::position(int operand, std::string_view along) const {
  const Strides& strides = program_.operands[operand].strides;
  const int last = program_.rank() - 1;
  std::string sum = "0";
  for (int axis = 0; axis < last; ++axis) {
    if (strides[axis] != 0) sum += text(" + c{1} * s{0}_{1}", operand, axis);
  }
  if (strides[last] == 0) return sum;
  const Access access = schedule_.accesses[operand];
  const bool is_unit = access == Access::unit || access == Access::packed;
  return text("{} + (c{} + {}){}", sum, last, along,
              is_unit ? "" : text(" * s{}_{}", operand, last));
}

/// What an instruction takes from its operand. A gather's variable first holds its position.
std::string ValueWriter::sourced(const Instruction& instruction, std::string_view along) const {
  const int operand = instruction.slot();
  const std::string at = position(operand, along);
  if (instruction.op == Op::index) return text("o{} + ({})", operand, at);
  return instruction.op == Op::load ? widened(instruction.dtype, text("p{}[{}]", operand, at)) : at;
}

std::string ValueWriter::computed(Value value) const {
  const Instruction& instruction = program_.code[value];
  const auto argument = [&](int i) {
    return i < info(instruction.op).arity ? (*this)(instruction.args[i]) : std::string();
  };
  if (instruction.op == Op::scalar) return text("k{}", value);
  if (instruction.op == Op::second) return text("w{}", instruction.args[0]);
  if (instruction.op == Op::gather) {
    const int operand = instruction.slot();
    const std::string start = has_items(value) ? text("at{}[j]", value) : position(operand);
    return widened(instruction.dtype,
                   text("p{0}[{1} + idx({2}) * g{0}]", operand, start, argument(0)));
  }
  if (has_operand(instruction.op)) return sourced(instruction, "0");

  const DType from = compute_type(program_.code[instruction.inputs().back()].dtype);
  if (instruction.op == Op::cast && is_half(instruction.dtype)) {
    return widened(instruction.dtype, narrowed(instruction.dtype, argument(0)));
  }
  const Dialect& dialect = out_.dialect();
  const std::string pattern = instruction.op == Op::cast
                                  ? dialect.spell_cast(from, instruction.dtype)
                                  : dialect.spell(instruction.op, from);
  return text("{}({})", type_of(value),
              fmt::format(fmt::runtime(pattern), argument(0), argument(1), argument(2)));
}

void ValueWriter::write_singles(std::span<const Value> values) {
  for (const Value value : values)
    out_.line("const {} v{} = {};", type_of(value), value, computed(value));
}

void ValueWriter::write_single_store(kernel::Store store) {
  out_.line("p{}[{}] = {};", store.operand, position(store.operand),
            narrowed(program_.operands[store.operand].dtype, (*this)(store.value)));
}

void ValueWriter::declare(std::span<const Value> values) {
  for (const Value value : values) {
    out_.line("{} v{}[{}];", type_of(value), value, schedule_.items);
    if (program_.code[value].op == Op::gather) out_.line("idx at{}[{}];", value, schedule_.items);
  }
}

void ValueWriter::write_loads(std::span<const Value> values, Locate locate) {
  const int pack = schedule_.pack;
  out_.open_unrolled("g", schedule_.items / pack);
  locate();
  std::vector<std::string> assignments;
  for (const Value value : values) {
    const Instruction& instruction = program_.code[value];
    if (!has_operand(instruction.op)) continue;
    const int operand = instruction.slot();
    const Access access =
        instruction.op == Op::load ? schedule_.accesses[operand] : Access::strided;
    if (access == Access::staged) continue;
    std::string from = sourced(instruction, "e");
    if (access == Access::packed) {
      out_.line("{} in{}[{}];", type_name(instruction.dtype), value, pack);
      out_.line("read_pack(in{}, p{}, {});", value, operand, position(operand));
      from = widened(instruction.dtype, text("in{}[e]", value));
    }
    assignments.push_back(
        text("{}{}[j] = {};", instruction.op == Op::gather ? "at" : "v", value, from));
  }
  out_.open_unrolled("e", pack);
  out_.line("const i32 j = g * {} + e;", pack);
  for (const std::string& assignment : assignments) out_.line("{}", assignment);
  out_.close();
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
  const int pack = schedule_.pack;
  out_.open_unrolled("g", schedule_.items / pack);
  locate();
  out_.open("if (inside)");
  for (const auto [value, operand] : stores) {
    const DType dtype = program_.operands[operand].dtype;
    const bool is_packed = schedule_.accesses[operand] == Access::packed;
    if (is_packed) out_.line("{} out{}[{}];", type_name(dtype), operand, pack);
    out_.open_unrolled("e", pack);
    out_.line("const i32 j = g * {} + e;", pack);
    out_.line(
        "{} = {};",
        is_packed ? text("out{}[e]", operand) : text("p{}[{}]", operand, position(operand, "e")),
        narrowed(dtype, (*this)(value)));
    out_.close();
    if (is_packed) out_.line("write_pack(p{0}, {1}, out{0});", operand, position(operand));
  }
  out_.close();
  out_.close();
}

}  // namespace plait::gpu
