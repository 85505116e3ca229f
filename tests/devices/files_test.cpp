#include "support/device_test.h"
#include "support/scratch_folder.h"

namespace plait::test {
namespace {

PLAIT_DEVICE_SUITE(Loading, FusedTest);

TEST_P(Loading, EveryFormatGoesToAndFromTheDevice) {
  const ScratchFolder folder;
  const Tensor x = counting({3, 4}, float32)[Slice(1, 3)].T();
  for (const std::string name :
       {"x.npy", "x.npz", "x.safetensors", "x.csv", "x.json", "x.msgpack"}) {
    save(folder / name, x);
    const Tensor loaded = load(folder / name, int16);
    EXPECT_EQ(loaded.device(), default_device());
    EXPECT_TRUE(same(loaded, asarray({{4, 8}, {5, 9}, {6, 10}, {7, 11}}, int16))) << name;
  }
}

TEST_P(Loading, ALargeTensorCrossesInPiecesWithNoSecondCopy) {
  const ScratchFolder folder;
  constexpr std::int64_t kCount = 25'000'003;
  constexpr std::int64_t kPiece = 32 << 20;
  const Tensor x = counting({kCount}, int32);
  synchronize(x);
  EXPECT_LE(cost_of([&] { save(folder / "x.safetensors", x); }).peak_bytes, kPiece);
  for (const DType dtype : {int32, uint32}) {
    Tensor loaded;
    // The count is of all devices: the result, a piece as it was read, that piece cast, and the
    // bool that says whether it fits.
    const Stats cost = cost_of([&] { loaded = load(folder / "x.safetensors", dtype); });
    EXPECT_LE(cost.peak_bytes, 4 * kCount + 2 * kPiece + 1);
    EXPECT_HOLDS(all(astype(loaded, int32) == x), true);
  }
}

}  // namespace
}  // namespace plait::test
