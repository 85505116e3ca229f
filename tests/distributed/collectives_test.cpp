#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <complex>
#include <thread>

#include "base/environment.h"
#include "distributed/ranks.h"

namespace plait::test {
namespace {

PLAIT_SUITE_ON(Collectives, RankTest, "cpu", "cuda");
PLAIT_SUITE_ON(Travel, RankTest, "cpu", "cuda", "vulkan");

using Number = std::complex<double>;

/// Small enough that every dtype holds it, and a sum of a few, exactly.
Number element(int rank, std::int64_t i, DType dtype) {
  const auto value = static_cast<double>((rank * rank * 5 + rank + i * (rank + 3)) % 11);
  if (dtype == bool_) return value > 6 ? 1 : 0;
  if (is_unsigned_integer(dtype)) return value;
  return {value - 4, is_complex(dtype) ? rank - value : 0};
}

/// Made on the host, from `of(i)` for each row-major position.
template <class Of>
Tensor tabulated(const Shape& shape, DType dtype, const Of& of) {
  std::vector<Number> values(zeros(shape, "cpu").size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = of(static_cast<std::int64_t>(i));
  const Tensor all = asarray(values, shape, "cpu");
  return astype(is_complex(dtype) ? all : real(all), dtype);
}

Tensor data_of(int rank, const Shape& shape, DType dtype) {
  return tabulated(shape, dtype, [&](std::int64_t i) { return element(rank, i, dtype); })
      .to(default_device());
}

Number combined(int ranks, std::int64_t i, DType dtype, Reduce op) {
  Number result = element(0, i, dtype);
  for (int rank = 1; rank < ranks; ++rank) {
    const Number next = element(rank, i, dtype);
    result = op == Reduce::min   ? std::min(result.real(), next.real())
             : op == Reduce::max ? std::max(result.real(), next.real())
                                 : result + next;
  }
  return op == Reduce::mean ? result / static_cast<double>(ranks) : result;
}

testing::AssertionResult arrived(const Tensor& x, const Tensor& expected) {
  if (x.device() != default_device()) return testing::AssertionFailure() << "on " << x.device();
  return same(x.to("cpu"), expected.to("cpu"));
}

TEST_P(Collectives, ReduceEveryDtypeAsALoopDoes) {
  for (const DType dtype : all_dtypes) {
    for (const Reduce op : {Reduce::sum, Reduce::mean, Reduce::min, Reduce::max}) {
      if (is_complex(dtype) && op >= Reduce::min) continue;
      SCOPED_TRACE(to_string(dtype) + ", reduction " + std::to_string(static_cast<int>(op)));
      const DType result = op == Reduce::mean && dtype < float16 ? float32 : dtype;
      const auto expected = [&](const Shape& shape, std::int64_t first) {
        return tabulated(shape, result,
                         [&](std::int64_t i) { return combined(size, first + i, dtype, op); });
      };
      // Thirteen elements do not divide evenly among the ranks.
      EXPECT_TRUE(arrived(group.all_reduce(data_of(rank, {13}, dtype), op), expected({13}, 0)));
      EXPECT_TRUE(arrived(group.reduce_scatter(data_of(rank, {2L * size, 3}, dtype), op),
                          expected({2, 3}, 6L * rank)));
    }
  }
}

TEST_P(Collectives, MoveEveryDtype) {
  for (const DType dtype : all_dtypes) {
    SCOPED_TRACE(to_string(dtype));
    const Tensor own = data_of(rank, {size, 5}, dtype);
    const std::int64_t count = own.size();
    for (int root = 0; root < size; ++root)
      EXPECT_TRUE(arrived(group.broadcast(own, root), data_of(root, {size, 5}, dtype)));
    EXPECT_TRUE(arrived(group.all_gather(own), tabulated({count * size / 5, 5}, dtype, [&](auto i) {
                          return element(static_cast<int>(i / count), i % count, dtype);
                        })));
    EXPECT_TRUE(arrived(group.all_to_all(own), tabulated({size, 5}, dtype, [&](auto i) {
                          return element(static_cast<int>(i / 5), 5 * rank + i % 5, dtype);
                        })));
    const int previous = (rank + size - 1) % size;
    group.send(own, (rank + 1) % size);
    EXPECT_TRUE(arrived(group.recv(previous), data_of(previous, {size, 5}, dtype)));
  }
}

TEST_P(Travel, TakesViewsAndAnyAxis) {
  const auto view_of = [&](int other) {
    return flip(data_of(other, {3L * size, 5}, float32).T()[Slice(1, 3)], 1);
  };
  const Tensors all = each_rank(view_of);
  const Tensor& own = all[rank];
  const Tensor total = sum(stack(all), 0);
  EXPECT_TRUE(arrived(group.all_reduce(own), total));
  EXPECT_TRUE(arrived(group.broadcast(own, size - 1), all.back()));
  EXPECT_TRUE(arrived(group.all_gather(own, -1), concat(all, 1)));
  EXPECT_TRUE(arrived(group.reduce_scatter(own, Reduce::sum, 1), split(total, size, 1)[rank]));
  EXPECT_TRUE(arrived(group.all_to_all(own, 1, 0), split(concat(all, 0), size, 1)[rank]));
  group.send(own, (rank + size - 1) % size);
  EXPECT_TRUE(arrived(group.recv((rank + 1) % size), all[(rank + 1) % size]));
  EXPECT_TRUE(arrived(own, view_of(rank)));
}

TEST_P(Collectives, TakeOffsetsBroadcastsAndPendingValues) {
  const int total = size * (size - 1) / 2;
  const Tensor rows = counting({3, 2}) * rank;
  EXPECT_HOLDS(group.all_reduce(rows[2]), {4 * total, 5 * total});
  eval(rows);
  EXPECT_HOLDS(group.all_reduce(rows[1]), {2 * total, 3 * total});
  EXPECT_HOLDS(group.all_reduce(broadcast_to(full({}, rank), {2})), {total, total});
}

TEST_P(Collectives, TakeNumbersAndEmptyTensors) {
  EXPECT_HOLDS(group.all_reduce(full({}, rank), Reduce::max), size - 1);
  EXPECT_TRUE(same(group.all_gather(full({}, rank)), arange(size)));
  const Tensor none = zeros({0, 3});
  for (const Reduce op : {Reduce::sum, Reduce::min}) {
    EXPECT_EQ(group.all_reduce(none, op).shape(), none.shape());
    EXPECT_EQ(group.reduce_scatter(none, op).shape(), none.shape());
  }
  EXPECT_EQ(group.broadcast(none).shape(), none.shape());
  EXPECT_EQ(group.all_gather(none, 1).shape(), Shape({0, 3L * size}));
  EXPECT_EQ(group.all_to_all(none, 0, 1).shape(), Shape({0, 3L * size}));
  group.send(none, (rank + 1) % size);
  EXPECT_EQ(group.recv((rank + size - 1) % size).shape(), none.shape());
}

TEST_P(Collectives, ANanOnAnyRankWins) {
  Tensor own = full({size + 1}, 2.0);
  own.at(rank) = kNan;
  Tensor expected = full({size + 1}, kNan);
  expected.at(size) = 2;
  for (const Reduce op : {Reduce::min, Reduce::max})
    EXPECT_TRUE(same(group.all_reduce(own, op), expected));
}

TEST_P(Collectives, IntegersWrapAndHalvesAreRoundedOnce) {
  EXPECT_HOLDS(group.all_reduce(full({}, 100, int8)), static_cast<std::int8_t>(100 * size));
  EXPECT_HOLDS(group.all_reduce(full({}, -3, int32)), -3L * size);
  const std::uint64_t large = (std::uint64_t{1} << 63) + 1;
  EXPECT_EQ(group.all_reduce(full({}, large, uint64)).item<std::uint64_t>(), large * size);
  // 256 + 1 is 256 again in bfloat16.
  EXPECT_EQ(group.all_reduce(full({}, rank == 0 ? 256 : 1, bfloat16)).item<float>(),
            static_cast<float>(BFloat16(255 + size)));
  EXPECT_HOLDS(group.all_reduce(full({}, 60000, float16), Reduce::mean), 60000);
}

TEST_P(Collectives, GiveEveryRankTheSameBits) {
  for (const std::int64_t count : {7, 100'003}) {
    const Tensor total = group.all_reduce(astype(exp(8 * drawn(rank, {count})), float32));
    EXPECT_TRUE(all(total == group.broadcast(total)).item<bool>());
  }
}

TEST_P(Collectives, AResultIsSafeFromLaterWrites) {
  Tensor x = counting({2});
  const Tensor first = group.broadcast(x);
  group.send(x, rank);
  x.at(0) = 9;
  EXPECT_HOLDS(first, {0, 1});
  EXPECT_HOLDS(group.recv(rank), {0, 1});
}

/// Each collective on `count` bytes a rank, in a pattern whose period divides no piece.
void expect_whole(const Group& group, std::int64_t count) {
  const int rank = group.rank();
  const int size = group.size();
  const auto pattern = [&](int of, std::int64_t first, std::int64_t length) {
    return astype((arange(length) + first) % 251 + of, uint8);
  };
  const auto is = [](const Tensor& x, Tensor expected) {
    return x.shape() == expected.shape() && all(x == std::move(expected)).item<bool>();
  };
  const Tensor own = pattern(rank, 0, count);
  EXPECT_TRUE(is(group.broadcast(own, size - 1), pattern(size - 1, 0, count)));
  EXPECT_TRUE(is(group.all_reduce(own, Reduce::min), pattern(0, 0, count)));
  EXPECT_TRUE(is(reshape(group.all_gather(own), {size, count})[-1], pattern(size - 1, 0, count)));
  const std::int64_t each = count / size;
  EXPECT_TRUE(
      is(reshape(group.all_to_all(own), {size, each})[-1], pattern(size - 1, rank * each, each)));
  group.send(own, (rank + 1) % size);
  const int previous = (rank + size - 1) % size;
  EXPECT_TRUE(is(group.recv(previous), pattern(previous, 0, count)));
}

void expect_whole_sum(const Group& group, std::int64_t count) {
  const auto pattern = [&] { return astype(arange(count) % 251, float32); };
  const int factor = group.size() * (group.size() + 1) / 2;
  const Tensor total = group.all_reduce(pattern() * (group.rank() + 1));
  EXPECT_TRUE(all(total == pattern() * factor).item<bool>());
}

TEST_P(Collectives, MoveMoreThanOneCallOfMpiIsGiven) {
  const Group pair = group.split(rank / 2);
  expect_whole(pair, (std::int64_t{34} << 20) + 2);
  expect_whole_sum(pair, (std::int64_t{9} << 20) + 1);
}

TEST_P(Collectives, MoveOverTwoBillionElements) {
  if (!environment("PLAIT_TEST_LARGE") || size > 2)
    GTEST_SKIP() << "it takes PLAIT_TEST_LARGE=1, two ranks at most, and 20 GB for each";
  expect_whole(group, (std::int64_t{1} << 31) + 6);
  release_cached_memory(default_device());
  expect_whole_sum(group, (std::int64_t{1} << 31) + 5);
  release_cached_memory(default_device());
}

TEST_P(Collectives, CudaTensorsStayOnAGpuThatNoOtherRankHas) {
  if (on_host() || !environment("OMPI_COMM_WORLD_SIZE")) GTEST_SKIP() << "it is about NCCL";
  const Tensor gpus = group.all_gather(full({}, default_device().index(), "cpu"));
  const bool is_shared = unique_values(gpus).size() < size && !environment("NCCL_HOSTID");
  const Tensor x = counting({4L * size}, float32);
  const Stats cost = cost_of([&] {
    eval(group.all_reduce(x), group.all_reduce(x, Reduce::max), group.broadcast(x),
         group.all_gather(x), group.reduce_scatter(x), group.all_to_all(x));
    group.send(x, (rank + 1) % size);
    eval(group.recv((rank + size - 1) % size));
  });
  if (::dlopen("libnccl.so.2", RTLD_NOW | RTLD_NOLOAD) == nullptr) GTEST_SKIP() << "no NCCL";
  EXPECT_EQ(cost.host_transfers > 0, is_shared);
}

TEST_P(Collectives, SplitGroupsByColorAndOrdersByKey) {
  const Group half = group.split(rank % 2, -rank);
  std::vector<std::int64_t> members;
  for (int other = size - 1; other >= 0; --other) {
    if (other % 2 == rank % 2) members.push_back(other);
  }
  EXPECT_EQ(half.size(), std::ssize(members));
  EXPECT_EQ(members[half.rank()], rank);
  EXPECT_EQ(half.all_gather(full({}, rank)).to_vector<std::int64_t>(), members);
  EXPECT_HOLDS(half.split(half.rank()).all_reduce(full({}, rank, "cpu")), rank);
}

TEST_P(Collectives, TensorsArriveInTheOrderSent) {
  for (int turn = 0; turn < 3; ++turn) {
    for (int other = 0; other < size; ++other) group.send(full({turn}, rank), other);
  }
  for (int other = size - 1; other >= 0; --other) {
    for (int turn = 0; turn < 3; ++turn) EXPECT_TRUE(same(group.recv(other), full({turn}, other)));
  }
  if (rank > 0) group.send(full({}, rank), 0);
  for (int other = size - 1; rank == 0 && other > 0; --other) {
    const Tensor x = group.recv(other, "cpu");
    EXPECT_EQ(x.device(), Device("cpu"));
    EXPECT_HOLDS(x, other);
  }
}

TEST(Ranks, NoneLeavesABarrierBeforeTheLastHasCome) {
  const Group group = distributed::init();
  const auto now = [] { return std::chrono::steady_clock::now().time_since_epoch().count(); };
  if (group.rank() == group.size() - 1) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  const std::int64_t came = now();
  group.barrier();
  const std::int64_t left = now();
  EXPECT_GE(left, group.all_reduce(full({}, came, "cpu"), Reduce::max).item<std::int64_t>());
}

TEST(Ranks, ThreadsUseGroupsOfTheirOwnAtOnce) {
  const Group group = distributed::init();
  const auto work = [](const Group& own, int value) {
    for (int turn = 0; turn < 20; ++turn)
      EXPECT_HOLDS(own.all_reduce(full({}, value + turn, "cpu")), (value + turn) * own.size());
  };
  const std::jthread first(work, group.split(0), 100);
  const std::jthread second(work, group.split(0), 200);
}

TEST(Ranks, EachHasARandomStreamOfItsOwn) {
  const Group group = distributed::init();
  const auto draw = [] { return random::default_generator().uniform({4}, {float64, "cpu"}); };
  random::seed(7);
  const Tensor first = draw();
  EXPECT_EQ(unique_values(group.all_gather(first)).size(), 4 * group.size());
  EXPECT_TRUE(same(group.broadcast(first), random::Generator(7).uniform({4}, {float64, "cpu"})));
  random::seed(7);
  EXPECT_TRUE(same(draw(), first));
}

}  // namespace
}  // namespace plait::test
