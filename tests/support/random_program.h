#pragma once

#include <gtest/gtest.h>
#include <plait/plait.h>

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "support/reference.h"

namespace plait::test {

/// Takes random steps (views, arithmetic, reductions, writes, reads) on tensors, and the same steps
/// on plain arrays. Values stay small whole numbers, so that any order of summing is exact.
class RandomProgram {
 public:
  /// No tensor has more than `max_size` elements. Each `turn` of one seed takes much the same steps
  /// with other data, scalars and offsets, and holds on to other values.
  RandomProgram(unsigned seed, DType dtype, std::int64_t max_size, unsigned turn = 0)
      : random_(seed), varying_(seed * 31 + turn), dtype_(dtype), max_size_(max_size) {}

  /// On a difference, the message lists the steps that led to it.
  testing::AssertionResult run(int steps);

 private:
  struct Twin {
    Tensor tensor;
    Array array;
    int id = 0;
  };

  /// `count` positions from `start`, and the slice that gives them.
  struct Stretch {
    std::int64_t start;
    std::int64_t count;
    std::int64_t step;
    Slice slice() const;
  };

  std::int64_t below(std::int64_t bound);
  std::int64_t varying_below(std::int64_t bound);
  bool one_in(int odds) { return below(odds) == 0; }
  Point any_shape();
  Stretch any_stretch(std::int64_t extent);
  Stretch stretch_of(std::int64_t count, std::int64_t extent);
  Point any_indices(std::int64_t count, std::int64_t extent);

  Twin fresh(const Point& shape);
  /// A variable, which is sometimes given up so that the result's input is a temporary.
  Twin any_twin();
  Twin twin_to_fit(const Point& shape);
  void keep(const std::string& step, Tensor tensor, Array array);
  void check(const Twin& twin);

  void permute();
  void slice();
  void change_shape();
  void broadcast();
  void unary();
  void binary();
  void reduce();
  void gather();
  void join();
  void stack_formulas();
  void rotate();
  void extend();
  void multiply();
  void write();
  void scatter();
  void add_at();
  void observe();

  std::mt19937 random_;
  std::mt19937 varying_;
  DType dtype_;
  std::int64_t max_size_;
  std::vector<Twin> twins_;
  std::vector<Twin> bystanders_;  // Held to the end, and read only then.
  int next_id_ = 0;
  std::string log_;
  std::string difference_;
};

}  // namespace plait::test
