// Shapes, and sets of axes.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace plait {

/// The most axes that a tensor may have.
inline constexpr int max_rank = 64;

/// One integer for each axis. Short ones are held without allocating.
class Shape {
 public:
  using value_type = std::int64_t;
  using iterator = value_type*;
  using const_iterator = const value_type*;

  Shape() = default;
  Shape(std::initializer_list<value_type> values) : Shape(std::span(values)) {}
  Shape(const std::vector<value_type>& values) : Shape(std::span(values)) {}
  explicit Shape(std::span<const value_type> values) {
    for (const value_type value : values) push_back(value);
  }

  Shape(const Shape& other) : local_(other.local_), size_(other.size_) {
    if (other.spilled_ != nullptr) spill(other, size_);
  }
  Shape(Shape&& other) noexcept
      : local_(other.local_),
        size_(std::exchange(other.size_, 0)),
        capacity_(std::exchange(other.capacity_, kLocal)),
        spilled_(std::move(other.spilled_)) {}
  Shape& operator=(const Shape& other) {
    if (this == &other) return *this;
    if (spilled_ != nullptr || other.spilled_ != nullptr) return *this = Shape(other);
    local_ = other.local_;
    size_ = other.size_;
    return *this;
  }
  Shape& operator=(Shape&& other) noexcept {
    local_ = other.local_;
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, kLocal);
    spilled_ = std::move(other.spilled_);
    return *this;
  }
  ~Shape() = default;

  /// `rank` copies of `value`.
  static Shape filled(int rank, value_type value) {
    Shape shape;
    for (int axis = 0; axis < rank; ++axis) shape.push_back(value);
    return shape;
  }

  int size() const { return size_; }
  bool empty() const { return size() == 0; }

  iterator begin() { return spilled_ == nullptr ? local_.data() : spilled_.get(); }
  iterator end() { return begin() + size(); }
  const_iterator begin() const { return spilled_ == nullptr ? local_.data() : spilled_.get(); }
  const_iterator end() const { return begin() + size(); }

  value_type& operator[](int axis) { return begin()[axis]; }
  value_type operator[](int axis) const { return begin()[axis]; }
  value_type& back() { return end()[-1]; }
  value_type back() const { return end()[-1]; }

  void push_back(value_type value) {
    if (size_ == capacity_) spill(*this, 2 * capacity_);
    begin()[size_++] = value;
  }
  void insert(int axis, value_type value);
  void erase(int axis);

  friend bool operator==(const Shape& a, const Shape& b) {
    if (a.size() != b.size()) return false;
    for (int axis = 0; axis < a.size(); ++axis) {
      if (a[axis] != b[axis]) return false;
    }
    return true;
  }

 private:
  static constexpr int kLocal = 6;
  /// Takes the values into new memory.
  void spill(const Shape& values, int capacity);

  std::array<value_type, kLocal> local_{};
  int size_ = 0;
  int capacity_ = kLocal;
  std::unique_ptr<value_type[]> spilled_;  // NOLINT(*-avoid-c-arrays): a vector is thrice the size.
};

/// The distance, in elements, between neighbours along each axis.
using Strides = Shape;

/// The shape as Python writes it: "(2, 3)", "(5,)" or "()".
std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

/// Whether the two shapes broadcast against each other.
bool can_broadcast(const Shape& a, const Shape& b);

/// The shape that both broadcast to. Throws ShapeError if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// One axis, several, or (by default) all. Negative ones count from the end.
class Axes {
 public:
  Axes() = default;
  Axes(int axis) : list_{axis}, all_(false) {}
  Axes(std::initializer_list<std::int64_t> axes) : list_(axes), all_(false) {}
  explicit Axes(Shape axes) : list_(std::move(axes)), all_(false) {}

  bool is_all() const { return all_; }
  const Shape& list() const { return list_; }

 private:
  Shape list_;
  bool all_ = true;
};

}  // namespace plait
