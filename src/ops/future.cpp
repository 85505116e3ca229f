#include "plait/future.h"

#include "plait/autograd.h"
#include "plait/evaluation.h"

namespace plait {

std::future<Tensor> read_async(Tensor x) {
  x = detach(std::move(x));
  // A GPU's kernels are only queued, and so keep their place among the caller's.
  if (x.device() != Device("cpu")) eval(x);
  return std::async(std::launch::async, [values = std::move(x)]() mutable {
    Tensor read = std::exchange(values, {}).to("cpu");
    synchronize(read);
    return read;
  });
}

}  // namespace plait
