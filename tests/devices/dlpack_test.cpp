#include <plait/detail/dlpack_abi.h>

#include "support/device_test.h"

namespace plait::test {
namespace {

PLAIT_DEVICE_SUITE(DLPack, DeviceTest);

dlpack::Managed& fields(DLManagedTensorVersioned* managed) {
  return *reinterpret_cast<dlpack::Managed*>(managed);
}

TEST_P(DLPack, EveryNumberMakesTheRoundTripInPlace) {
  for (const DType dtype : all_dtypes) {
    if (dtype == bool_) continue;  // Each byte is compared with zero as it is read.
    Tensor x = counting({2, 3}, dtype);
    const Stats cost = cost_of([&] {
      const Tensor y = from_dlpack(to_dlpack(x)).dismiss();
      EXPECT_EQ(native_pointer(y), native_pointer(x));
      EXPECT_EQ(y.dtype(), dtype);
      EXPECT_EQ(y.device(), x.device());
    });
    EXPECT_EQ(cost.bytes_written, 0);
  }
}

TEST_P(DLPack, ExportedMemoryIsNeverWrittenAndOutlivesItsTensor) {
  Tensor x = counting({3});
  const Tensor twin = x;
  DLManagedTensorVersioned* managed = to_dlpack(x);
  EXPECT_EQ(fields(managed).flags, dlpack::kReadOnly);
  const Loan loan = from_dlpack(managed);
  EXPECT_NE(native_pointer(loan.tensor()), native_pointer(twin));
  x.at(0) = 7;
  x = counting({3}) + 10;
  eval(x);
  EXPECT_HOLDS(loan.tensor(), {0, 1, 2});
}

TEST_P(DLPack, ARefusedTensorStaysItsCallers) {
  Tensor x = counting({3});
  DLManagedTensorVersioned* managed = to_dlpack(x);
  fields(managed).view.element.lanes = 4;
  EXPECT_FAILS(DTypeError, "4 lanes", from_dlpack(managed));
  fields(managed).view.shape = nullptr;
  EXPECT_FAILS(ValueError, "the shape is null", from_dlpack(managed));
  fields(managed).major = 2;
  EXPECT_FAILS(ValueError, "version 2", from_dlpack(managed));
  x = {};
  EXPECT_EQ(cost_of([&] { fields(managed).deleter(&fields(managed)); }).bytes_in_use, -24);
}

}  // namespace
}  // namespace plait::test
