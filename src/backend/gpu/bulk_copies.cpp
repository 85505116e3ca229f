#include "backend/gpu/bulk_copies.h"

#include <algorithm>

#include "backend/gpu/arguments.h"
#include "kernel/arranging.h"

namespace plait::gpu {

std::optional<BulkMatrices> as_bulk_matrices(const kernel::Contraction& product, int tensor,
                                             bool along_k) {
  constexpr std::int64_t kBulkAlignment = 16;
  const kernel::AxisGroup& own = tensor == 0 ? product.m : product.n;
  if (!product.fused[tensor].is_empty() || own.rank() != 1 || product.k.rank() != 1 ||
      product.batch.rank() > 1)
    return std::nullopt;
  const kernel::AxisGroup& run = along_k ? product.k : own;
  const kernel::AxisGroup& lines = along_k ? own : product.k;
  const kernel::Origin& origin = product.*kernel::kRoles[tensor].origin;
  const std::int64_t size = itemsize(product.dtype);
  const std::int64_t pitch = lines.strides(tensor, 0)[0] * size;
  const BulkMatrices matrices{
      reinterpret_cast<std::uintptr_t>(origin.memory) + origin.offset * size,
      {run.size(), lines.size(), product.batch.size()},
      {pitch, product.batch.rank() == 0 ? pitch : product.batch.strides(tensor, 0)[0] * size}};
  const auto is_fit = [](std::int64_t stride) {
    return stride > 0 && stride % kBulkAlignment == 0 && stride < std::int64_t{1} << 40;
  };
  const bool fits = size == 2 && run.strides(tensor, 0)[0] == 1 &&
                    matrices.address % kBulkAlignment == 0 &&
                    std::ranges::all_of(matrices.strides, is_fit) &&
                    std::ranges::max(matrices.extents) < kNarrowIndexLimit;
  return fits ? std::optional(matrices) : std::nullopt;
}

}  // namespace plait::gpu
