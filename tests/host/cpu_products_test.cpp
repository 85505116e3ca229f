// Each of the CPU's ways to multiply.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <list>
#include <random>
#include <string>
#include <vector>

#include "backend/cpu/products/block_pattern.h"
#include "backend/cpu/products/depthwise.h"
#include "backend/cpu/products/few_rows.h"
#include "backend/cpu/products/gemm.h"
#include "backend/cpu/products/kept_panels.h"
#include "backend/cpu/products/microkernel_choice.h"
#include "backend/cpu/products/multiplier.h"
#include "backend/cpu/thread_pool.h"
#include "support/product_problem.h"

namespace plait::cpu::products_test {
namespace {

class CpuProducts : public testing::Test {
 protected:
  /// With each microkernel that the processor has for it.
  void expect_gemm(Problem& problem) {
    for (const Microkernel& kernel : microkernels_for(problem.bound())) {
      SCOPED_TRACE(kernel.name);
      problem.expect([&](const Contraction& p) { EXPECT_TRUE(try_gemm(p, kernel, cache_)); });
    }
  }
  void expect_few_rows(Problem& problem) {
    problem.expect([&](const Contraction& p) { EXPECT_TRUE(try_few_rows(p, cache_)); });
  }
  bool has_blocks(Problem& problem) {
    Contraction product = problem.bound();
    order_for_blocks(product, 1);
    return BlockPattern::find(product, 1, {product.batch, product.n, product.k}, cache_)
        .has_value();
  }
  void expect_depthwise(Problem& problem) {
    problem.expect([&](const Contraction& p) { EXPECT_TRUE(try_depthwise(p, cache_)); });
  }
  void expect_any(Problem& problem) {
    problem.expect([&](const Contraction& product) { multiply(product); });
  }

  void multiply(const Contraction& product) {
    std::list<std::vector<std::byte>> held;
    multiplier_.run(product, [&](std::int64_t bytes) { return held.emplace_back(bytes).data(); });
  }

  CodeCache cache_;

 private:
  Interpreter interpreter_;
  Multiplier multiplier_{interpreter_};
};

/// Numbers whose sums round, and so show their order.
void fill_with_fractions(Array& array) {
  for (std::int64_t i = 0; i < array.size(); ++i) array.set(i, std::sin(static_cast<double>(i)));
}

TEST_F(CpuProducts, GemmTakesEveryDtypeInEveryOrder) {
  for (const DType dtype : all_dtypes) {
    if (dtype == bool_) continue;
    for (const auto& [a, b, c] : {std::array{"m_k", "k_n", "m_n"}, std::array{"km", "n_k", "nm"},
                                  std::array{"mk", "nk", "mn_"}}) {
      Problem problem(dtype, a, b, c, {{'m', 37}, {'n', 51}, {'k', 77}});
      expect_gemm(problem);
    }
  }
}

TEST_F(CpuProducts, GemmCutsLargeSizesIntoBlocks) {
  for (const DType dtype : {float32, bfloat16, int8}) {
    for (const auto& [m, n, k] :
         {std::array{131, 600, 400}, std::array{19, 23, 9001}, std::array{1201, 9, 70},
          std::array{25, 2900, 6}, std::array{13, 301, 1100}}) {
      Problem problem(dtype, "mk", "nk", "mn", {{'m', m}, {'n', n}, {'k', k}});
      expect_gemm(problem);
    }
  }
}

TEST_F(CpuProducts, RandomOrdersOfOddExtentsAreRight) {
  std::minstd_rand random;
  for (int trial = 0; trial < 120; ++trial) {
    Extents extents;
    for (const char label : std::string("bmpnqkl"))
      extents[label] = 1 + random() % (label == 'b' ? 4 : 9);
    extents["mnk"[trial % 3]] *= 5;
    std::array<std::string, 3> labels{"bmpkl", "bnqkl_", "bmpnq"};
    for (std::string& each : labels) std::ranges::shuffle(each, random);
    SCOPED_TRACE(labels[0] + "," + labels[1] + "->" + labels[2]);
    const DType dtype = std::array{float32, float64, bfloat16, int8, complex64}[trial % 5];
    Problem problem(dtype, labels[0], labels[1], labels[2], extents);
    if (trial % 2 == 0 && is_floating(dtype) && !is_complex(dtype))
      problem.add_epilogue("qm", "bnqmp");
    expect_any(problem);
  }
}

TEST_F(CpuProducts, CastsOfNarrowIntegersKeepTheirSigns) {
  for (const DType dtype : {int32, int64, float32}) {
    for (const auto& [a, b] :
         {std::pair(int8, int8), std::pair(int8, uint8), std::pair(uint8, int8),
          std::pair(uint8, uint8), std::pair(int16, uint8), std::pair(uint16, int8)}) {
      Problem problem(dtype, "mk", "kn", "mn", {{'m', 35}, {'n', 41}, {'k', 203}});
      problem.cast_from(0, problem.array(a, "mk", -128, 127));
      problem.cast_from(1, problem.array(b, "kn", -128, 127));
      expect_gemm(problem);
    }
  }
}

TEST_F(CpuProducts, SumsOfBytesGoPastThirtyTwoBits) {
  Problem problem(int64, "mk", "nk", "mn", {{'m', 2}, {'n', 3}, {'k', 140'000}});
  problem.cast_from(0, problem.array(int8, "mk", -128, -128));
  problem.cast_from(1, problem.array(int8, "nk", -128, -127));
  expect_gemm(problem);
}

TEST_F(CpuProducts, TinyBFloat16NumbersAreNotFlushed) {
  for (const auto& [in_a, in_b] : {std::pair(0x1p-130, 0x1p20), std::pair(0x1p-65, 0x1p-66)}) {
    Problem problem(bfloat16, "mk", "kn", "mn", {{'m', 40}, {'n', 40}, {'k', 40}});
    for (std::int64_t i = 0; i < 1600; ++i) {
      problem.tensors[0]->set(i, i % 41 == 0 ? in_a : 0);
      problem.tensors[1]->set(i, in_b);
    }
    expect_any(problem);
  }
}

TEST_F(CpuProducts, FormulasRunOnOperandsAndResults) {
  for (const auto& [a, b] : {std::pair("mk", "nk"), std::pair("km", "kn")}) {
    for (const int rows : {3, 70}) {
      Problem problem(float32, a, b, "m_n", {{'m', rows}, {'n', 170}, {'k', 420}});
      problem.cast_from(0, problem.array(float16, a));
      Array& weights = problem.array(int16, b);
      Array& scales = problem.array(float32, "n");
      Array column{int64, {}, "k", by_label({{'k', 1}}), -200};
      Program& program = problem.formula(1);
      const Value scaled = program.emit(
          Op::multiply, float32,
          {program.emit(Op::cast, float32, {problem.load(1, weights)}), problem.load(1, scales)});
      const Value index = program.emit(Op::index, int64, {problem.operand(1, column)});
      program.stores = {
          {program.emit(Op::add, float32, {scaled, program.emit(Op::cast, float32, {index})}), 0}};
      problem.values[1] = [&](const ByLabel& point) {
        return weights.at(point) * scales.at(point) + static_cast<double>(column.position(point));
      };
      problem.add_epilogue("n", "nm");
      rows == 3 ? expect_few_rows(problem) : expect_gemm(problem);
    }
  }
}

TEST_F(CpuProducts, AnEpilogueLeavesTheBitsOfTheSums) {
  for (const DType dtype : {float32, bfloat16}) {
    for (const auto& [m, n, k] :
         {std::array{70, 90, 900}, std::array{20, 20, 5000}, std::array{4, 300, 700},
          std::array{1, 2, 3000}, std::array{3, 3, 9}}) {
      std::array<std::vector<std::byte>, 2> sums;
      for (const bool fuses : {false, true}) {
        Problem problem(dtype, "mk", "nk", fuses ? "nm" : "mn", {{'m', m}, {'n', n}, {'k', k}});
        fill_with_fractions(*problem.tensors[0]);
        fill_with_fractions(*problem.tensors[1]);
        if (fuses) problem.add_epilogue("m", "mn");
        multiply(problem.bound());
        const auto* result = static_cast<const std::byte*>(
            fuses ? problem.formula(2).operands.back().memory : problem.product.c.memory);
        sums[fuses ? 1 : 0].assign(result, result + problem.tensors[2]->bytes.size());
      }
      EXPECT_TRUE(sums[0] == sums[1]) << dtype << " " << m << " " << n << " " << k;
    }
  }
}

TEST_F(CpuProducts, TheLayoutOfTheResultLeavesTheOrderOfTheTerms) {
  const Extents extents{{'m', 40}, {'n', 40}, {'k', 20}, {'l', 33}};
  Problem rows(float32, "mkl", "nlk", "mn", extents);
  Problem columns(float32, "mkl", "nlk", "nm", extents);
  for (Problem* problem : {&rows, &columns}) {
    fill_with_fractions(*problem->tensors[0]);
    fill_with_fractions(*problem->tensors[1]);
    multiply(problem->bound());
  }
  for (int i = 0; i < 1600; ++i) {
    const ByLabel point = by_label({{'m', i / 40}, {'n', i % 40}});
    ASSERT_EQ(rows.tensors[2]->at(point), columns.tensors[2]->at(point));
  }
}

TEST_F(CpuProducts, FewRowsTakeWeightsInEitherOrder) {
  for (const DType dtype : {float32, float64, bfloat16, float16, int8, uint8, int16, int32}) {
    for (const int rows : {1, 2, 7, 16}) {
      for (const char* weights : {"n_k", "k_n", "nk_"}) {
        Problem problem(dtype, "mk", weights, "mn", {{'m', rows}, {'n', 77}, {'k', 531}});
        expect_few_rows(problem);
      }
    }
  }
  for (const auto& [a, b] : {std::pair("bmk", "bkn"), std::pair("bkm", "bnk")}) {
    Problem problem(float32, b, a, "bnm", {{'b', 2}, {'m', 3}, {'n', 70}, {'k', 8211}});
    problem.add_epilogue("bn", "bmn");
    expect_few_rows(problem);
  }
  Problem wide(float32, "mk", "kn", "mn", {{'m', 16}, {'n', 1029}, {'k', 21}});
  expect_few_rows(wide);
}

TEST_F(CpuProducts, QuantisedBytesAreScaledInRegisters) {
  for (const DType stored : {int8, uint8}) {
    for (const auto& [rows, run] :
         {std::pair(1, 32), std::pair(7, 48), std::pair(7, 96), std::pair(40, 1056)}) {
      const int runs = run > 1000 ? 1 : 23;
      Problem problem(float32, "mkl", "nkl", "mn",
                      {{'m', rows}, {'n', 53}, {'k', runs}, {'l', run}});
      Array& bytes = problem.array(stored, "nkl", -128, 127);
      Array& scales = problem.array(float16, "nk");
      Array& zeros = problem.array(float32, "n");
      Program& program = problem.formula(1);
      Value value = program.emit(Op::cast, float32, {problem.load(1, bytes)});
      if (stored == uint8)
        value = program.emit(Op::subtract, float32, {value, problem.load(1, zeros)});
      program.stores = {{program.emit(Op::multiply, float32, {problem.load(1, scales), value}), 0}};
      problem.values[1] = [&](const ByLabel& point) {
        return (bytes.at(point) - (stored == uint8 ? zeros.at(point) : 0)) * scales.at(point);
      };
      EXPECT_EQ(has_blocks(problem), run % kBlockTerms == 0);
      expect_any(problem);
    }
  }
}

TEST_F(CpuProducts, NibblesAreUnpackedInRegistersIfTheyAreSo) {
  struct Format {
    const char* x;
    const char* scales;
    std::array<int, 2> shifts;
    int flipped;
    bool fits;
  };
  for (const Format& format :
       {Format{"mkhl", "nk", {0, 4}, 0, true}, Format{"mklh", "nk", {4, 0}, 8, true},
        Format{"mhkl", "nhk", {4, 0}, 0, true}, Format{"mkhl", "nk", {0, 3}, 0, false},
        Format{"mkhl", "nl", {0, 4}, 0, false}}) {
    for (const int rows : {1, 9, 40}) {
      Problem problem(float32, format.x, "nkhl", "mn",
                      {{'m', rows}, {'n', 29}, {'k', 37}, {'h', 2}, {'l', 16}});
      Array& bytes = problem.array(uint8, "nkl", -128, 127);
      Array& shifts = problem.array(uint8, "h");
      for (const int half : {0, 1}) shifts.set(half, format.shifts[half]);
      Array& scales = problem.array(float32, format.scales);
      Program& program = problem.formula(1);
      Value value =
          program.emit(Op::shift_right, uint8, {problem.load(1, bytes), problem.load(1, shifts)});
      value = program.emit(Op::bitwise_and, uint8, {value, problem.scalar<std::uint8_t>(1, 15)});
      value = program.emit(Op::bitwise_xor, uint8,
                           {value, problem.scalar<std::uint8_t>(1, format.flipped)});
      value = program.emit(Op::subtract, float32,
                           {program.emit(Op::cast, float32, {value}), problem.scalar(1, 8.0F)});
      program.stores = {{program.emit(Op::multiply, float32, {value, problem.load(1, scales)}), 0}};
      problem.values[1] = [&](const ByLabel& point) {
        const int field =
            static_cast<int>(bytes.at(point).real()) >> format.shifts[point['h']] & 15;
        return ((field ^ format.flipped) - 8.0) * scales.at(point);
      };
      EXPECT_EQ(has_blocks(problem), format.fits);
      expect_any(problem);
    }
  }
}

struct Windows {
  int taps;
  int stride;
  int dilation;
  int padding;
};

constexpr std::array<Windows, 4> kWindows{{{3, 1, 1, 1}, {5, 2, 1, 2}, {3, 1, 4, 9}, {2, 3, 1, 0}}};

/// Two images of 'h' by 'w', at positions 'p' and 'q', with taps 'r' and 's'.
Extents of_convolution(const Windows& windows, Extents channels) {
  const auto positions = [&](int side) {
    return (side + 2 * windows.padding - (windows.taps - 1) * windows.dilation - 1) /
               windows.stride +
           1;
  };
  channels.insert({{'b', 2},
                   {'h', 13},
                   {'w', 18},
                   {'p', positions(13)},
                   {'q', positions(18)},
                   {'r', windows.taps},
                   {'s', windows.taps}});
  return channels;
}

void slide_both(Problem& problem, int tensor, const Windows& windows) {
  problem.slide(tensor, 'h', 'p', 'r', windows.stride, windows.dilation, windows.padding);
  problem.slide(tensor, 'w', 'q', 's', windows.stride, windows.dilation, windows.padding);
}

TEST_F(CpuProducts, WindowsAreZeroOutsideTheirBounds) {
  for (const Windows& windows : kWindows) {
    for (const DType dtype : {float32, bfloat16, complex64}) {
      for (const auto& [in, out] :
           {std::pair(19, 21), std::pair(1, 1), std::pair(3, 4), std::pair(48, 9)}) {
        const Extents extents = of_convolution(windows, {{'g', 2}, {'i', in}, {'o', out}});
        Problem forward(dtype, "orsgi", "bhwgi", "bpqgo", extents);
        slide_both(forward, 1, windows);
        if (dtype != complex64) forward.add_epilogue("go", "bgopq");
        expect_any(forward);
        Problem of_weights(dtype, "bpqgo", "bhwgi", "orsgi", extents);
        slide_both(of_weights, 1, windows);
        expect_any(of_weights);
      }
    }
  }
}

TEST_F(CpuProducts, DepthwiseProductsHaveAChannelInEachLane) {
  for (const Windows& windows : kWindows) {
    for (const auto& [dtype, channels, out] :
         {std::tuple(float32, 43, 1), std::tuple(float16, 5, 2), std::tuple(bfloat16, 16, 1),
          std::tuple(float64, 7, 1)}) {
      const Extents extents = of_convolution(windows, {{'g', channels}, {'o', out}});
      Problem forward(dtype, "orsg", "bhwg", "bpqgo", extents);
      slide_both(forward, 1, windows);
      forward.add_epilogue("go", "bgopq");
      expect_depthwise(forward);
      Problem of_weights(dtype, "bhwg", "bpqog", "orsg", extents);
      slide_both(of_weights, 0, windows);
      expect_depthwise(of_weights);
    }
  }
  Problem wide(float32, "mkg", "kg", "mg", {{'g', 1030}, {'m', 5}, {'k', 200}});
  expect_depthwise(wide);
}

TEST_F(CpuProducts, PanelsOfAWeightAreKeptAndGiveTheSameBits) {
  for (const DType dtype : {float32, bfloat16}) {
    Problem problem(dtype, "bmk", "bnk", "bmn", {{'b', 2}, {'m', 20}, {'n', 301}, {'k', 700}});
    fill_with_fractions(*problem.tensors[1]);
    std::unique_ptr<kernel::PackedForm> packed;
    problem.product.b.packed = &packed;
    const std::int64_t before = KeptPanels::total_bytes();
    multiply(problem.bound());
    EXPECT_EQ(KeptPanels::total_bytes(), before);
    const std::vector<std::byte> first = problem.tensors[2]->bytes;
    for (int use = 0; use < 3; ++use) {
      std::ranges::fill(problem.tensors[2]->bytes, std::byte{});
      multiply(problem.bound());
      EXPECT_TRUE(problem.tensors[2]->bytes == first);
    }
    // A wider form would take longer to read than the weight does.
    EXPECT_TRUE(KeptPanels::total_bytes() > before || dtype == bfloat16);
    packed.reset();
    EXPECT_EQ(KeptPanels::total_bytes(), before);
  }
}

}  // namespace
}  // namespace plait::cpu::products_test
