#include "backend/cuda/fourier.h"

#include "backend/cuda/data_type.h"
#include "base/dtypes.h"
#include "base/fail.h"

namespace plait::cuda {
namespace {

using kernel::Fourier;
using Form = Fourier::Form;

/// Making a plan takes milliseconds, and keeping one holds its tables on the device.
constexpr std::size_t kMaxPlans = 128;

void check(cufftResult result) {
  if (result == CUFFT_ALLOC_FAILED) fail<OutOfMemoryError>("fft: cuFFT has no room");
  if (result != CUFFT_SUCCESS)
    fail<DeviceError>("fft: cuFFT failed with status {}", static_cast<int>(result));
}

}  // namespace

Transformer::Plan::Plan(const Api& of) : api(of) { check(api.create(&handle)); }

const Transformer::Plan& Transformer::plan_for(const Fourier& fourier) {
  const auto type_unless = [&](Form real_in) {
    return data_type(fourier.form == real_in ? real_type(fourier.dtype) : fourier.dtype);
  };
  const cudaDataType from = type_unless(Form::from_real);
  const cudaDataType to = type_unless(Form::to_real);
  std::vector<long long> key(fourier.lengths.begin(), fourier.lengths.end());
  key.insert(key.end(), {fourier.batch, static_cast<int>(from), static_cast<int>(to)});
  if (const auto found = plans_.find(key); found != plans_.end()) return *found->second;

  if (plans_.size() >= kMaxPlans) {
    Driver::get().await(stream_);
    plans_.clear();
  }
  auto plan = std::make_unique<Plan>(api_);
  check(api_.set_allocating(plan->handle, 0));
  check(api_.make_plan(plan->handle, fourier.lengths.size(), key.data(), nullptr, 1, 0, from,
                       nullptr, 1, 0, to, fourier.batch, &plan->work_bytes,
                       data_type(fourier.dtype)));
  check(api_.set_stream(plan->handle, stream_));
  return *(plans_[key] = std::move(plan));
}

void Transformer::run(const Fourier& fourier, kernel::Workspace workspace) {
  const Plan& plan = plan_for(fourier);
  if (plan.work_bytes > 0) check(api_.set_work(plan.handle, workspace(plan.work_bytes)));
  const bool is_forward = fourier.form == Form::forward || fourier.form == Form::from_real;
  check(api_.execute(plan.handle, fourier.source(), fourier.to,
                     is_forward ? CUFFT_FORWARD : CUFFT_INVERSE));
}

}  // namespace plait::cuda
