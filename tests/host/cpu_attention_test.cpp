// The CPU's attention kernel, on kernels that are written out by hand, against a float64 loop.
#include <gmock/gmock.h>

#include <cmath>
#include <deque>
#include <functional>
#include <limits>
#include <numeric>
#include <random>

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/thread_pool.h"
#include "base/dtypes.h"
#include "base/interrupt.h"

namespace plait {
namespace {

using kernel::Attention;
using kernel::Op;
using kernel::Value;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// The axes of every kernel here.
enum Axis : std::uint8_t { batch, query, segment, key };
using Point = std::array<std::int64_t, 4>;

struct Sizes {
  Point extents;
  std::int64_t depth;
  std::int64_t width;
  DType dtype = float32;
  bool is_transposed = false;  // Whether a vector's elements lie furthest apart.
  bool shares_keys = false;    // Across the batch.
};

/// Builds a kernel beside a float64 formula that means the same.
class Problem {
 public:
  using Formula = std::function<double(const Point&)>;

  explicit Problem(const Sizes& sizes) : sizes_(sizes), dtype_(compute_type(sizes.dtype)) {
    kernel.formula.extents = Shape(sizes.extents);
    kernel.formula.outer_rank = 2;
    kernel.width = sizes.width;
    kernel.values = key_vectors(sizes.width);
    kernel.result = vectors({batch, query}, sizes.width, sizes.dtype);
  }

  Attention::Vectors vectors(const std::vector<Axis>& axes, std::int64_t length, DType dtype) {
    kernel::Operand operand{.dtype = dtype, .strides = Strides::filled(4, 0)};
    std::int64_t count = sizes_.is_transposed ? 1 : length;
    for (std::size_t i = axes.size(); i-- > 0;)
      operand.strides[axes[i]] = std::exchange(count, count * sizes_.extents[axes[i]]);
    const std::int64_t step = sizes_.is_transposed ? std::exchange(count, count * length) : 1;
    operand.memory = memory_.emplace_back(count * itemsize(dtype)).data();
    numbers_.resize(kernel.formula.operands.size() + 1);
    numbers_.back().resize(count);
    const Attention::Vectors made{kernel.formula.add(operand), step};
    for (std::int64_t i = 0; i < count; ++i) set(made, i, std::normal_distribution()(random_));
    return made;
  }

  std::int64_t place(const Attention::Vectors& vectors, const Point& at, std::int64_t i = 0) const {
    const Strides& strides = kernel.operand(vectors).strides;
    return std::inner_product(at.begin(), at.end(), strides.begin(), i * vectors.step);
  }
  double get(const Attention::Vectors& vectors, const Point& at, std::int64_t i = 0) const {
    return numbers_[vectors.operand][place(vectors, at, i)];
  }
  void set(const Attention::Vectors& vectors, std::int64_t place, double value) {
    const kernel::Operand& operand = kernel.operand(vectors);
    with_type(operand.dtype,
              [&]<class T>() { static_cast<T*>(operand.memory)[place] = convert<T>(value); });
    numbers_[vectors.operand][place] = read(vectors, place);
  }

  Value emit(Op op, Value a, Value b = 0, Value c = 0) {
    const DType last = compute_type(kernel.formula.code[op == Op::where ? b : a].dtype);
    return kernel.formula.emit(op, is_comparison(op) ? bool_ : last, {a, b, c});
  }
  Value number(double value) {
    kernel.formula.scalars.push_back(dtype_ == float64
                                         ? kernel::scalar_bits(value)
                                         : kernel::scalar_bits(static_cast<float>(value)));
    return kernel.formula.emit(Op::scalar, dtype_,
                               {static_cast<Value>(kernel.formula.scalars.size() - 1)});
  }
  Value index(const Strides& strides, std::int64_t offset = 0) {
    return kernel.formula.emit(Op::index, int64,
                               {kernel.formula.add({.offset = offset, .strides = strides})});
  }
  Value load(const Attention::Vectors& from) {
    return kernel.formula.emit(Op::load, kernel.operand(from).dtype, {from.operand});
  }
  Value dot() {
    const std::uint16_t operand =
        kernel.formula.add({.dtype = dtype_, .strides = Strides::filled(4, 0)});
    kernel.dots.push_back({operand, vectors({batch, query}, sizes_.depth, sizes_.dtype),
                           key_vectors(sizes_.depth), sizes_.depth});
    return kernel.formula.emit(Op::load, dtype_, {operand});
  }
  double dot_at(const Point& at, int which = 0) const {
    const Attention::Dot& dot = kernel.dots[which];
    double sum = 0;
    for (std::int64_t i = 0; i < dot.depth; ++i) sum += get(dot.query, at, i) * get(dot.key, at, i);
    return sum;
  }

  void use_softmax(Value value, Formula formula) {
    kernel.normalises = true;
    kernel.statistics = vectors({batch, query}, 2, dtype_);
    use_weight(value, std::move(formula));
  }
  void use_weight(Value value, Formula formula) {
    kernel.score = value;
    score_ = std::move(formula);
  }
  void use_factor(Value value, Formula formula) {
    kernel.factor = value;
    factor_ = std::move(formula);
  }

  /// Gives the bytes of the result.
  std::vector<std::byte> run() {
    static const auto backend = cpu::make_backend();
    backend->run(kernel, [](std::int64_t) -> kernel::Memory { return nullptr; });
    return memory_[1];
  }

  void check() {
    run();
    for (std::int64_t b = 0; b < sizes_.extents[batch]; ++b) {
      for (std::int64_t q = 0; q < sizes_.extents[query]; ++q)
        ASSERT_NO_FATAL_FAILURE(check_query({b, q, 0, 0})) << "entry " << b << ", query " << q;
    }
  }

  Attention kernel;

 private:
  Attention::Vectors key_vectors(std::int64_t length) {
    return sizes_.shares_keys ? vectors({segment, key}, length, sizes_.dtype)
                              : vectors({batch, segment, key}, length, sizes_.dtype);
  }

  double read(const Attention::Vectors& vectors, std::int64_t place) const {
    const kernel::Operand& operand = kernel.operand(vectors);
    return with_type(operand.dtype, [&]<class T>() {
      return Scalar(static_cast<const T*>(operand.memory)[place]).real();
    });
  }

  void expect(const Attention::Vectors& vectors, std::int64_t place, double wanted, double scale) {
    const DType dtype = kernel.operand(vectors).dtype;
    const double error = dtype == float64 ? 1e-13 : is_half(dtype) ? 5e-3 : 2e-5;
    ASSERT_THAT(read(vectors, place),
                testing::NanSensitiveDoubleNear(wanted, std::isfinite(wanted) ? error * scale : 0));
  }

  void normalise(const Point& at, std::vector<double>& weights) {
    double highest = std::ranges::max(weights);
    if (highest == -kInfinity) highest = 0;
    double total = 0;
    for (double& weight : weights) total += weight = std::exp(weight - highest);
    for (double& weight : weights) weight = total == 0 && kernel.zero_wins ? 0 : weight / total;
    if (std::isnan(total)) return;
    expect(kernel.statistics, place(kernel.statistics, at, 0), highest, 1 + std::abs(highest));
    expect(kernel.statistics, place(kernel.statistics, at, 1), total == 0 ? 0 : 1 / total, 1);
  }

  void check_query(const Point& at) {
    const std::int64_t keys = sizes_.extents[key];
    const auto point = [&](std::int64_t i) { return Point{at[0], at[1], i / keys, i % keys}; };
    std::vector<double> weights(sizes_.extents[segment] * keys);
    for (std::int64_t i = 0; i < std::ssize(weights); ++i) weights[i] = score_(point(i));
    if (kernel.normalises) normalise(at, weights);
    std::vector<double> sums(sizes_.width);
    double scale = 1;
    for (std::int64_t i = 0; i < std::ssize(weights); ++i) {
      const double weight = weights[i] * (factor_ ? factor_(point(i)) : 1);
      if (std::isfinite(weight)) scale += std::abs(weight);
      const double* values = &numbers_[kernel.values.operand][place(kernel.values, point(i))];
      for (double& sum : sums) {
        const double value = values[(&sum - sums.data()) * kernel.values.step];
        if (!kernel.zero_wins || (weight != 0 && value != 0)) sum += weight * value;
      }
    }
    for (std::int64_t j = 0; j < sizes_.width && !testing::Test::HasFatalFailure(); ++j)
      expect(kernel.result, place(kernel.result, at, j), sums[j], scale);
  }

  Sizes sizes_;
  DType dtype_;
  std::mt19937 random_;
  std::deque<std::vector<std::byte>> memory_;
  std::vector<std::vector<double>> numbers_;  // For each operand.
  Formula score_;
  Formula factor_;
};

/// A query sees the keys up to its own position plus `shift`.
void make_causal(Problem& p, std::int64_t shift) {
  const Value seen = p.emit(Op::less_equal, p.index({0, 0, 0, 1}), p.index({0, 1, 0, 0}, shift));
  const Value scaled = p.emit(Op::multiply, p.dot(), p.number(0.25));
  p.use_softmax(p.emit(Op::where, seen, scaled, p.number(-kInfinity)),
                [&p, shift](const Point& at) {
                  return at[key] <= at[query] + shift ? p.dot_at(at) / 4 : -kInfinity;
                });
}

class CpuAttention : public testing::TestWithParam<Sizes> {
 protected:
  CpuAttention() { cpu::set_thread_count(3); }
  ~CpuAttention() override { cpu::set_thread_count(threads_); }

  static std::int64_t extent(Axis axis) { return GetParam().extents[axis]; }

  Problem p{GetParam()};

 private:
  int threads_ = cpu::thread_count();
};

TEST_P(CpuAttention, CausalSoftmaxRepeatsItsBits) {
  make_causal(p, extent(key) - extent(query));
  p.kernel.zero_wins = true;
  p.check();
  EXPECT_EQ(p.run(), p.run());
}

TEST_P(CpuAttention, QueriesThatSeeNothingGiveZeroOrNaN) {
  make_causal(p, -2);
  for (const bool zero_wins : {false, true}) {
    p.kernel.zero_wins = zero_wins;
    p.check();
  }
}

TEST_P(CpuAttention, HiddenValuesThatAreNotFiniteCountUnlessZeroWins) {
  make_causal(p, extent(key) / 2);
  const Attention::Vectors values = p.kernel.values;
  p.set(values, p.place(values, {0, 0, 0, extent(key) - 1}), kNaN);
  p.set(values, p.place(values, {0, 0, 0, extent(key) / 2}, p.kernel.width - 1), kInfinity);
  for (const bool zero_wins : {false, true}) {
    p.kernel.zero_wins = zero_wins;
    p.check();
  }
}

TEST_P(CpuAttention, CappedScoresWithABiasAndDropout) {
  const auto bias = p.vectors({query, key}, 1, GetParam().dtype);
  const auto kept = p.vectors({batch, key, query}, 1, int8);
  for (std::int64_t q = 0; q < extent(query); ++q) {
    for (std::int64_t k = 0; k < extent(key); ++k) {
      if (k > q + 40 || q >= 64) p.set(bias, p.place(bias, {0, q, 0, k}), k > 99 ? -kInfinity : 0);
    }
  }
  const Value capped = p.emit(Op::tanh, p.emit(Op::divide, p.dot(), p.number(7)));
  p.use_softmax(p.emit(Op::subtract, p.load(bias), capped),
                [&](const Point& at) { return p.get(bias, at) - std::tanh(p.dot_at(at) / 7); });
  const Value keeps = p.kernel.formula.emit(Op::cast, bool_, {p.load(kept)});
  p.use_factor(p.emit(Op::where, keeps, p.number(2), p.number(0)),
               [&](const Point& at) { return p.get(kept, at) != 0 ? 2 : 0; });
  p.check();
}

TEST_P(CpuAttention, AnAddedMaskHidesBlocks) {
  const auto mask = p.vectors({query, key}, 1, compute_type(GetParam().dtype));
  for (std::int64_t i = 0; i < extent(query) * extent(key); ++i)
    p.set(mask, i, i % extent(key) > 110 ? -kInfinity : i % 1999 == 0 ? 1 : 0);
  p.use_softmax(p.emit(Op::add, p.emit(Op::divide, p.dot(), p.number(8)), p.load(mask)),
                [&](const Point& at) { return p.dot_at(at) / 8 + p.get(mask, at); });
  p.check();
}

TEST_P(CpuAttention, AGradientHasTwoDotsAndNumbersOfEachSide) {
  const DType dtype = compute_type(GetParam().dtype);
  const auto of_key = p.vectors({batch, segment, key}, 1, dtype);
  const auto of_query = p.vectors({query}, 1, dtype);
  const Value near =
      p.emit(Op::less, p.emit(Op::abs, p.index({0, 1, 0, -1})), p.index({0, 0, 0, 0}, 40));
  const Value shifted =
      p.emit(Op::subtract, p.emit(Op::multiply, p.dot(), p.number(0.25)), p.load(of_key));
  const Value weight = p.emit(Op::exp, p.emit(Op::minimum, shifted, p.number(0)));
  const Value slope = p.emit(Op::subtract, p.dot(), p.emit(Op::abs, p.load(of_query)));
  p.kernel.zero_wins = true;
  p.use_weight(p.emit(Op::multiply, p.emit(Op::where, near, weight, p.number(0)), slope),
               [&](const Point& at) {
                 if (std::abs(at[query] - at[key]) >= 40) return 0.0;
                 return std::exp(std::min(p.dot_at(at) / 4 - p.get(of_key, at), 0.0)) *
                        (p.dot_at(at, 1) - std::abs(p.get(of_query, at)));
               });
  p.check();
}

TEST_P(CpuAttention, AGuardKeepsNaNOutOfAProductWithZero) {
  const DType dtype = compute_type(GetParam().dtype);
  const auto shares = p.vectors({batch, query}, 1, dtype);
  const auto slopes = p.vectors({key}, 1, dtype);
  const Value share = p.load(shares);
  const Value slope = p.emit(Op::add, p.dot(), p.load(slopes));
  const Value zero = p.number(0);
  p.kernel.zero_wins = true;
  p.use_weight(
      p.emit(Op::where, p.emit(Op::equal, share, zero), zero, p.emit(Op::multiply, share, slope)),
      [&](const Point& at) {
        return p.get(shares, at) == 0 ? 0 : p.get(shares, at) * (p.dot_at(at) + p.get(slopes, at));
      });
  p.set(shares, 0, 0);
  p.check();
  p.set(slopes, 0, kNaN);
  p.check();
}

TEST_P(CpuAttention, AKernelSumNeedsNoDot) {
  const DType dtype = compute_type(GetParam().dtype);
  const auto x = p.vectors({batch, query}, 1, dtype);
  const auto y = p.vectors({key}, 1, GetParam().dtype);
  const Value apart = p.emit(Op::subtract, p.load(x), p.load(y));
  p.use_weight(
      p.emit(Op::exp, p.emit(Op::negative, p.emit(Op::multiply, apart, apart))),
      [&](const Point& at) { return std::exp(-std::pow(p.get(x, at) - p.get(y, at), 2)); });
  p.check();
}

TEST_P(CpuAttention, AWeightMayVaryWithKeysAlone) {
  const auto weights = p.vectors({segment, key}, 1, float64);
  p.use_weight(p.load(weights), [&](const Point& at) { return p.get(weights, at); });
  p.check();
}

INSTANTIATE_TEST_SUITE_P(Of, CpuAttention,
                         testing::Values(Sizes{{1, 1, 1, 1}, 1, 1}, Sizes{{1, 135, 1, 203}, 9, 7},
                                         Sizes{{13, 17, 2, 5}, 3, 20, float64, true},
                                         Sizes{{1, 70, 1, 33}, 5, 3, bfloat16, true},
                                         Sizes{{1, 40, 1, 130}, 16, 16, float16},
                                         Sizes{{1, 20, 1, 141}, 35, 100, bfloat16},
                                         Sizes{{1, 11, 1, 20}, 256, 1},
                                         Sizes{{3, 1, 1, 700}, 21, 80, float32, false, true},
                                         Sizes{{1, 2, 3, 900}, 16, 17, bfloat16},
                                         Sizes{{2, 2, 1, 150}, 33, 5, float64},
                                         Sizes{{2, 7, 1, 70}, 5, 18, float16, true}));

TEST(CpuAttentionWork, StopsAtAnInterrupt) {
  Problem p({{1, 1000, 1, 1000}, 4, 4});
  make_causal(p, 0);
  const std::atomic<bool> flag = true;
  const detail::InterruptScope scope(&flag, nullptr);
  EXPECT_THROW(p.run(), detail::Interrupted);
}

}  // namespace
}  // namespace plait
