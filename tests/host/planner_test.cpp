// The planner's passes, on requests that are written out by hand. No device is involved.
#include <gmock/gmock.h>

#include <variant>

#include "planner/donation.h"
#include "planner/grouping.h"
#include "planner/plan_cache.h"
#include "planner/scheduler.h"

namespace plait::planner {
namespace {

using kernel::Op;
using testing::ElementsAre;

/// Values are numbered as they are added, the roots first, and name their inputs by number.
class Planning : public testing::Test {
 protected:
  Planning() {
    request_.limits.max_operands = 32;
    request_.roots = 1;
  }

  Value& add(Kind kind, Op op, const Layout& layout, const std::vector<ValueId>& inputs) {
    Value value{.kind = kind, .op = op, .arity = static_cast<std::uint8_t>(inputs.size())};
    value.is_held = value.is_held_by_user = std::ssize(request_.values) < request_.roots;
    std::ranges::copy(inputs, value.inputs.begin());
    request_.add(value, layout, layout.offset);
    return request_.values.back();
  }
  Value& map(Op op, const std::vector<ValueId>& inputs) {
    return add(Kind::map, op, matrix_, inputs);
  }
  /// In a buffer of 64 floats that nothing else looks into.
  Value& stored(const Layout& layout) {
    Value& value = add(Kind::stored, Op::load, layout, {});
    value.storage = static_cast<std::int32_t>(request_.storage_bytes.size());
    request_.storage_bytes.push_back(256);
    return value;
  }

  Plan scheduled() const {
    Dataflow flow;
    flow.reset(request_);
    return Scheduler(flow).schedule();
  }
  ValueId donor_of_last_buffer() const {
    Dataflow flow;
    flow.reset(request_);
    Plan plan = Scheduler(flow).schedule();
    donate_buffers(flow, plan);
    return plan.buffers.back().donor;
  }

  static std::vector<ValueId> results_of(const Step& step) {
    std::vector<ValueId> values;
    values.reserve(step.placements.size());
    for (const Placement& placement : step.placements) values.push_back(placement.value);
    return values;
  }

  Request request_;
  const Layout matrix_ = row_major({8, 8});
};

TEST_F(Planning, GroupingJoinsRootsThatShareALoad) {
  request_.roots = 3;
  map(Op::exp, {3});
  map(Op::exp, {4});
  map(Op::log, {3});
  stored(matrix_);
  stored(matrix_);
  Dataflow flow;
  flow.reset(request_);
  const std::vector roots{flow.nodes().data(), &flow.nodes()[1], &flow.nodes()[2]};
  EXPECT_THAT(group_with_first(flow, roots, 8), ElementsAre(roots[0], roots[2]));
  EXPECT_THAT(group_with_first(flow, roots, 1), ElementsAre(roots[0]));
}

TEST_F(Planning, SchedulingStoresAnInnerValueOnlyIfSomethingElseNeedsIt) {
  map(Op::log, {1});
  map(Op::exp, {2});
  stored(matrix_);
  EXPECT_THAT(results_of(scheduled().steps.at(0)), ElementsAre(0));
  request_.values[1].has_outside_readers = true;
  const Plan plan = scheduled();
  ASSERT_EQ(plan.steps.size(), 1);
  EXPECT_THAT(results_of(plan.steps[0]), ElementsAre(0, 1));
}

TEST_F(Planning, SchedulingPutsACallBetweenItsInputsAndItsReaders) {
  map(Op::log, {1});
  add(Kind::call, Op::load, matrix_, {2});
  request_.calls.emplace_back(Scan{Op::sum, 1});
  map(Op::exp, {3});
  stored(matrix_);
  const Plan plan = scheduled();
  ASSERT_EQ(plan.steps.size(), 3);
  EXPECT_THAT(results_of(plan.steps[0]), ElementsAre(2));
  EXPECT_EQ(std::get<kernel::Scan>(plan.steps[1].launches.at(0).kernel).length, 8);
  EXPECT_THAT(results_of(plan.steps[2]), ElementsAre(0));
}

TEST_F(Planning, SchedulingSplitsALoopWhereTheConcatThatItReadsDoes) {
  map(Op::exp, {1});
  add(Kind::concat, Op::load, matrix_, {2, 3}).axis = 1;
  stored(row_major({8, 3}));
  stored(row_major({8, 5}));
  const Plan plan = scheduled();
  ASSERT_EQ(plan.steps.size(), 1);
  std::vector<Shape> loops;
  for (const Launch& launch : plan.steps[0].launches)
    loops.push_back(std::get<kernel::Program>(launch.kernel).extents);
  EXPECT_THAT(loops, ElementsAre(Shape{8, 5}, Shape{8, 3}));
}

TEST_F(Planning, SchedulingRefusesToOverwriteWhatAKernelHasYetToRead) {
  request_.destination = matrix_;
  map(Op::exp, {1});
  stored(matrix_).overlaps_destination = true;
  EXPECT_FALSE(scheduled().overlaps_destination);
  request_.layouts.back() = 1;
  EXPECT_TRUE(scheduled().overlaps_destination);
}

TEST_F(Planning, DonationTakesOnlyABufferThatDies) {
  map(Op::exp, {1});
  stored(matrix_);
  EXPECT_EQ(donor_of_last_buffer(), 1);
  request_.values[1].has_outside_readers = true;
  EXPECT_EQ(donor_of_last_buffer(), kNone);
}

TEST_F(Planning, DonationTakesNoBufferThatIsReadInAnotherOrder) {
  map(Op::exp, {1});
  stored(permuted(matrix_, {1, 0}));
  EXPECT_EQ(donor_of_last_buffer(), kNone);
}

TEST_F(Planning, SchedulingGuardsTheLoadsOfAConcatIfTheDeviceCan) {
  request_.limits.guards_loads = true;
  map(Op::exp, {1});
  add(Kind::concat, Op::load, matrix_, {2, 3}).axis = 1;
  stored(row_major({8, 3}));
  stored(row_major({8, 5}));
  const Plan plan = scheduled();
  ASSERT_EQ(plan.steps.at(0).launches.size(), 1);
  const Launch& launch = plan.steps[0].launches[0];
  const auto& program = std::get<kernel::Program>(launch.kernel);
  EXPECT_EQ(std::ranges::count(program.code, Op::guarded_load, &kernel::Instruction::op), 2);
  EXPECT_EQ(launch.slots[2].offset, 0);
  EXPECT_EQ(program.operands[2].guard_shift, 3);
}

TEST_F(Planning, AProductComputesAnOperandThatNothingElseNeeds) {
  add(Kind::call, Op::load, matrix_, {1, 2});
  request_.calls.emplace_back(Contract{{0, -1, 1}, {-1, 1, 0}});
  map(Op::exp, {2});
  stored(permuted(matrix_, {1, 0}));
  const Plan plan = scheduled();
  ASSERT_EQ(plan.steps.size(), 1);
  const auto& product = std::get<kernel::Contraction>(plan.steps[0].launches.at(0).kernel);
  EXPECT_EQ(product.fused[0].formula.code.back().op, Op::exp);
  EXPECT_EQ(product.m.a, Strides({1}));
  request_.values[1].is_held = true;
  EXPECT_EQ(scheduled().steps.size(), 2);
}

TEST_F(Planning, AnEpilogueStoresTheProductOnlyIfSomethingElseNeedsIt) {
  request_.roots = 2;
  add(Kind::call, Op::load, matrix_, {2, 2}).is_held = false;
  request_.calls.emplace_back(Contract{{0, -1, 1}, {-1, 1, 0}});
  map(Op::add, {0, 2});
  stored(matrix_);
  EXPECT_THAT(results_of(scheduled().steps.at(0)), ElementsAre(1));
  request_.values[0].is_held = true;
  EXPECT_THAT(results_of(scheduled().steps.at(0)), ElementsAre(1, 0));
}

TEST_F(Planning, AValueThatNoUserHoldsStaysChannelsLast) {
  const Layout image = row_major({1, 4, 4, 4});
  add(Kind::map, Op::exp, image, {1}).is_held_by_user = false;
  stored(permuted(image, {0, 3, 1, 2}));
  EXPECT_EQ(scheduled().steps.at(0).placements.at(0).layout.strides, Strides({64, 1, 16, 4}));
  request_.values[0].is_held_by_user = true;
  EXPECT_EQ(scheduled().steps.at(0).placements.at(0).layout, image);
}

TEST_F(Planning, RefittingFollowsAValueThatComesToLieInAnotherOrder) {
  const Layout image = row_major({4, 4, 4});
  const auto describe = [&](const Layout& input) {
    request_.clear();
    request_.roots = 2;
    add(Kind::map, Op::exp, image, {2}).is_held_by_user = false;
    add(Kind::map, Op::log, image, {3});
    stored(input);
    add(Kind::view, Op::load, permuted(image, {1, 0, 2}), {0});
    return request_;
  };
  const Request first = describe(image);
  const Request second = describe(permuted(image, {0, 2, 1}));
  const auto loaded_strides = [](const Plan& plan) {
    return std::get<kernel::Program>(plan.steps.back().launches.at(0).kernel).operands[0].strides;
  };
  Planner planner;
  const std::optional<Plan> fitted = planner.refit(second, first, planner.plan(first));
  EXPECT_EQ(loaded_strides(fitted.value_or(Plan())), loaded_strides(planner.plan(second)));
}

TEST_F(Planning, AnArenaReusesDeadTemporariesAndLeavesTheInputWhole) {
  for (ValueId id = 1; id <= 5; ++id) {
    add(Kind::call, Op::load, matrix_, {id});
    request_.calls.emplace_back(Scan{Op::sum, 0});
  }
  map(Op::exp, {6});
  stored(matrix_);
  EXPECT_FALSE(Planner().plan(request_).arena.has_value());
  request_.limits.replays = true;
  const Plan plan = Planner().plan(request_);
  const Arena arena = plan.arena.value_or(Arena());
  EXPECT_EQ(plan.buffers[0].donor, 6);
  EXPECT_EQ(arena.bytes, 2 * 256);
  EXPECT_EQ(arena.homes.at(0).owner, 0);
  EXPECT_EQ(std::ranges::count(arena.homes, true, &Arena::Home::is_apart), 1);
  EXPECT_THAT(arena.arguments, ElementsAre(6));
}

TEST_F(Planning, TheCacheRefitsAPlanToNearExtents) {
  map(Op::exp, {1});
  stored(matrix_);
  PlanCache cache;
  EXPECT_TRUE(cache.find(request_).is_new);
  EXPECT_FALSE(cache.find(request_).is_new);
  request_.storage_bytes[0] = 512;
  EXPECT_EQ(cache.find(request_).plan.buffers[0].donor, kNone);

  request_.layouts[0] = request_.layouts[2] = 9;
  const auto [plan, is_new] = cache.find(request_);
  EXPECT_FALSE(is_new);
  EXPECT_EQ(std::get<kernel::Program>(plan.steps.at(0).launches.at(0).kernel).extents, Shape{72});
  request_.layouts[0] = request_.layouts[2] = 900;
  EXPECT_TRUE(cache.find(request_).is_new);
}

}  // namespace
}  // namespace plait::planner
