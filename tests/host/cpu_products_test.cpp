// Each of the CPU's ways to multiply, on Contractions that are written out by hand, beside a
// float64 loop. The operands are small integers, so that every sum is exact in any order.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <complex>
#include <cstring>
#include <functional>
#include <list>
#include <map>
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

namespace plait::cpu {
namespace {

using kernel::Contraction;
using kernel::Op;
using kernel::Program;
using kernel::Value;
using Number = std::complex<double>;
using Extents = std::map<char, std::int64_t>;

/// A number for each label: a point's coordinates, or an array's strides.
using ByLabel = std::array<std::int64_t, 128>;

ByLabel by_label(const Extents& numbers) {
  ByLabel all{};
  for (const auto& [label, number] : numbers) all[label] = number;
  return all;
}

struct Array {
  DType dtype = float32;
  std::vector<std::byte> bytes;
  std::string labels;
  ByLabel strides{};
  std::int64_t offset = 0;

  std::int64_t size() const { return std::ssize(bytes) / itemsize(dtype); }
  std::int64_t position(const ByLabel& point) const {
    std::int64_t sum = offset;
    for (const char label : labels) sum += point[label] * strides[label];
    return sum;
  }
  Number at(const ByLabel& point) const {
    return with_type(dtype, [&]<class T>() {
      const Scalar value = reinterpret_cast<const T*>(bytes.data())[position(point)];
      return Number(value.real(), value.imag());
    });
  }
  /// Integers wrap around.
  void set(std::int64_t position, Number value) {
    with_type(dtype, [&]<class T>() {
      reinterpret_cast<T*>(bytes.data())[position] = convert<T>(
          is_integer(dtype) ? Scalar(static_cast<std::int64_t>(value.real())) : Scalar(value));
    });
  }
};

double rounded(double value, DType dtype) {
  Array one{dtype, std::vector<std::byte>(itemsize(dtype))};
  one.set(0, value);
  return one.at({}).real();
}

/// A product in the manner of einsum. Labels are given in the order of memory. A '_' is a gap of
/// one element after each run of those that follow it.
class Problem {
 public:
  Problem(DType dtype, const std::string& a, const std::string& b, const std::string& c,
          Extents extents)
      : extents_(std::move(extents)) {
    product.dtype = dtype;
    const std::array labels{a, b, c};
    for (int i = 0; i < 3; ++i) {
      tensors[i] = &array(dtype, labels[i]);
      values[i] = [this, i](const ByLabel& point) { return tensors[i]->at(point); };
    }
  }
  Problem(const Problem&) = delete;
  Problem& operator=(const Problem&) = delete;
  ~Problem() = default;

  /// Of random integers from `low` to `high`.
  Array& array(DType dtype, const std::string& labels, int low = -3, int high = 3) {
    Array& made = arrays_.emplace_back(Array{dtype});
    std::int64_t size = 1;
    for (const char label : std::string(labels.rbegin(), labels.rend())) {
      if (label != '_') made.labels += label;
      made.strides[label] = size;
      size = label == '_' ? size + 1 : size * extents_.at(label);
    }
    made.bytes.resize(size * itemsize(dtype));
    if (is_unsigned_integer(dtype)) high -= std::exchange(low, 0);
    const auto draw = [&] { return low + static_cast<int>(random_() % (high - low + 1)); };
    for (std::int64_t i = 0; i < size; ++i)
      made.set(i, Number(draw(), is_complex(dtype) ? draw() : 0));
    return made;
  }

  /// Makes an axis of an operand, `space`, the sum of a position's and a tap's.
  void slide(int tensor, char space, char position, char tap, int stride, int dilation,
             int padding) {
    Array& x = *tensors[tensor];
    x.labels = x.labels.replace(x.labels.find(space), 1, {position, tap});
    x.strides[position] = x.strides[space] * stride;
    x.strides[tap] = x.strides[space] * dilation;
    x.offset -= padding * x.strides[space];
    if (padding == 0) return;
    const std::int64_t extent = extents_.at(space);
    product.fused[tensor].bounds.push_back({-padding, extent});
    others_[tensor].push_back(by_label({{position, stride}, {tap, dilation}}));
    values[tensor] = [=, inside = values[tensor]](const ByLabel& point) {
      const std::int64_t at = point[position] * stride + point[tap] * dilation - padding;
      return at < 0 || at >= extent ? 0 : inside(point);
    };
  }

  Program& formula(int tensor) {
    Program& program = product.fused[tensor].formula;
    if (program.operands.empty()) program.add({.dtype = product.dtype});
    return program;
  }
  Value operand(int tensor, Array& of) {
    others_[tensor].push_back(of.strides);
    return formula(tensor).add({of.bytes.empty() ? nullptr : of.bytes.data(), of.dtype, of.offset});
  }
  Value load(int tensor, Array& of) {
    return formula(tensor).emit(Op::load, of.dtype, {operand(tensor, of)});
  }
  template <class T>
  Value scalar(int tensor, T value) {
    Program& program = formula(tensor);
    program.scalars.push_back(kernel::scalar_bits(value));
    return program.emit(Op::scalar, dtype_of<T>, {static_cast<Value>(program.scalars.size() - 1)});
  }
  /// Gives an operand the prologue that only casts another array.
  void cast_from(int tensor, Array& of) {
    const Value value = formula(tensor).emit(Op::cast, product.dtype, {load(tensor, of)});
    formula(tensor).stores.push_back({value, 0});
    values[tensor] = [&of](const ByLabel& point) { return of.at(point); };
  }
  /// The epilogue max(c + bias, 0), which also stores c to a second result.
  void add_epilogue(const std::string& bias_labels, const std::string& second_labels) {
    Program& program = formula(2);
    const DType held = compute_type(product.dtype);
    bias_ = &array(product.dtype, bias_labels);
    second_ = &array(product.dtype, second_labels);
    const Value own = program.emit(Op::load, product.dtype, {0});
    const Value sum = program.emit(Op::add, held, {own, load(2, *bias_)});
    const Value zero = scalar(2, std::uint64_t{0});
    program.code[zero].dtype = held;
    program.stores = {{program.emit(Op::maximum, held, {sum, zero}), operand(2, *tensors[2])},
                      {own, operand(2, *second_)}};
  }

  const Contraction& bound() {
    const std::array origins{&product.a, &product.b, &product.c};
    for (int i = 0; i < 3; ++i) {
      kernel::Fused& fused = product.fused[i];
      origins[i]->memory = fused.has_formula() ? nullptr : tensors[i]->bytes.data();
      (fused.bounds.empty() ? origins[i]->offset : fused.shift) = tensors[i]->offset;
    }
    const std::array groups{&product.batch, &product.m, &product.n, &product.k};
    for (int i = 0; i < 4; ++i) {
      *groups[i] = {};
      for (const char label : labels_of(i)) groups[i]->append(axis(label), 0);
    }
    return product;
  }

  /// On one thread and on several. What lies in the gaps of a result must stay.
  void expect(const std::function<void(const Contraction&)>& multiply) {
    const std::vector<Array> wanted = expected();
    const int before = thread_count();
    for (const int threads : {1, 3, 4}) {
      set_thread_count(threads);
      const std::vector<std::byte> old = tensors[2]->bytes;
      multiply(bound());
      EXPECT_TRUE(is_same(*tensors[2], wanted[0])) << threads << " threads, " << product.dtype;
      EXPECT_TRUE(second_ == nullptr || is_same(*second_, wanted[1])) << threads << " threads";
      std::ranges::copy(old, tensors[2]->bytes.begin());
    }
    set_thread_count(before);
  }

  Contraction product;
  std::array<Array*, 3> tensors{};
  std::array<std::function<Number(const ByLabel&)>, 3> values;

 private:
  static bool is_same(const Array& found, const Array& wanted) {
    return with_type(found.dtype, [&]<class T>() {
      const auto* x = reinterpret_cast<const T*>(found.bytes.data());
      return std::equal(
          x, x + found.size(), reinterpret_cast<const T*>(wanted.bytes.data()),
          [](Scalar a, Scalar b) { return a.real() == b.real() && a.imag() == b.imag(); });
    });
  }

  /// Of the batch, m, n or k.
  std::string labels_of(int group) const {
    constexpr std::array kMembers{0b111, 0b101, 0b110, 0b011};
    std::string found;
    for (const auto& [label, extent] : extents_) {
      int members = 0;
      for (int i = 0; i < 3; ++i)
        members |= tensors[i]->labels.find(label) == std::string::npos ? 0 : 1 << i;
      if (members == kMembers[group]) found += label;
    }
    return found;
  }

  kernel::AxisGroup axis(char label) const {
    kernel::AxisGroup one{{extents_.at(label)},
                          {tensors[0]->strides[label]},
                          {tensors[1]->strides[label]},
                          {tensors[2]->strides[label]}};
    for (int i = 0; i < 3; ++i) {
      for (const ByLabel& strides : others_[i]) one.others[i].push_back({strides[label]});
    }
    return one;
  }

  void for_each_point(const std::string& labels,
                      const std::function<void(const ByLabel&)>& visit) const {
    const ByLabel extents = by_label(extents_);
    for (ByLabel point{};;) {
      visit(point);
      auto label = labels.rbegin();
      for (; label != labels.rend() && ++point[*label] == extents[*label]; ++label)
        point[*label] = 0;
      if (label == labels.rend()) return;
    }
  }

  std::vector<Array> expected() {
    const auto [batch, m, n, k] =
        std::array{labels_of(0), labels_of(1), labels_of(2), labels_of(3)};
    std::vector<Number> a;
    std::vector<Number> b;
    for_each_point(batch + m + k, [&](const ByLabel& point) { a.push_back(values[0](point)); });
    for_each_point(batch + n + k, [&](const ByLabel& point) { b.push_back(values[1](point)); });
    const std::int64_t columns = bound().n.size();
    const std::int64_t depth = product.k.size();
    std::vector<Array> results{*tensors[2], second_ == nullptr ? Array() : *second_};
    std::int64_t index = 0;
    for_each_point(batch + m + n, [&](const ByLabel& point) {
      const std::int64_t row = index / columns;
      const Number* x = &a[row * depth];
      const Number* y = &b[(row / product.m.size() * columns + index++ % columns) * depth];
      Number sum = 0;
      for (std::int64_t i = 0; i < depth; ++i) sum += x[i] * y[i];
      if (second_ != nullptr) {
        results[1].set(second_->position(point), sum);
        sum = std::max(rounded(sum.real(), product.dtype) + bias_->at(point).real(), 0.0);
      }
      results[0].set(tensors[2]->position(point), sum);
    });
    return results;
  }

  Extents extents_;
  std::minstd_rand random_;
  std::list<Array> arrays_;
  std::array<std::vector<ByLabel>, 3> others_;
  Array* bias_ = nullptr;
  Array* second_ = nullptr;
};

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
}  // namespace plait::cpu
