// A product makes NaN of zero times an infinity or a NaN. Where a zero means that an element has no
// part in the result, such elements are taken out first.
#pragma once

#include "base/dtypes.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "plait/reduction.h"
#include "tensor/access.h"
#include "tensor/mapping.h"
#include "tensor/promotion.h"

namespace plait::nn {

/// False if all of `x` is known to be finite. The CPU looks, which costs less than the precautions.
/// A GPU would have to be waited for.
inline bool may_be_non_finite(const Tensor& x) {
  if (!node_of(x)->graph->context().properties().is_host) return true;
  return !isfinite(sum(mapping::all_examples(x), {}, {}, compute_type(x.dtype()))).item<bool>();
}

inline Tensor finite_part(const Tensor& x) { return where(isfinite(x), x, 0); }

/// The sums along an axis, which is kept, of what `finite_part` takes out.
inline Tensor non_finite_sums(const Tensor& x, int axis) {
  return sum(where(isfinite(x), 0, detach(x)), axis, keepdims);
}

}  // namespace plait::nn
