#include "backend/cpu/direct/loops.h"
#include "backend/cpu/direct/strides.h"
#include "backend/cpu/simd/small_products.h"

namespace plait::cpu {

void DirectLoops::multiply(const kernel::SmallProduct& product) {
  const bool reuses_b = product.m > 1 && product.n > 1;
  if (!reuses_b || product.b.column_stride == 1 || !is_real_floating(product.dtype)) {
    multiply_small(product);
    return;
  }
  std::array box{CopyAxis{product.k, product.n, product.b.row_stride},
                 CopyAxis{product.n, 1, product.b.column_stride}};
  copy_box(product.dtype, stage(0), product.b.first, box, 2);
  kernel::SmallProduct packed = product;
  packed.b = {stage(0), product.n, 1};
  multiply_small(packed);
}

}  // namespace plait::cpu
