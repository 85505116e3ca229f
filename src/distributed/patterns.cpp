// MPI and NCCL add only real numbers of 32 and 64 bits here. They would round 16-bit floats at each
// hop, may saturate small integers, and need not pass a NaN through min or max. For those each rank
// collects one part from all, and reduces it with plait's own kernels. As many bytes travel.
#include "distributed/patterns.h"

#include <array>
#include <map>
#include <utility>

#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "distributed/parcel.h"
#include "plait/autograd.h"
#include "plait/creation.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "tensor/promotion.h"

namespace plait::distributed {
namespace {

/// Larger buckets take fewer steps, and more memory for their copies.
constexpr std::int64_t kBucketBytes = 16 * kMiB;

constexpr std::array kReductionNames{"sum", "mean", "min", "max"};

Tensor reduced(Tensor rows, Reduce op) {
  const DType dtype = rows.dtype();
  switch (op) {
    case Reduce::sum: return astype(sum(std::move(rows), 0), dtype);
    case Reduce::mean: return mean(std::move(rows), 0);
    case Reduce::min: return min(std::move(rows), 0);
    case Reduce::max: break;
  }
  return max(std::move(rows), 0);
}

Tensor all_reduced_in_parts(Call& call, Tensor x, Reduce op) {
  const Shape shape = x.shape();
  const std::int64_t count = x.size();
  const std::int64_t ranks = call.team().size();
  const std::int64_t each = ceil_div(count, ranks);
  Tensor rows =
      reshape(pad(reshape(std::move(x), {count}), {{0, each * ranks - count}}), {ranks, each});
  Tensor all = call.stacked(reduced(call.exchanged(std::move(rows)), op));
  return reshape(reshape(std::move(all), {each * ranks})[Slice(0, count)], shape);
}

void apply_to_bucket(std::span<Tensor* const> bucket, FunctionRef<Tensor(Tensor)> collective) {
  if (bucket.size() == 1) {
    *bucket[0] = collective(std::move(*bucket[0]));
    return;
  }
  Tensors flat;
  for (const Tensor* x : bucket)
    flat.push_back(reshape(detach(*x), {x->size()}).to(bucket[0]->device()));
  const Tensor result = collective(concat(std::move(flat)));
  std::int64_t start = 0;
  for (Tensor* x : bucket) {
    const std::int64_t end = start + x->size();
    *x = reshape(result[Slice(start, end)], x->shape()).to(x->device());
    start = end;
  }
}

}  // namespace

void describe_reduction(Call& call, const Tensor& x, Reduce op) {
  const auto position = static_cast<std::size_t>(op);
  if (position >= kReductionNames.size())
    fail<ValueError>("{}: there is no reduction number {}", call.name(), position);
  call.description().add("the reduction", kReductionNames[position]);
  call.description().add_tensor(x);
  if (op == Reduce::mean) call.description().add("the mean's dtype", floating(x.dtype()));
  if (is_complex(x.dtype()) && (op == Reduce::min || op == Reduce::max))
    fail<DTypeError>("{}: {} has no {}", call.name(), x.dtype(), kReductionNames[position]);
}

Tensor all_reduced(Call& call, Tensor x, Reduce op) {
  const Device device = x.device();
  const bool is_summed =
      is_floating(x.dtype()) ? op == Reduce::sum || op == Reduce::mean : op == Reduce::sum;
  x = call.placed(std::move(x));
  if (!is_summed || itemsize(x.dtype()) < 4)
    return all_reduced_in_parts(call, std::move(x), op).to(device);
  Tensor total = call.summed(std::move(x)).to(device);
  if (op == Reduce::sum || call.team().size() == 1) return total;
  return std::move(total) / call.team().size();
}

Tensor broadcast_from(Call& call, Tensor x, int root) {
  if (call.team().rank() == root) {
    call.broadcast(call.placed(x), root);
    return detach(std::move(x));
  }
  return call.broadcast(call.placed(zeros_like(x)), root).to(x.device());
}

Tensor reduced_row(Call& call, Tensor rows, Reduce op) {
  const Device device = rows.device();
  return reduced(call.exchanged(call.placed(std::move(rows))), op).to(device);
}

Tensor gathered_rows(Call& call, Tensor x) {
  const Device device = x.device();
  return call.stacked(call.placed(std::move(x))).to(device);
}

Tensor exchanged_rows(Call& call, Tensor rows) {
  const Device device = rows.device();
  return call.exchanged(call.placed(std::move(rows))).to(device);
}

Tensors in_buckets(Tensors tensors, FunctionRef<Tensor(Tensor)> collective) {
  struct Bucket {
    std::vector<Tensor*> tensors;
    std::int64_t bytes = 0;
  };
  std::map<std::pair<std::string_view, DType>, Bucket> open;
  for (Tensor& x : tensors) {
    Bucket& bucket = open[{x.device().backend(), x.dtype()}];
    if (!bucket.tensors.empty() && bucket.bytes + bytes_of(x) > kBucketBytes)
      apply_to_bucket(std::exchange(bucket, {}).tensors, collective);
    bucket.tensors.push_back(&x);
    bucket.bytes += bytes_of(x);
  }
  for (const auto& [kind, bucket] : open) apply_to_bucket(bucket.tensors, collective);
  return tensors;
}

}  // namespace plait::distributed
