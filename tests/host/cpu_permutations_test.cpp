// The CPU's copy for large permutations, on small ones, beside a plain loop.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include "backend/cpu/permutation.h"
#include "base/layout.h"

namespace plait::cpu {
namespace {

/// Checks the copy of `source` to a row-major result, `skipped` elements into a buffer whose other
/// bytes must stay. False if it was declined.
bool check_copy(DType dtype, const Layout& source, std::int64_t skipped) {
  const int size = itemsize(dtype);
  const std::int64_t count = element_count(source.shape);
  std::vector<std::uint8_t> from((span_of(source).high + 1) * size);
  std::ranges::generate(from, std::minstd_rand());
  std::vector<std::uint8_t> found((count + 2 * skipped) * size, 0xa5);
  std::vector<std::uint8_t> wanted = found;

  kernel::Program program{.extents = source.shape, .outer_rank = source.rank()};
  const kernel::Value in = program.add({from.data(), dtype, source.offset, source.strides});
  const kernel::Value out =
      program.add({found.data(), dtype, skipped, row_major(source.shape).strides});
  program.stores.push_back({program.emit(kernel::Op::load, dtype, {in}), out});
  const bool is_taken = try_permutation(program, 0);
  for (std::int64_t i = 0; i < count && is_taken; ++i)
    std::memcpy(&wanted[(skipped + i) * size], &from[position_of(source, i) * size], size);
  EXPECT_TRUE(found == wanted) << dtype << " " << source.shape << " " << source.strides;
  return is_taken;
}

TEST(CpuPermutations, TransposesHaveRaggedEdges) {
  for (const DType dtype : {uint8, float16, float32, float64}) {
    for (const Shape& shape : {Shape{301, 1103}, Shape{1024, 256}, Shape{67, 65}})
      EXPECT_TRUE(check_copy(dtype, permuted(row_major(shape), {1, 0}), 3));
  }
}

TEST(CpuPermutations, RunsThatStayWholeAreMovedAsSuch) {
  for (const std::int64_t run : {16, 17, 83, 1000})
    EXPECT_TRUE(check_copy(float32, permuted(row_major({13, 37, run}), {1, 0, 2}), run % 5));
}

TEST(CpuPermutations, RandomOrdersOfSlicesAreRight) {
  std::minstd_rand random;
  int taken = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const int rank = 3 + trial % 3;
    Shape shape;
    for (int axis = 0; axis < rank; ++axis) shape.push_back(3 + random() % (rank == 3 ? 70 : 13));
    Layout source = row_major(shape);
    if (const int axis = static_cast<int>(random() % 12); axis < rank) {
      // Backwards, from the last but one.
      source.offset = (--source.shape[axis] - 1) * source.strides[axis];
      source.strides[axis] *= -1;
    }
    Shape order = Shape::filled(rank, 0);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    const DType dtype = std::array{uint8, int16, float32, int64}[trial % 4];
    taken += check_copy(dtype, permuted(source, order), trial % 17) ? 1 : 0;
  }
  EXPECT_GT(taken, 50);
}

}  // namespace
}  // namespace plait::cpu
