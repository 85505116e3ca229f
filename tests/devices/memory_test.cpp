// Transfers, the memory cache, and memory that is shared with other code.
#include <array>
#include <memory>
#include <thread>

#include "support/device_test.h"

namespace plait::test {
namespace {

PLAIT_DEVICE_SUITE(Memory, DeviceTest);

TEST_P(Memory, TransfersKeepEveryValue) {
  // Several times round the staging buffers, with a ragged end.
  const Tensor large = arange(9'000'001, "cpu") * 3;
  EXPECT_TRUE(same(large.to(GetParam()).to("cpu"), large));
  for (const DType dtype : all_dtypes) {
    const Tensor view = flip(astype(counting({3, 2}).to("cpu"), dtype).T());
    EXPECT_TRUE(view.can_transfer_to(GetParam()));
    EXPECT_EQ(view.to(GetParam()).device(), Device(GetParam()));
    EXPECT_TRUE(same(view.to(GetParam()), view));
  }
}

TEST_P(Memory, MovingToTheSameDeviceDoesNothing) {
  const Tensor x = sample({10});
  EXPECT_EQ(native_pointer(x.to(GetParam())), native_pointer(x));
}

TEST_P(Memory, OnlyReadsCrossToTheHost) {
  const Tensor x = sample({50, 50});
  const Stats cost = cost_of([&] {
    Tensor y = softmax(matmul(x, x));
    y.at(0) = arange(50);
    max(y).item();
  });
  EXPECT_EQ(cost.host_transfers, on_host() ? 0 : 1);
}

TEST_P(Memory, CopyFromChecksTheShape) {
  Tensor x = zeros({2}, int32);
  x.copy_from(asarray({1.5, 2.5}, "cpu"));
  EXPECT_TRUE(same(x, asarray({1, 2}, int32)));
  EXPECT_EQ(x.device(), Device(GetParam()));
  EXPECT_FAILS(ShapeError, "cannot copy shape (1,) into shape (2,)", x.copy_from(zeros({1})));
}

TEST_P(Memory, FreedMemoryIsKeptWithinACap) {
  release_cached_memory(GetParam());
  eval(copy(zeros({1 << 20})));
  EXPECT_EQ(cached_memory(GetParam()), 4 << 20);
  eval(copy(ones({1 << 20})));
  EXPECT_EQ(cached_memory(GetParam()), 4 << 20);
  set_cache_limit(GetParam(), 1 << 20);
  eval(copy(zeros({1 << 20})));
  EXPECT_EQ(cached_memory(GetParam()), 0);
  set_cache_limit(GetParam(), device_info(GetParam()).memory / 4);
}

TEST_P(Memory, RunningOutLeavesOtherTensorsUsable) {
  const Tensor x = counting({3});
  const auto too_much = [&] { synchronize(x + ones({1L << 42, 1}, int64)); };
  EXPECT_FAILS(OutOfMemoryError, "no room for 105553116266496 bytes", too_much());
  EXPECT_HOLDS(x + 1, {1, 2, 3});
}

TEST_P(Memory, BorrowedMemoryIsReadInPlace) {
  const Tensor owner = counting({6}, float32);
  const auto* data = static_cast<const float*>(native_pointer(owner));
  const Stats cost = cost_of([&] {
    const Loan loan = borrow({data + 5, float32, {2, 3}, {-1, -2}, GetParam()});
    EXPECT_EQ(sum(loan.tensor(), 1).to_vector<float>(), (std::vector<float>{9, 6}));
  });
  EXPECT_EQ(cost.bytes_written, 8);
}

TEST_P(Memory, EndingALoanFreesItsOwner) {
  Tensor owner = counting({4}, float32);
  int releases = 0;
  Loan loan = borrow(
      {.data = mutable_native_pointer(owner), .shape = {4}, .device = GetParam(), .release = [&] {
         ++releases;
       }});
  const Tensor whole = loan.tensor();
  const Tensor pending = whole[Slice(1, {})] * 2;
  Tensor written = whole;
  written.at(0) = 9;
  EXPECT_EQ(releases, 0);
  loan.end();
  EXPECT_EQ(releases, 1);
  EXPECT_HOLDS(owner, {0, 1, 2, 3});

  owner.at(Slice(0, 3)) = -1;
  EXPECT_HOLDS(whole, {0, 1, 2, 3});
  EXPECT_HOLDS(pending, {2, 4, 6});
  EXPECT_HOLDS(written, {9, 1, 2, 3});
  EXPECT_FAILS(ValueError, "the loan has ended", loan.tensor());
}

TEST_P(Memory, ADismissedLoanLastsAsLongAsItsTensors) {
  const Tensor owner = counting({2}, float32);
  bool released = false;
  Tensor x = borrow({native_pointer(owner), float32, {2}, {}, GetParam(), [&] { released = true; }})
                 .dismiss();
  EXPECT_FALSE(released);
  x += 1;
  eval(x);
  EXPECT_TRUE(released);
  EXPECT_HOLDS(owner, {0, 1});
}

TEST_P(Memory, AnOwnerIsReleasedWithNoLockHeld) {
  const Tensor owner = counting({2}, float32);
  int uses = 0;
  const auto use_from_another_thread = [&](void* /*nothing*/) {
    std::thread([&] { uses += sum(owner).item<int>(); }).join();
  };
  Loan loan = borrow({native_pointer(owner),
                      float32,
                      {2},
                      {},
                      GetParam(),
                      [&, captured = std::shared_ptr<void>(nullptr, use_from_another_thread)] {
                        use_from_another_thread(nullptr);
                      }});
  loan.end();
  EXPECT_EQ(uses, 2);
}

TEST_P(Memory, AWritablePointerIsToOneTensorAlone) {
  Tensor x = counting({4});
  const Tensor twin = x;
  EXPECT_NE(mutable_native_pointer(x), native_pointer(twin));
}

TEST_P(Memory, BorrowRefusesBadMemory) {
  alignas(8) const std::array<char, 16> bytes{};
  EXPECT_FAILS(ValueError, "null", borrow({nullptr, float32, {1}}));
  EXPECT_FAILS(ValueError, "aligned to 4 bytes", borrow({&bytes[1], float32, {1}}));
  EXPECT_FAILS(ShapeError, "do not match", borrow({bytes.data(), float32, {1}, {1, 1}}));
}

}  // namespace
}  // namespace plait::test
