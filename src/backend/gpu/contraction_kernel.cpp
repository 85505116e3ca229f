#include "backend/gpu/contraction_kernel.h"

#include "backend/gpu/matrix_writer.h"
#include "backend/gpu/register_writer.h"
#include "base/dtypes.h"
#include "kernel/arranging.h"

namespace plait::gpu {
namespace {

using kernel::AxisGroup;
using kernel::Contraction;
using kernel::Op;

bool spans_far(const Contraction& product, Strides AxisGroup::* strides) {
  Layout layout;
  for (const AxisGroup* group : {&product.batch, &product.m, &product.n, &product.k}) {
    for (int axis = 0; axis < group->rank(); ++axis) {
      if ((group->*strides)[axis] != 0)
        layout.append(group->extents[axis], (group->*strides)[axis]);
    }
    if (group->size() >= kNarrowIndexLimit) return true;
  }
  return needs_wide_index(layout);
}

Shape over_result(const Contraction& product, Shape AxisGroup::* member) {
  return joined(joined(product.batch.*member, product.m.*member), product.n.*member);
}

}  // namespace

ContractionKernel::ContractionKernel(const Contraction& product, const Limits& limits,
                                     kernel::Workspace workspace)
    : whole_(kernel::arranged_for_tiles(product)),
      schedule_(choose_schedule(whole_, limits)),
      product_(whole_),
      wide_(spans_far(product, &AxisGroup::a) || spans_far(product, &AxisGroup::b) ||
            spans_far(product, &AxisGroup::c) ||
            result_size() * schedule_.parts >= kNarrowIndexLimit) {
  if (schedule_.parts == 1) return;
  product_.c = {workspace(schedule_.parts * result_size() * part_count(product.dtype) *
                          itemsize(result_type()))};
  std::int64_t stride = 1;
  for (AxisGroup* group : {&product_.n, &product_.m, &product_.batch}) {
    for (int axis = group->rank() - 1; axis >= 0; --axis) {
      group->c[axis] = std::exchange(stride, stride * group->extents[axis]);
    }
  }
}

DType ContractionKernel::result_type() const {
  return schedule_.parts > 1 ? sum_type(whole_.dtype) : real_type(whole_.result_dtype());
}

std::optional<kernel::Program> ContractionKernel::sum_of_parts() const {
  if (schedule_.parts == 1) return std::nullopt;
  // The last two axes are those of a complex number's parts, and of the sum's.
  const int pair = part_count(whole_.dtype);
  kernel::Program program;
  program.extents = joined(over_result(whole_, &AxisGroup::extents), {pair, schedule_.parts});
  const auto operand = [&](const Contraction& product, DType dtype, std::int64_t part_stride) {
    Strides strides = over_result(product, &AxisGroup::c);
    for (std::int64_t& stride : strides) stride *= pair;
    return program.add({product.c.memory, dtype, product.c.offset * pair,
                        joined(strides, {1, part_stride * pair})});
  };
  const DType dtype = real_type(whole_.result_dtype());
  kernel::Value sum =
      program.emit(Op::load, result_type(), {operand(product_, result_type(), result_size())});
  sum = program.emit(Op::sum, result_type(), {sum});
  if (is_integer(dtype)) sum = program.emit(Op::cast, dtype, {sum});
  program.stores.push_back({sum, operand(whole_, dtype, 0)});
  kernel::normalise(program, joined(Shape::filled(program.rank() - 1, 0), {1}));
  return program;
}

double ContractionKernel::operations() const {
  return static_cast<double>(result_size()) *
         static_cast<double>(whole_.k.size() + kOperationsPerAccess);
}

void ContractionKernel::add_to(kernel::Key& key) const {
  key.add(product_.dtype, product_.result_dtype(), product_.batch.rank(), product_.m.rank(),
          product_.n.rank(), product_.k.rank());
  schedule_.add_to(key);
}

void ContractionKernel::collect(Arguments& arguments) const {
  arguments.input("a", product_.a.memory, product_.dtype, product_.a.offset);
  arguments.input("b", product_.b.memory, product_.dtype, product_.b.offset);
  arguments.output("c", product_.c.memory, product_.result_dtype(), product_.c.offset);
  arguments.index("part_depth", schedule_.part_depth);
  arguments.index("part_in_c", result_size());
  const auto add = [&](const AxisGroup& group, std::array<const char*, 5> names) {
    arguments.extents(names[0], group.extents);
    arguments.index(names[1], group.size());
    // One operand lacks each group but the batch.
    if (names[2] != nullptr) arguments.strides(names[2], group.a);
    if (names[3] != nullptr) arguments.strides(names[3], group.b);
    if (names[4] != nullptr) arguments.strides(names[4], group.c);
  };
  add(product_.batch, {"batch_", "batch_size", "batch_in_a", "batch_in_b", "batch_in_c"});
  add(product_.m, {"m_", "m_size", "m_in_a", nullptr, "m_in_c"});
  add(product_.n, {"n_", "n_size", nullptr, "n_in_b", "n_in_c"});
  add(product_.k, {"k_", "k_size", "k_in_a", "k_in_b", nullptr});
}

void ContractionKernel::write(Source& out) const {
  TileWriter tiles(out, product_, schedule_, result_type());
  if (schedule_.unit.m > 0) {
    write_matrix_product(tiles);
  } else {
    write_register_product(tiles);
  }
}

}  // namespace plait::gpu
