// Making tensors. A negative or overflowing shape throws ShapeError before anything is allocated.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "plait/tensor.h"

namespace plait {

/// A dtype, a device, both or neither: `float64`, `"cuda"`, `{float64, "cuda"}`.
struct Options {
  Options() = default;
  Options(DType of) : dtype(of) {}
  template <std::convertible_to<Device> Name>
  Options(const Name& on) : device(on) {}
  Options(std::optional<DType> of, std::optional<Device> on) : dtype(of), device(on) {}

  std::optional<DType> dtype;
  std::optional<Device> device;
};

/// These are of the default float unless told otherwise.
Tensor zeros(const Shape& shape, const Options& options = {});
Tensor ones(const Shape& shape, const Options& options = {});

/// Zeros too: they cost nothing until they are needed, and no unwritten memory is ever handed out.
Tensor empty(const Shape& shape, const Options& options = {});

/// The dtype follows the kind of `value`. Throws ValueError if an integer does not fit it.
Tensor full(const Shape& shape, const Scalar& value, const Options& options = {});

/// These take the shape of `x`, and its dtype and device unless told otherwise.
Tensor zeros_like(const Tensor& x, const Options& options = {});
Tensor ones_like(const Tensor& x, const Options& options = {});
Tensor empty_like(const Tensor& x, const Options& options = {});
Tensor full_like(const Tensor& x, const Scalar& value, const Options& options = {});

/// `start`, `start + step` and so on, short of `stop`. Throws ValueError for a step of zero.
Tensor arange(const Scalar& stop, const Options& options = {});
Tensor arange(const Scalar& start, const Scalar& stop, const Scalar& step = 1,
              const Options& options = {});

/// `num` evenly spaced numbers from `start` to `stop`, or to one step short of it.
Tensor linspace(const Scalar& start, const Scalar& stop, std::int64_t num,
                const Options& options = {}, bool endpoint = true);

/// Ones on the diagonal that lies `k` above the main one, and zeros elsewhere.
Tensor eye(std::int64_t n, const Options& options = {});
Tensor eye(std::int64_t rows, std::int64_t columns, std::int64_t k = 0,
           const Options& options = {});

/// Each matrix with zeros above, or below, the diagonal that lies `k` above the main one.
Tensor tril(Tensor x, std::int64_t k = 0);
Tensor triu(Tensor x, std::int64_t k = 0);

/// With `xy` the first two vectors run along the second and first axes, as in a plot.
enum class Indexing : std::uint8_t { xy, ij };
/// A grid with an axis for each vector, and each vector's values all over it.
std::vector<Tensor> meshgrid(std::vector<Tensor> vectors, Indexing indexing = Indexing::xy);

/// A number, or a list of these: `{{1, 2}, {3, 4}}`, or vectors of vectors.
class NestedList {
 public:
  NestedList(const Scalar& value) : value_(value) {}
  template <Element Value>
  NestedList(Value value) : value_(value) {}
  NestedList(std::initializer_list<NestedList> items) : items_(items) {}

  NestedList(std::vector<NestedList> items) : items_(std::move(items)) {}
  template <class Item>
  NestedList(const std::vector<Item>& items) : items_(items.begin(), items.end()) {
    if constexpr (Element<Item>) dtype_ = dtype_of<Item>;
  }

  const std::optional<Scalar>& value() const { return value_; }
  const std::vector<NestedList>& items() const { return items_; }
  /// That of a vector's elements. Literals are weak, and have none.
  std::optional<DType> dtype() const { return dtype_; }

 private:
  std::optional<Scalar> value_;
  std::vector<NestedList> items_;
  std::optional<DType> dtype_;
};

/// Copies nested lists. Throws ShapeError, naming the row, if they are ragged.
Tensor asarray(const NestedList& list, const Options& options = {});

/// Copies row-major elements of `dtype`, and casts them if `options` asks. Throws ShapeError unless
/// they fill `shape`.
Tensor asarray(std::span<const std::byte> bytes, DType dtype, const Shape& shape,
               const Options& options = {});

/// The same for a span, vector or array. The elements' type gives the dtype.
template <class Values>
  requires Element<typename Values::value_type>
Tensor asarray(const Values& values, const Shape& shape, const Options& options = {}) {
  return asarray(std::as_bytes(std::span(values)), dtype_of<typename Values::value_type>, shape,
                 options);
}

template <Element Value>
Tensor asarray(const std::vector<Value>& values, const Options& options = {})
  requires(!std::same_as<Value, bool>)
{
  return asarray(values, Shape{static_cast<std::int64_t>(values.size())}, options);
}

}  // namespace plait
