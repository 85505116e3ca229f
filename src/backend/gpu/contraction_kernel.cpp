#include "backend/gpu/contraction_kernel.h"

#include <algorithm>

#include "backend/gpu/bulk_copies.h"
#include "backend/gpu/direct_writer.h"
#include "backend/gpu/gemv_schedule.h"
#include "backend/gpu/gemv_writer.h"
#include "backend/gpu/register_writer.h"
#include "base/dtypes.h"
#include "kernel/summary.h"
#include "kernel/unfusing.h"

namespace plait::gpu {
namespace {

using kernel::AxisGroup;
using kernel::Contraction;

Contraction arranged(const Contraction& product, Route::Kernel how) {
  if (how == Route::Kernel::gemv) return product;
  if (how == Route::Kernel::tiled) return kernel::arranged_for_tiles(product);
  Contraction own = product.m.size() > product.n.size() ? kernel::transposed(product) : product;
  for (AxisGroup* group : {&own.batch, &own.n, &own.k}) *group = group->sorted_by(&AxisGroup::b);
  return own;
}

ContractionSchedule schedule_for(const Contraction& product, Route::Kernel how,
                                 const Limits& limits) {
  if (how == Route::Kernel::gemv) return gemv_schedule(product, limits);
  return (how == Route::Kernel::direct ? direct_schedule : tiled_schedule)(product, limits);
}

}  // namespace

ContractionKernel::ContractionKernel(const Contraction& product, Route::Kernel how,
                                     const Limits& limits, kernel::Workspace workspace)
    : limits_(limits),
      whole_(arranged(product, how)),
      schedule_(schedule_for(whole_, how, limits)) {
  if (schedule_.parts > 1) {
    Contraction& parts = parts_.emplace(whole_);
    parts.fused[2] = {};
    parts.c = {workspace(schedule_.parts * result_size() * itemsize(result_type()))};
    std::array order{&parts.n, &parts.m, &parts.batch};
    if (schedule_.is_direct()) std::ranges::rotate(order, order.end() - 1);
    std::int64_t stride = 1;
    for (AxisGroup* group : order) {
      for (int axis = group->rank() - 1; axis >= 0; --axis)
        group->c[axis] = std::exchange(stride, stride * group->extents[axis]);
    }
  }
  if (how != Route::Kernel::tiled || schedule_.weights_side >= 0) return;
  // A thread that multiplies for itself has its sums in fours.
  const int most = std::min(schedule_.unit.m > 0 ? 8 : 4, 16 / itemsize(result_type()));
  schedule_.result_pack =
      ProductTensor::widest_pack(this->product(), 2, result_type(), &Contraction::n, most);
}

DType ContractionKernel::result_type() const {
  return schedule_.parts == 1 || is_complex(whole_.dtype) ? whole_.result_dtype()
                                                          : sum_type(whole_.dtype);
}

std::array<ProductTensor, 3> ContractionKernel::tensors() const {
  const auto& [a, b] = schedule_.sides;
  const auto run = [&](bool along_k, ProductTensor::Group own) {
    return schedule_.is_direct() ? &Contraction::batch : along_k ? &Contraction::k : own;
  };
  return {{{product(), 0, whole_.dtype, run(a.along_k, &Contraction::m), a.pack},
           {product(), 1, whole_.dtype, run(b.along_k, &Contraction::n), b.pack},
           {product(), 2, result_type(), run(false, &Contraction::n), schedule_.result_pack}}};
}

std::optional<kernel::Program> ContractionKernel::sum_of_parts() const {
  if (!parts_) return std::nullopt;
  return kernel::sum_of_parts(whole_, *parts_, result_type(), schedule_.parts, limits_.index_dtype);
}

bool ContractionKernel::is_wide() const {
  return std::max(result_size() * schedule_.parts, whole_.k.size()) >= kNarrowIndexLimit ||
         std::ranges::any_of(tensors(), &ProductTensor::spans_far);
}

double ContractionKernel::operations() const {
  return static_cast<double>(result_size()) *
         static_cast<double>(whole_.k.size() + kOperationsPerAccess +
                             kernel::cost_of(whole_.fused[2].formula));
}

void ContractionKernel::add_to(kernel::Key& key) const {
  key.add(whole_.batch.rank(), whole_.m.rank(), whole_.n.rank(), whole_.k.rank());
  schedule_.add_to(key);
  for (const ProductTensor& tensor : tensors()) tensor.add_to(key);
}

void ContractionKernel::collect(Arguments& arguments) const {
  for (int i = 0; i < 2; ++i) {
    if (!schedule_.sides[i].is_bulk) continue;
    if (const auto matrices = as_bulk_matrices(whole_, i, schedule_.sides[i].along_k))
      arguments.map(i == 0 ? "a_map" : "b_map", limits_.units.make_map(*matrices));
  }
  for (const ProductTensor& tensor : tensors()) tensor.collect(arguments);
  arguments.index("part_depth", schedule_.part_depth);
  if (schedule_.is_direct()) arguments.index("parts", schedule_.parts);
  if (schedule_.is_specialised) arguments.index("tiles", schedule_.count_tiles(whole_));
  if (parts_) arguments.index("part_in_c", result_size());
  const auto add = [&](const AxisGroup& group, const char* name, const char* size) {
    arguments.extents(name, group.extents);
    arguments.index(size, group.size());
  };
  add(whole_.batch, "batch_", "batch_size");
  add(whole_.m, "m_", "m_size");
  add(whole_.n, "n_", "n_size");
  add(whole_.k, "k_", "k_size");
}

void ContractionKernel::write(Source& out) const {
  out.expect_resident(schedule_.resident);
  TileWriter tiles(out, product(), schedule_, tensors(), result_type());
  if (schedule_.is_direct()) {
    write_direct_product(tiles);
  } else if (schedule_.method == ContractionSchedule::Method::gemv) {
    write_gemv(tiles);
  } else if (schedule_.unit.m > 0) {
    limits_.units.write_product(tiles);
  } else {
    write_register_product(tiles);
  }
}

}  // namespace plait::gpu
