// A Contraction that is written out by hand, and a float64 loop to compare it with. The operands
// are small integers, so that every sum is exact in any order.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <complex>
#include <cstring>
#include <functional>
#include <list>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "base/dtypes.h"
#include "base/half.h"
#include "kernel/contraction.h"

namespace plait::cpu::products_test {

using kernel::Contraction;
using kernel::Op;
using kernel::Program;
using kernel::Value;
using Number = std::complex<double>;
using Extents = std::map<char, std::int64_t>;

/// A number for each label: a point's coordinates, or an array's strides.
using ByLabel = std::array<std::int64_t, 128>;

inline ByLabel by_label(const Extents& numbers) {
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

inline double rounded(double value, DType dtype) {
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

}  // namespace plait::cpu::products_test
