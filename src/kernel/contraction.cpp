#include "kernel/contraction.h"

#include <algorithm>
#include <tuple>

#include <utility>

#include "base/dtypes.h"

namespace plait::kernel {

void AxisGroup::append(std::int64_t extent, std::int64_t in_a, std::int64_t in_b,
                       std::int64_t in_c) {
  if (extent == 1) return;
  if (rank() > 0 && a.back() == in_a * extent && b.back() == in_b * extent &&
      c.back() == in_c * extent) {
    extents.back() *= extent;
    a.back() = in_a;
    b.back() = in_b;
    c.back() = in_c;
    return;
  }
  extents.push_back(extent);
  a.push_back(in_a);
  b.push_back(in_b);
  c.push_back(in_c);
}

AxisGroup AxisGroup::sorted_by(Strides AxisGroup::* strides) const {
  Shape order;
  for (int axis = 0; axis < rank(); ++axis) order.push_back(axis);
  std::ranges::sort(order, {}, [&](std::int64_t axis) {
    const std::int64_t step = std::abs((this->*strides)[static_cast<int>(axis)]);
    return std::tuple(step != 0, -step, axis);
  });
  AxisGroup sorted;
  for (const int axis : order) sorted.append(*this, axis);
  return sorted;
}

Contraction transposed(Contraction contraction) {
  std::swap(contraction.a, contraction.b);
  std::swap(contraction.m, contraction.n);
  for (AxisGroup* group : {&contraction.batch, &contraction.m, &contraction.n, &contraction.k}) {
    std::swap(group->a, group->b);
  }
  return contraction;
}

Program as_program(const Contraction& contraction, DType widest_integer) {
  const DType dtype = contraction.dtype;
  const auto along_all = [&](Shape AxisGroup::* member) {
    return joined(joined(contraction.batch.*member, contraction.m.*member),
                  joined(contraction.n.*member, contraction.k.*member));
  };
  Program program{.may_abandon = true};
  program.extents = along_all(&AxisGroup::extents);
  const auto operand = [&](const Origin& origin, Strides AxisGroup::* strides) {
    return program.add(
        {origin.memory, contraction.dtype_of(origin), origin.offset, along_all(strides)});
  };
  const auto cast = [&](Value value, DType to) {
    return to == compute_type(program.code[value].dtype) ? value
                                                         : program.emit(Op::cast, to, {value});
  };

  const DType wide = is_integer(dtype) ? widest_integer : compute_type(dtype);
  const Value a = program.emit(Op::load, dtype, {operand(contraction.a, &AxisGroup::a)});
  const Value b = program.emit(Op::load, dtype, {operand(contraction.b, &AxisGroup::b)});
  Value result = program.emit(Op::multiply, compute_type(dtype), {a, b});
  if (contraction.k.rank() > 0) result = program.emit(Op::sum, wide, {cast(result, wide)});
  result = cast(result, contraction.result_dtype());
  program.stores.push_back({result, operand(contraction.c, &AxisGroup::c)});

  const int reduced = contraction.k.rank();
  normalise(program, joined(Shape::filled(program.rank() - reduced, 0), Shape::filled(reduced, 1)));
  return program;
}

}  // namespace plait::kernel
