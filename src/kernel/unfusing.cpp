#include "kernel/unfusing.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "base/dtypes.h"

namespace plait::kernel {
namespace {

using Group = AxisGroup Contraction::*;

/// Writes a Program over some of a Contraction's groups, and then the parts of a complex number.
class Writer {
 public:
  Writer(const Contraction& product, std::initializer_list<Group> groups, DType index_dtype)
      : groups_(groups), index_dtype_(index_dtype), parts_(part_count(product.dtype)) {
    for (const Group group : groups_)
      program_.extents = joined(program_.extents, (product.*group).extents);
    program_.extents.push_back(parts_);
  }

  Program& program() { return program_; }

  Value cast(Value value, DType to) {
    const DType from = program_.code[value].dtype;
    return to == from || to == compute_type(from) ? value : program_.emit(Op::cast, to, {value});
  }

  /// Gives an element of `a` or `b`, or of `c` if it has no epilogue.
  Value read(const Contraction& product, int tensor) {
    const Fused& fused = product.fused[tensor];
    if (fused.has_formula()) {
      const std::vector<Value> values = inline_formula(product, tensor, 0);
      return cast(values[fused.formula.stores.front().value], product.dtype);
    }
    const Operand whole = in_memory(product, tensor);
    if (!fused.bounds.empty()) return read_within_bounds(product, tensor, whole);
    return program_.emit(Op::load, whole.dtype, {program_.add(whole)});
  }

  /// Stores an element of a tensor, or what its epilogue makes of it.
  void write(const Contraction& product, int tensor, Value value) {
    const Program& formula = product.fused[tensor].formula;
    if (formula.code.empty()) {
      program_.stores.push_back({value, program_.add(in_memory(product, tensor))});
      return;
    }
    const int shift = static_cast<int>(program_.operands.size()) - 1;
    const std::vector<Value> values = inline_formula(product, tensor, value);
    for (const Store& store : formula.stores)
      program_.stores.push_back(
          {values[store.value], static_cast<std::uint16_t>(store.operand + shift)});
  }

  /// `reduced` counts the axes before the parts.
  Program finish(int reduced = 0) {
    const Shape kept = Shape::filled(program_.rank() - 1 - reduced, 0);
    normalise(program_, joined(joined(kept, Shape::filled(reduced, 1)), {0}));
    return std::move(program_);
  }

 private:
  Strides strides(const Contraction& product, int tensor, int number) const {
    Strides all;
    for (const Group group : groups_) all = joined(all, (product.*group).strides(tensor, number));
    return joined(all, {0});
  }

  Operand in_memory(const Contraction& product, int tensor) const {
    const Origin& origin = product.*kRoles[tensor].origin;
    Strides steps = strides(product, tensor, 0);
    for (std::int64_t& step : steps) step *= parts_;
    steps.back() = 1;
    return {origin.memory, real_type(product.dtype_of(origin)), origin.offset * parts_, steps};
  }

  Value scalar(DType dtype, std::uint64_t bits) {
    program_.scalars.push_back(bits);
    return program_.emit(Op::scalar, dtype, {static_cast<Value>(program_.scalars.size() - 1)});
  }

  Value index(std::int64_t start, Strides steps) {
    return program_.emit(Op::index, index_dtype_,
                         {program_.add({nullptr, index_dtype_, start, std::move(steps)})});
  }

  /// Outside the bounds the origin is read, and then dropped.
  Value read_within_bounds(const Contraction& product, int tensor, Operand whole) {
    const Fused& fused = product.fused[tensor];
    const Value zero = scalar(index_dtype_, 0);
    Value inside = scalar(bool_, 1);
    for (int i = 0; i < std::ssize(fused.bounds); ++i) {
      const Value coordinate = index(fused.bounds[i].start, strides(product, tensor, i + 1));
      const Value end = scalar(index_dtype_, fused.bounds[i].extent);
      for (const Value holds : {program_.emit(Op::less_equal, bool_, {zero, coordinate}),
                                program_.emit(Op::less, bool_, {coordinate, end})})
        inside = program_.emit(Op::bitwise_and, bool_, {inside, holds});
    }
    const std::int64_t shift = fused.shift * parts_;
    const Value position =
        program_.emit(Op::where, index_dtype_, {inside, index(shift, whole.strides), zero});
    whole.gather_stride = 1;
    whole.gather_extent =
        std::max<std::int64_t>(span_of({program_.extents, whole.strides, shift}).high, 0) + 1;
    whole.strides = Strides::filled(program_.rank(), 0);
    const DType held = compute_type(whole.dtype);
    const Value element = program_.emit(Op::gather, whole.dtype, {position, program_.add(whole)});
    return program_.emit(Op::where, held, {inside, element, scalar(held, 0)});
  }

  /// Gives the new number of each of its values. A load of the tensor itself gives `own`.
  std::vector<Value> inline_formula(const Contraction& product, int tensor, Value own) {
    const Program& formula = product.fused[tensor].formula;
    const int operand_shift = static_cast<int>(program_.operands.size()) - 1;
    const auto scalar_shift = static_cast<Value>(program_.scalars.size());
    for (int i = 1; i < std::ssize(formula.operands); ++i)
      program_.operands[program_.add(formula.operands[i])].strides = strides(product, tensor, i);
    program_.scalars.insert(program_.scalars.end(), formula.scalars.begin(), formula.scalars.end());

    std::vector<Value> values;
    for (auto [op, dtype, args] : formula.code) {
      const int arity = info(op).arity;
      if (op == Op::load && args[0] == 0) {
        values.push_back(own);
        continue;
      }
      for (int i = 0; i < arity; ++i) args[i] = values[args[i]];
      if (op == Op::scalar) args[0] += scalar_shift;
      if (has_operand(op)) args[arity] += operand_shift;
      values.push_back(program_.emit(op, dtype, args));
    }
    return values;
  }

  std::vector<Group> groups_;
  DType index_dtype_;
  int parts_;
  Program program_;
};

/// As a depthwise convolution's operands do. Its result is then best computed in that order too.
bool runs_along_batch(const Contraction& product) {
  return product.batch.rank() > 0 && kRoles[0].fastest_group(product) == &Contraction::batch &&
         kRoles[1].fastest_group(product) == &Contraction::batch;
}

/// A result that is plain goes where its epilogue's first result will, if it fits there.
bool try_in_place(Contraction& product, const Program& epilogue) {
  if (epilogue.code.empty() || !kRoles[2].is_plain(product) || runs_along_batch(product))
    return false;
  const Operand& first = epilogue.operands[epilogue.stores.front().operand];
  product.c = {first.memory, first.offset};
  return itemsize(first.dtype) == itemsize(product.result_dtype());
}

/// An operand keeps its fastest group, so that the copy is in runs where it can be.
void move_to_workspace(Contraction& product, int tensor, Workspace workspace) {
  const Role& role = kRoles[tensor];
  Origin& origin = product.*role.origin;
  origin = {workspace(role.size(product) * itemsize(product.dtype_of(origin)))};
  const bool by_rows = tensor < 2 && role.fastest_group(product) == role.rows;
  std::array<Group, 3> order{by_rows ? role.rows : role.columns, by_rows ? role.columns : role.rows,
                             &Contraction::batch};
  if (tensor == 2 && runs_along_batch(product)) {
    std::ranges::rotate(order, order.end() - 1);
  }
  std::int64_t stride = 1;
  for (const Group member : order) {
    AxisGroup& group = product.*member;
    for (int axis = group.rank() - 1; axis >= 0; --axis)
      (group.*role.strides)[axis] = std::exchange(stride, stride * group.extents[axis]);
  }
}

}  // namespace

Program as_program(const Contraction& product, DType widest_integer) {
  const DType dtype = product.dtype;
  Writer writer(product, {&Contraction::batch, &Contraction::m, &Contraction::n, &Contraction::k},
                widest_integer);
  Program& program = writer.program();
  program.may_abandon = true;
  const Value a = writer.read(product, 0);
  const Value b = writer.read(product, 1);
  Value result = program.emit(Op::multiply, compute_type(dtype), {a, b});
  const DType wide = is_integer(dtype) ? widest_integer : compute_type(dtype);
  if (product.k.rank() > 0) result = program.emit(Op::sum, wide, {writer.cast(result, wide)});
  writer.write(product, 2, writer.cast(result, product.result_dtype()));
  return writer.finish(product.k.rank());
}

Program sum_of_parts(Contraction whole, const Contraction& parts, DType dtype, std::int64_t count,
                     DType widest_integer) {
  whole.k = {{count}, {0}, {0}, {0}};
  whole.k.others[2].resize(whole.fused[2].formula.operands.size(), {0});
  Contraction terms{dtype, {}, {}, parts.c, parts.batch, parts.m, parts.n, whole.k};
  terms.k.c = {kRoles[2].size(whole)};
  Writer writer(whole, {&Contraction::batch, &Contraction::m, &Contraction::n, &Contraction::k},
                widest_integer);
  const Value sum = writer.program().emit(Op::sum, real_type(dtype), {writer.read(terms, 2)});
  writer.write(whole, 2, writer.cast(sum, real_type(whole.result_dtype())));
  return writer.finish(1);
}

RoleSet fused_roles(const Contraction& product) {
  const auto& [a, b, c] = product.fused;
  return {!a.is_empty(), !b.is_empty(), !c.is_empty()};
}

Staged::Staged(const Contraction& original, RoleSet staged, Workspace workspace,
               DType widest_integer)
    : product(original) {
  const std::array groups{&product.batch, &product.m, &product.n, &product.k};
  for (int tensor = 0; tensor < 3; ++tensor) {
    if (!staged[tensor]) continue;
    product.fused[tensor] = {};
    for (AxisGroup* group : groups) group->others[tensor].clear();
    if (tensor < 2 || !try_in_place(product, original.fused[2].formula))
      move_to_workspace(product, tensor, workspace);

    const Role& role = kRoles[tensor];
    Writer writer(original, {&Contraction::batch, role.rows, role.columns}, widest_integer);
    if (tensor < 2) {
      writer.write(product, tensor, writer.read(original, tensor));
      before.push_back(writer.finish());
    } else {
      writer.write(original, tensor, writer.read(product, tensor));
      after = writer.finish();
    }
  }
  for (AxisGroup* group : groups) {
    AxisGroup merged;
    for (int axis = 0; axis < group->rank(); ++axis) merged.append(*group, axis);
    *group = std::move(merged);
  }
}

}  // namespace plait::kernel
