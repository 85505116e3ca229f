// After each of these errors the group must still work, which the next test shows too.
#include <stdexcept>

#include "distributed/ranks.h"

namespace plait::test {
namespace {

class FaultTest : public SeveralRanksTest {
 protected:
  void TearDown() override { EXPECT_HOLDS(group.all_reduce(full({}, 1, "cpu")), size); }

  /// `has` as the last rank's part of a message.
  std::string last(const std::string& has) const {
    return ", and rank " + std::to_string(size - 1) + " has " + has;
  }

  bool is_last = rank == size - 1;
};

PLAIT_SUITE_ON(Faults, FaultTest, "cpu", "cuda");
PLAIT_SUITE_ON(BadArguments, RankTest, "cpu");

TEST_P(Faults, EveryRankIsToldWhatDiffers) {
  const Tensor x = ones({size, size});
  EXPECT_FAILS(DistributedError,
               "all_reduce: the ranks disagree on the shape: rank 0 has (2, 3)" + last("(3, 2)"),
               group.all_reduce(ones(is_last ? Shape{3, 2} : Shape{2, 3})));
  EXPECT_FAILS(DistributedError, "the dtype: rank 0 has float32" + last("int32"),
               group.all_gather(is_last ? astype(x, int32) : x));
  EXPECT_FAILS(DistributedError, "the operation: rank 0 has all_reduce" + last("broadcast"),
               is_last ? group.broadcast(x) : group.all_reduce(x));
  EXPECT_FAILS(DistributedError, "the operation: rank 0 has all_to_all" + last("barrier"),
               is_last ? group.barrier() : static_cast<void>(group.all_to_all(x)));
  EXPECT_FAILS(DistributedError, "the reduction: rank 0 has sum" + last("max"),
               group.all_reduce(x, is_last ? Reduce::max : Reduce::sum));
  EXPECT_FAILS(DistributedError, "the root: rank 0 has 0" + last("1"),
               group.broadcast(x, is_last ? 1 : 0));
  EXPECT_FAILS(DistributedError, "the axis: rank 0 has 0" + last("1"),
               group.reduce_scatter(x, Reduce::sum, is_last ? -1 : 0));
  EXPECT_EQ(group.all_gather(x, is_last ? -1 : 1).shape(), Shape({size, x.size()}));
  if (on_host()) return;
  EXPECT_FAILS(DistributedError, "the device: rank 0 has cuda" + last("cpu"),
               group.all_reduce(is_last ? x.to("cpu") : x));
}

TEST_P(Faults, AShapeThatOnlyOneRankCannotCutIsADisagreement) {
  EXPECT_FAILS(DistributedError, "disagree on the shape",
               group.reduce_scatter(ones({is_last ? size + 1 : size})));
}

TEST_P(Faults, AFailureOnOneRankIsThrownOnAll) {
  // While it is held, reading a part of it computes all of it.
  const Tensor whole = sin(arange(is_last ? std::int64_t{1} << 50 : 9));
  const Tensor picked = whole[0];
  if (is_last) {
    EXPECT_FAILS(OutOfMemoryError, "no room", group.all_reduce(picked));
    EXPECT_FAILS(ValueError, "no value", group.all_reduce(Tensor()));
    EXPECT_FAILS(ValueError, "negative", group.split(-1));
  } else {
    const std::string failed = ": rank " + std::to_string(size - 1) + " failed: ";
    EXPECT_FAILS(DistributedError, "all_reduce" + failed, group.all_reduce(picked));
    EXPECT_FAILS(DistributedError, "no value", group.all_reduce(picked));
    EXPECT_FAILS(DistributedError, "split" + failed, group.split(0));
  }
}

TEST_P(Faults, AMessageThatMeetsACollectiveIsADisagreement) {
  EXPECT_FAILS(DistributedError, "rank 0 has barrier" + last("recv"),
               is_last ? static_cast<void>(group.recv(0)) : group.barrier());
  EXPECT_FAILS(DistributedError, "rank 0 has barrier" + last("send"),
               is_last ? group.send(ones({2}), 0) : group.barrier());
}

TEST_P(Faults, TwoRanksThatWaitForEachOtherAreTold) {
  if (rank >= 2) return;
  EXPECT_FAILS(DistributedError, "ranks 0 and 1 each wait", group.recv(1 - rank));
}

TEST_P(Faults, ModelsThatDifferAreNamed) {
  nn::Linear layer(3, is_last ? 5 : 4);
  EXPECT_FAILS(DistributedError, "the shape of 'bias': rank 0 has (4,)" + last("(5,)"),
               distributed::broadcast_parameters(group, layer.state()));
  EXPECT_FAILS(DistributedError, "the shape of parameter 0: rank 0 has (4, 3)",
               distributed::average_gradients(group, layer.parameters()));
  nn::Linear other(3, 4);
  other.set_requires_grad(!is_last);
  EXPECT_FAILS(DistributedError, last("it frozen"),
               distributed::average_gradients(group, other.parameters()));
}

TEST_P(Faults, AnEinsumFailsOnAllRanks) {
  const Tensor x = ones({8, 8});
  EXPECT_FAILS(DistributedError, "the equation: rank 0 has 'ij,jk'" + last("'ij,kj'"),
               distributed::einsum(group, is_last ? "ij,kj" : "ij,jk", {x, x}));
  EXPECT_FAILS(ParseError, "einsum", distributed::einsum(group, "ij,j!", {x, x}));
  const auto progress = [&](const Progress&) {
    if (rank == 0) throw std::runtime_error("enough");
  };
  EXPECT_FAILS(std::runtime_error, rank == 0 ? "enough" : "einsum: rank 0 failed: enough",
               distributed::einsum(group, "ij,jk", {x, x}, {{.progress = progress}}));
}

TEST_P(BadArguments, AreTheSameErrorOnEveryRank) {
  const Tensor x = ones({size});
  EXPECT_FAILS(ValueError, "broadcast: there is no rank -1 in a group of", group.broadcast(x, -1));
  EXPECT_FAILS(ValueError, "send: there is no rank", group.send(x, size));
  EXPECT_FAILS(ValueError, "recv: there is no rank", group.recv(size));
  EXPECT_FAILS(DistributedError, "would wait for itself", group.recv(rank));
  EXPECT_FAILS(AxisError, "all_gather", group.all_gather(x, 1));
  EXPECT_FAILS(AxisError, "reduce_scatter", group.reduce_scatter(ones({})));
  EXPECT_FAILS(DTypeError, "all_reduce: complex64 has no max",
               group.all_reduce(astype(x, complex64), Reduce::max));
  if (size == 1) return;
  EXPECT_FAILS(ShapeError, "cannot be cut evenly", group.all_to_all(ones({size + 1})));
}

}  // namespace
}  // namespace plait::test
