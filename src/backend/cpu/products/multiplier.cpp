#include "backend/cpu/products/multiplier.h"

#include "backend/cpu/products/block_products.h"
#include "backend/cpu/products/depthwise.h"
#include "backend/cpu/products/few_rows.h"
#include "backend/cpu/products/gemm.h"
#include "backend/cpu/products/microkernel_choice.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::cpu {
namespace {

using kernel::Contraction;

/// Up to this many multiplications a matrix, packing costs more than it saves.
constexpr std::int64_t kTinyProduct = 256;

/// A tensor of this size is read from the cache, in whatever order.
constexpr std::int64_t kCachedBytes = 512 * kKiB;

bool is_worth_packing(const Contraction& product) {
  const std::int64_t m = product.m.size();
  const std::int64_t n = product.n.size();
  const std::int64_t k = product.k.size();
  return m > 1 && n > 1 && k > 1 && m * n > kTinyProduct / k;
}

/// Packing takes one batch entry at a time, and would use one element of each line of these.
kernel::RoleSet lying_along_batch(const Contraction& product) {
  kernel::RoleSet found{};
  for (std::size_t i = 0; i < found.size() && product.may_copy && product.batch.rank() > 0; ++i) {
    const kernel::Role& role = kernel::kRoles[i];
    found[i] = role.fastest_group(product) == &Contraction::batch &&
               product.fused[i].bounds.empty() &&
               role.size(product) * itemsize(product.dtype) > kCachedBytes;
  }
  return found;
}

}  // namespace

void Multiplier::run(const Contraction& product, kernel::Workspace workspace) {
  if (try_depthwise(product, formulas_)) return;
  if (try_block_product(product, formulas_, workspace)) return;
  if (!has_faster_microkernel(product) && try_few_rows(product, formulas_)) return;
  if (!is_complex(product.dtype) && !is_worth_packing(product)) {
    // The interpreter orders a sum to suit all of a Program's operands.
    if (product.fused[2].has_formula() && product.k.size() > 2) {
      run_staged(product, {false, false, true}, workspace);
    } else {
      interpreter_.run(kernel::as_program(product));
    }
    return;
  }
  if (const kernel::RoleSet copied = lying_along_batch(product); copied != kernel::RoleSet{}) {
    run_staged(product, copied, workspace);
    return;
  }
  const std::vector<Microkernel> kernels = microkernels_for(product);
  for (const Microkernel& kernel : kernels) {
    if (kernel.speed >= kernels.back().speed && try_gemm(product, kernel, formulas_)) return;
  }
}

void Multiplier::run_staged(const Contraction& product, kernel::RoleSet roles,
                            kernel::Workspace workspace) {
  kernel::Staged staged(product, roles, workspace);
  staged.product.may_copy = false;
  for (const kernel::Program& program : staged.before) interpreter_.run(program);
  run(staged.product, workspace);
  if (staged.after) interpreter_.run(*staged.after);
}

}  // namespace plait::cpu
