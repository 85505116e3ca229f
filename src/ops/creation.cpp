#include "plait/creation.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/transfer.h"
#include "ops/options.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "plait/settings.h"
#include "runtime/registry.h"
#include "tensor/access.h"
#include "tensor/primitives.h"
#include "tensor/promotion.h"

namespace plait {
namespace {

Tensor filled(std::string_view name, const Shape& shape, const Scalar& value,
              const Options& options) {
  check_shape(name, shape);
  const DType dtype = dtype_for(options, value.kind());
  check_fits(name, value, dtype);
  runtime::context_of(device_of(options)).require(name, dtype);
  return primitive::constant(device_of(options), dtype, shape, value);
}

Options like(const Tensor& x, const Options& options) {
  return {options.dtype.value_or(x.dtype()), options.device.value_or(x.device())};
}

Tensor counting(std::string_view name, const Shape& shape, const Options& options) {
  check_shape(name, shape);
  if (options.dtype) runtime::context_of(device_of(options)).require(name, *options.dtype);
  return primitive::iota(device_of(options), shape);
}

/// How far above the main diagonal each element of a matrix of `x` lies.
Tensor heights(std::string_view name, const Tensor& x) {
  if (x.ndim() < 2) fail<ShapeError>("{}: shape {} has fewer than two axes", name, x.shape());
  return primitive::iota(x.device(), {x.shape(-1)}) - primitive::iota(x.device(), {x.shape(-2), 1});
}

__extension__ using Wide = __int128;

Wide exact(const Scalar& value) {
  return value.real() < 0 ? Wide{static_cast<std::int64_t>(value.bits())} : Wide{value.bits()};
}

/// How many steps fall short of `stop`. It may be more than any tensor can hold.
double steps_between(const Scalar& start, const Scalar& stop, const Scalar& step) {
  if (!start.is_integral() || !stop.is_integral() || !step.is_integral()) {
    const double range = stop.real() - start.real();
    const double steps = range / step.real();
    // A step that dwarfs the range gives zero, yet the start is short of the stop.
    return steps == 0 && range != 0 && !std::signbit(steps) ? 1 : std::ceil(steps);
  }
  const Wide by = exact(step);
  const Wide count = (exact(stop) - exact(start) + by - (by > 0 ? 1 : -1)) / by;
  return static_cast<double>(count);
}

/// The numbers of nested lists, in order, and what they say of the dtype.
class Flattened {
 public:
  explicit Flattened(const NestedList& list) {
    for (const NestedList* first = &list; !first->value(); first = first->items().data()) {
      shape_.push_back(std::ssize(first->items()));
      if (first->items().empty()) break;
    }
    check_shape("asarray", shape_);
    visit(list);
  }

  const Shape& shape() const { return shape_; }
  const std::vector<Scalar>& values() const { return values_; }

  DType dtype(const Options& options) const {
    if (options.dtype) return *options.dtype;
    if (typed_ || values_.empty()) return typed_.value_or(default_float());
    const auto needs_uint64 = [](const Scalar& value) { return !fits(value, int64); };
    const Scalar::Kind kind = std::ranges::max(values_, {}, &Scalar::kind).kind();
    const bool is_large =
        kind == Scalar::Kind::integer && std::ranges::any_of(values_, needs_uint64);
    return is_large ? uint64 : dtype_for(options, kind);
  }

 private:
  void visit(const NestedList& list) {
    const int depth = path_.size();
    const bool wants_list = depth < shape_.size();
    if (list.value().has_value() == wants_list) {
      ragged(wants_list ? "is a number" : "is a list", wants_list ? "is a list" : "is a number");
    }
    if (const auto& value = list.value()) {
      values_.push_back(*value);
      return;
    }
    if (std::ssize(list.items()) != shape_[depth]) {
      ragged(text("has length {}", list.items().size()), text("has length {}", shape_[depth]));
    }
    if (const auto own = list.dtype()) typed_ = result_type(typed_.value_or(*own), *own);
    path_.push_back(0);
    for (const NestedList& item : list.items()) {
      visit(item);
      ++path_.back();
    }
    path_.erase(depth);
  }

  [[noreturn]] void ragged(std::string_view found, std::string_view expected) const {
    std::string row;
    std::string first;
    for (const std::int64_t position : path_) {
      row += text("[{}]", position);
      first += "[0]";
    }
    fail<ShapeError>("asarray: the lists are ragged: row {} {}, but row {} {}", row, found, first,
                     expected);
  }

  Shape shape_;
  Shape path_;
  std::vector<Scalar> values_;
  std::optional<DType> typed_;
};

}  // namespace

Tensor zeros(const Shape& shape, const Options& options) {
  return filled("zeros", shape, 0.0, options);
}
Tensor ones(const Shape& shape, const Options& options) {
  return filled("ones", shape, 1.0, options);
}

Tensor empty(const Shape& shape, const Options& options) {
  return filled("empty", shape, 0.0, options);
}
Tensor empty_like(const Tensor& x, const Options& options) { return zeros_like(x, options); }

Tensor full(const Shape& shape, const Scalar& value, const Options& options) {
  return filled("full", shape, value, options);
}

Tensor zeros_like(const Tensor& x, const Options& options) {
  return zeros(x.shape(), like(x, options));
}
Tensor ones_like(const Tensor& x, const Options& options) {
  return ones(x.shape(), like(x, options));
}

Tensor full_like(const Tensor& x, const Scalar& value, const Options& options) {
  return filled("full_like", x.shape(), value, like(x, options));
}

Tensor arange(const Scalar& stop, const Options& options) { return arange(0, stop, 1, options); }

Tensor arange(const Scalar& start, const Scalar& stop, const Scalar& step, const Options& options) {
  const Scalar::Kind kind =
      std::max({Scalar::Kind::integer, start.kind(), stop.kind(), step.kind()});
  if (kind == Scalar::Kind::complex) fail<DTypeError>("arange: cannot take complex numbers");
  const double steps = step.real() == 0 ? NAN : steps_between(start, stop, step);
  if (std::isnan(steps)) {
    fail<ValueError>("arange: steps of {} never lead from {} to {}", step, start, stop);
  }
  const DType dtype = dtype_for(options, kind);
  const auto count = saturate<std::int64_t>(std::max(steps, 0.0));
  Tensor positions = counting("arange", {count}, options);
  const DType natural = nearest(uint64, positions);
  // A step that is never taken may be infinite.
  const double stride = count > 1 ? step.real() : 0;
  const auto in_floats = [&, wide = nearest(float64, positions)] {
    return astype(astype(std::move(positions), wide) * stride + start.real(), dtype);
  };
  if (kind == Scalar::Kind::real) {
    if (count > 0) {
      check_fits("arange", start, dtype);
      check_fits("arange", start.real() + stride * static_cast<double>(count - 1), dtype);
    }
    return in_floats();
  }

  const Wide last = exact(start) + exact(step) * (count - 1);
  const Scalar end =
      last < 0 ? Scalar(static_cast<std::int64_t>(last)) : static_cast<std::uint64_t>(last);
  if (count > 0) {
    check_fits("arange", start, dtype);
    check_fits("arange", end, dtype);
  }
  // Wrapping arithmetic gives the right bits, if either kind of integer holds both ends.
  const auto holds_ends = [&](DType whole) { return fits(start, whole) && fits(end, whole); };
  const DType whole = holds_ends(positions.dtype()) ? positions.dtype() : natural;
  if (!holds_ends(whole)) return in_floats();
  const auto wrapped = [&](const Scalar& value) {
    return primitive::constant(positions.device(), positions.dtype(), {}, value);
  };
  if (step.real() != 1) positions *= wrapped(step);
  if (start.real() != 0) positions += wrapped(start);
  return astype(astype(std::move(positions), whole), dtype);
}

Tensor linspace(const Scalar& start, const Scalar& stop, std::int64_t num, const Options& options,
                bool endpoint) {
  const Scalar::Kind kind = std::max({Scalar::Kind::real, start.kind(), stop.kind()});
  Tensor positions = counting("linspace", {num}, options);
  positions = astype(positions, nearest(float64, positions));
  const auto gaps = static_cast<double>(std::max<std::int64_t>(endpoint ? num - 1 : num, 1));
  const auto line = [&](double from, double to) {
    const double step = std::isinf(to - from) ? to / gaps - from / gaps : (to - from) / gaps;
    return where(positions == gaps, to, where(positions == 0, from, positions * step + from));
  };
  const DType dtype = dtype_for(options, kind);
  Tensor values = line(start.real(), stop.real());
  if (kind == Scalar::Kind::complex) {
    values = primitive::complex(std::move(values), line(start.imag(), stop.imag()));
  } else if (is_integer(dtype)) {
    values = floor(std::move(values));
  }
  return astype(std::move(values), dtype);
}

Tensor eye(std::int64_t n, const Options& options) { return eye(n, n, 0, options); }

Tensor eye(std::int64_t rows, std::int64_t columns, std::int64_t k, const Options& options) {
  check_shape("eye", {rows, columns});
  return astype(counting("eye", {columns}, options) - counting("eye", {rows, 1}, options) == k,
                dtype_for(options, Scalar::Kind::real));
}

Tensor tril(Tensor x, std::int64_t k) {
  Tensor kept = heights("tril", x) <= k;
  return where(std::move(kept), std::move(x), false);
}

Tensor triu(Tensor x, std::int64_t k) {
  Tensor kept = heights("triu", x) >= k;
  return where(std::move(kept), std::move(x), false);
}

std::vector<Tensor> meshgrid(std::vector<Tensor> vectors, Indexing indexing) {
  const auto rank = static_cast<int>(vectors.size());
  for (int i = 0; i < rank; ++i) {
    Shape shape = Shape::filled(rank, 1);
    shape[indexing == Indexing::xy && rank > 1 && i < 2 ? 1 - i : i] = vectors[i].size();
    vectors[i] = reshape(std::move(vectors[i]), shape);
  }
  return broadcast_arrays(std::move(vectors));
}

Tensor asarray(const NestedList& list, const Options& options) {
  const Flattened flat(list);
  const DType dtype = flat.dtype(options);
  std::vector<std::byte> bytes(flat.values().size() * itemsize(dtype));
  with_type(dtype, [&]<class T>() {
    std::byte* out = bytes.data();
    for (const Scalar& value : flat.values()) {
      check_fits("asarray", value, dtype);
      const T typed = convert<T>(value);
      std::memcpy(std::exchange(out, out + sizeof typed), &typed, sizeof typed);
    }
  });
  return asarray(bytes, dtype, flat.shape(), options);
}

Tensor asarray(std::span<const std::byte> bytes, DType dtype, const Shape& shape,
               const Options& options) {
  check_shape("asarray", shape);
  if (std::ssize(bytes) != element_count(shape) * itemsize(dtype)) {
    fail<ShapeError>("asarray: {} elements do not fill shape {}",
                     static_cast<double>(bytes.size()) / itemsize(dtype), shape);
  }
  return uploaded("asarray", bytes, dtype, shape, options.dtype.value_or(dtype),
                  device_of(options));
}

}  // namespace plait
