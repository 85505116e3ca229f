// Programs in machine code, beside the same ones interpreted.
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "backend/cpu/interpreter.h"
#include "base/dtypes.h"
#include "kernel/summary.h"
#include "support/random_kernel.h"

namespace plait::cpu {
namespace {

using jit::MachineCode;
using jit::Policy;
using kernel::Op;
using kernel::Value;
using test::RandomKernel;
using Contents = std::vector<std::vector<std::byte>>;

constexpr std::array kReal{bool_,  int8,   int16,   int32,    int64,   uint8,  uint16,
                           uint32, uint64, float16, bfloat16, float32, float64};

/// Every remainder of the widest body is taken by one or another, as is each of its bits alone.
constexpr std::array<std::int64_t, 12> kLengths{1, 2, 3, 4, 8, 16, 21, 32, 42, 64, 127, 1100};

Contents contents_of(const RandomKernel& kernel) {
  Contents contents;
  for (const auto& buffer : kernel.buffers())
    contents.emplace_back(buffer.memory->bytes().begin(), buffer.memory->bytes().end());
  return contents;
}

class CpuMachineCode : public testing::Test {
 protected:
  void SetUp() override {
    jit::set_policy(Policy::always);
    if (jit::policy() == Policy::never) GTEST_SKIP() << "This processor has no assembler";
  }
  void TearDown() override { jit::set_policy(before_); }

  /// What the buffers hold after a run. They are then put back as they were.
  Contents run(const RandomKernel& kernel, Policy policy) {
    const Contents before = contents_of(kernel);
    jit::set_policy(policy);
    interpreter_.run(kernel.program());
    Contents after = contents_of(kernel);
    for (std::size_t i = 0; i < before.size(); ++i)
      std::ranges::copy(before[i], kernel.buffers()[i].memory->bytes().begin());
    return after;
  }

  testing::AssertionResult has_same_bits(const RandomKernel& kernel) {
    const Contents interpreted = run(kernel, Policy::never);
    const Contents assembled = run(kernel, Policy::always);
    for (std::size_t i = 0; i < interpreted.size(); ++i) {
      if (interpreted[i] == assembled[i]) continue;
      const int size = itemsize(kernel.buffers()[i].dtype);
      const auto at =
          (std::ranges::mismatch(interpreted[i], assembled[i]).in1 - interpreted[i].begin()) / size;
      std::array<std::uint64_t, 2> bits{};
      std::memcpy(bits.data(), &interpreted[i][at * size], size);
      std::memcpy(&bits[1], &assembled[i][at * size], size);
      return testing::AssertionFailure()
             << fmt::format(
                    "element {} of buffer {} is {:#x} interpreted, and {:#x} assembled, in\n", at,
                    i, bits[0], bits[1])
             << kernel::describe(kernel.program());
    }
    return testing::AssertionSuccess();
  }

  /// `--gtest_random_seed` gives others.
  static std::uint32_t seed(std::int64_t trial) {
    return GTEST_FLAG_GET(random_seed) * 100'000 + trial;
  }

  Interpreter interpreter_;

 private:
  Policy before_ = jit::policy();
};

RandomKernel lone_op(const kernel::OpInfo& row, DType dtype, std::int64_t length,
                     std::uint32_t seed) {
  const bool reduces = is_reduction(row.op);
  RandomKernel kernel(seed, reduces ? Shape{3, length + 32} : Shape{length}, 1,
                      reduces ? 0.01 : 0.4);
  std::vector<Value> arguments(row.arity);
  for (int k = 0; k < row.arity; ++k)
    arguments[k] = kernel.load(row.op == Op::where && k == 0 ? bool_ : dtype, true);
  const Value result = kernel.apply(row.op, arguments);
  const DType held = kernel.program().code[result].dtype;
  kernel.store(result, held == compute_type(dtype) ? dtype : held, true);
  return kernel;
}

TEST_F(CpuMachineCode, EveryOpGivesTheSameBitsInEveryDTypeAndLength) {
  for (const kernel::OpInfo& row : kernel::kOps) {
    for (const DType dtype : kReal) {
      if (!test::takes(row.op, compute_type(dtype))) continue;
      for (const std::int64_t length : kLengths)
        ASSERT_TRUE(has_same_bits(lone_op(row, dtype, length, seed(length))));
    }
  }
}

TEST_F(CpuMachineCode, EveryCastGivesTheSameBits) {
  for (const DType from : kReal) {
    for (const DType to : kReal) {
      for (const std::int64_t length : kLengths) {
        RandomKernel kernel(seed(length), {length}, 1, 0.5);
        const Value result = kernel.cast(kernel.load(from, true), to);
        kernel.store(result, to, true);
        // From a value that is computed, too: a bool is then a mask.
        kernel.store(kernel.cast(kernel.cast(kernel.load(float32, true), from), to),
                     compute_type(to), true);
        ASSERT_TRUE(has_same_bits(kernel));
      }
    }
  }
}

TEST_F(CpuMachineCode, EveryTailGivesTheSameBits) {
  for (std::int64_t length = 33; length < 33 + 64; ++length) {
    for (const DType dtype : {float32, float64}) {
      for (const Shape& extents : {Shape{3, length}, Shape{length, 5}}) {
        RandomKernel kernel(seed(length), extents, 1, 0);
        const Value x = kernel.load(dtype, true);
        const Value total = kernel.apply(Op::sum, std::array{kernel.apply(Op::exp, std::array{x})});
        kernel.store(kernel.apply(Op::divide, std::array{x, total}), dtype, true);
        ASSERT_TRUE(has_same_bits(kernel));
      }
    }
  }
}

TEST_F(CpuMachineCode, RandomProgramsGiveTheSameBits) {
  constexpr std::array<std::int64_t, 12> kExtents{2,  3,  7,   16,  19,   32,
                                                  33, 64, 100, 257, 1024, 2500};
  const std::vector<std::vector<DType>> mixtures{{float32},
                                                 {float64},
                                                 {float32, float64},
                                                 {float32, bfloat16},
                                                 {float32, int32, bool_, float16},
                                                 {int64, int32, uint64, uint32},
                                                 {kReal.begin(), kReal.end()}};
  const std::int64_t before = MachineCode::total_bytes();
  for (int trial = 0; trial < 600; ++trial) {
    std::minstd_rand random(seed(trial) + 1);
    random.discard(2);
    Shape extents;
    for (int axes = 1 + trial % 4; axes > 0; --axes) {
      const std::int64_t extent = kExtents[random() % kExtents.size()];
      if (element_count(extents) * extent <= 40'000) extents.push_back(extent);
    }
    const int outer_rank = 1 + static_cast<int>(random() % extents.size());
    RandomKernel kernel(seed(trial), extents, outer_rank, trial % 3 == 0 ? 0.05 : 0);
    kernel.grow(1 + static_cast<int>(random() % (trial % 5 == 0 ? 80 : 12)),
                mixtures[trial % mixtures.size()]);
    ASSERT_TRUE(has_same_bits(kernel)) << "trial " << trial;
  }
  EXPECT_GT(MachineCode::total_bytes(), before);
}

TEST_F(CpuMachineCode, LongRowsAreSummedInTheSameOrder) {
  for (const Shape& extents :
       {Shape{1, 200'003}, Shape{3, 70'001}, Shape{1, 3, 66'000}, Shape{40, 3, 700}}) {
    for (int trial = 0; trial < 6; ++trial) {
      RandomKernel kernel(seed(trial), extents, 1, 0);
      const DType dtype = trial % 2 == 0 ? float32 : float64;
      const Value x = kernel.load(dtype, trial < 2);
      const Value off =
          kernel.apply(Op::subtract, std::array{x, kernel.apply(Op::max, std::array{x})});
      const Value total =
          kernel.apply(Op::sum, std::array{kernel.apply(Op::multiply, std::array{off, x})});
      kernel.store(total, dtype, true);
      kernel.store(kernel.apply(Op::divide, std::array{off, total}), dtype, true);
      ASSERT_TRUE(has_same_bits(kernel));
    }
  }
}

TEST_F(CpuMachineCode, ResultsThatPassTheCacheMayBeginAnywhereInALine) {
  for (const DType dtype : {bfloat16, float32, float64}) {
    RandomKernel kernel(seed(0), {16 * kMiB / itemsize(dtype) / 1000, 1001}, 2, 0);
    const Value x = kernel.apply(
        Op::add, std::array{kernel.load(float32, true, {0}), kernel.load(float32, true, {1})});
    kernel.store(kernel.cast(x, dtype), dtype, true);
    ASSERT_TRUE(has_same_bits(kernel));
  }
}

RandomKernel product_plus_one(std::int64_t length) {
  RandomKernel kernel(1, {length}, 1, 0);
  const Value product = kernel.apply(
      Op::multiply, std::array{kernel.load(float32, true), kernel.load(float32, true)});
  kernel.store(kernel.apply(Op::add, std::array{product, kernel.scalar(float32)}), float32, true);
  return kernel;
}

TEST_F(CpuMachineCode, AKernelIsAssembledOnceItIsHotAndNeverInItsFirstCall) {
  const std::int64_t before = MachineCode::total_bytes();
  const RandomKernel small = product_plus_one(100);
  for (int turn = 0; turn < 10; ++turn) run(small, Policy::when_hot);
  const RandomKernel large = product_plus_one(1 << 20);
  const Contents first = run(large, Policy::when_hot);
  EXPECT_EQ(MachineCode::total_bytes(), before);
  EXPECT_TRUE(run(large, Policy::when_hot) == first);
  const std::int64_t hot = MachineCode::total_bytes();
  EXPECT_GT(hot, before);
  run(large, Policy::when_hot);
  EXPECT_EQ(MachineCode::total_bytes(), hot);
}

TEST_F(CpuMachineCode, NoPageIsWritableAndExecutable) {
  run(product_plus_one(100), Policy::always);
  std::ifstream maps("/proc/self/maps");
  int assembled = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" 00000000 00:00 0 ") == std::string::npos || line.find('[') != std::string::npos)
      continue;
    assembled += line.find(" r-xp ") != std::string::npos ? 1 : 0;
    EXPECT_EQ(line.find(" rwx"), std::string::npos) << line;
  }
  EXPECT_GT(assembled, 0);
}

TEST_F(CpuMachineCode, TheOldestCodeGivesWayAndIsAssembledAgain) {
  constexpr std::int64_t kRoom = 64 * kKiB;
  CodeCache cache(kRoom);
  const Addressing addressing{.operands = {{true, true}, {true, true}}};
  const auto assemble = [&](int steps) {
    RandomKernel kernel(1, {64}, 1, 0);
    Value x = kernel.load(float32, true);
    for (int i = 0; i < steps; ++i) x = kernel.apply(Op::add, std::array{x, x});
    kernel.store(x, float32, true);
    return cache.assembled(cache.find(kernel.program(), true, false), kernel.program(), addressing);
  };
  const std::int64_t before = MachineCode::total_bytes();
  const std::weak_ptr first = assemble(1);
  EXPECT_EQ(assemble(1), first.lock());
  for (int steps = 2; steps < 40; ++steps) assemble(steps);
  EXPECT_LE(MachineCode::total_bytes() - before, kRoom);
  EXPECT_TRUE(first.expired());
  EXPECT_EQ(assemble(1)->loops.size(), 1);
}

/// As a hardened service's manager does.
bool deny_executable_memory() {
  constexpr std::uint32_t kProtection = offsetof(seccomp_data, args) + 2 * sizeof(std::uint64_t);
  std::array<sock_filter, 6> rules{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, kProtection),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{rules.size(), rules.data()};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

TEST_F(CpuMachineCode, WithoutExecutableMemoryTheInterpreterCarriesOn) {
  const RandomKernel kernel = product_plus_one(100);
  const Contents wanted = run(kernel, Policy::never);
  bool is_denied = false;
  Contents found;
  const std::int64_t before = MachineCode::total_bytes();
  // The rule binds this thread alone.
  std::thread([&] {
    is_denied = deny_executable_memory();
    found = run(kernel, Policy::always);
  }).join();
  if (!is_denied) GTEST_SKIP() << "This system has no seccomp";
  EXPECT_TRUE(found == wanted);
  EXPECT_EQ(MachineCode::total_bytes(), before);
  EXPECT_EQ(jit::policy(), Policy::never);
}

}  // namespace
}  // namespace plait::cpu
