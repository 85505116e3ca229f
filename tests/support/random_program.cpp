#include "support/random_program.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "support/expect.h"

namespace plait::test {
namespace {

/// Whole numbers up to here are exact in every dtype that is tried.
constexpr double kLargest = 250;
constexpr std::size_t kMaxTwins = 6;

Point point_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

Point with(Point point, int axis, std::int64_t value) {
  point[axis] = value;
  return point;
}

}  // namespace

testing::AssertionResult RandomProgram::run(int steps) {
  using R = RandomProgram;
  constexpr std::array kSteps{
      &R::permute,  &R::slice,  &R::slice,  &R::change_shape,   &R::broadcast,
      &R::unary,    &R::unary,  &R::binary, &R::binary,         &R::binary,
      &R::binary,   &R::reduce, &R::reduce, &R::gather,         &R::join,
      &R::multiply, &R::write,  &R::write,  &R::scatter,        &R::observe,
      &R::rotate,   &R::rotate, &R::extend, &R::stack_formulas, &R::add_at};
  for (int step = 0; step < steps && difference_.empty(); ++step) {
    (this->*kSteps[below(kSteps.size())])();
  }
  for (const Twin& twin : twins_) check(twin);
  for (const Twin& twin : bystanders_) check(twin);
  if (difference_.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << difference_ << ", in " << dtype_ << " after\n" << log_;
}

Slice RandomProgram::Stretch::slice() const {
  const std::int64_t stop = start + (count - 1) * step + (step > 0 ? 1 : -1);
  return {start, stop < 0 ? std::nullopt : std::optional(stop), step};
}

std::int64_t RandomProgram::below(std::int64_t bound) {
  return static_cast<std::int64_t>(random_() % bound);
}

std::int64_t RandomProgram::varying_below(std::int64_t bound) {
  return static_cast<std::int64_t>(varying_() % bound);
}

Point RandomProgram::any_shape() {
  // On both sides of the sizes of vectors, warps and tiles.
  constexpr std::array kExtents{1, 2, 3, 4, 5, 8, 12, 16, 17, 32, 33, 64, 70, 128, 260, 1100, 4104};
  while (true) {
    Point shape(1 + below(4));
    for (std::int64_t& extent : shape) extent = kExtents[below(kExtents.size())];
    if (count_of(shape) <= max_size_ && count_of(shape) >= max_size_ / 16) return shape;
  }
}

RandomProgram::Stretch RandomProgram::stretch_of(std::int64_t count, std::int64_t extent) {
  const std::int64_t widest =
      count == 1 ? 1 : std::min<std::int64_t>(3, (extent - 1) / (count - 1));
  const std::int64_t step = 1 + below(widest);
  const std::int64_t low = varying_below(extent - (count - 1) * step);
  if (one_in(5)) return {low + (count - 1) * step, count, -step};
  return {low, count, step};
}

RandomProgram::Stretch RandomProgram::any_stretch(std::int64_t extent) {
  if (one_in(2)) return {0, extent, 1};
  return stretch_of(one_in(2) ? std::max<std::int64_t>(extent - 2, 1) : 1 + below(extent), extent);
}

Point RandomProgram::any_indices(std::int64_t count, std::int64_t extent) {
  Point indices(count);
  for (std::int64_t& index : indices) index = varying_below(2 * extent) - extent;
  return indices;
}

RandomProgram::Twin RandomProgram::fresh(const Point& shape) {
  const bool is_constant = one_in(8);
  const std::int64_t number = 1 + varying_below(3);
  Array array =
      tabulate(shape, [&](const Point&) { return is_constant ? number : varying_below(9) - 4; });
  Tensor tensor = is_constant ? full(shape, number, dtype_)
                              : asarray(array.values, shape, {dtype_, "cpu"}).to(default_device());
  if (!is_constant) eval(tensor);
  log_ += text("t{} = {} {}\n", next_id_, is_constant ? "constant" : "data", tensor.shape());
  return {std::move(tensor), std::move(array), next_id_++};
}

RandomProgram::Twin RandomProgram::any_twin() {
  if (twins_.empty() || one_in(12)) twins_.push_back(fresh(any_shape()));
  const auto at = twins_.end() - 1 - (one_in(2) ? 0 : below(std::ssize(twins_)));
  Twin twin = *at;
  if (varying_below(24) == 0) {
    log_ += text("t{} is held to the end\n", twin.id);
    bystanders_.push_back(twin);
  }
  if (one_in(2)) {
    log_ += text("t{} becomes a temporary\n", twin.id);
    twins_.erase(at);
  }
  return twin;
}

RandomProgram::Twin RandomProgram::twin_to_fit(const Point& shape) {
  std::vector<const Twin*> fitting;
  for (const Twin& twin : twins_) {
    const Shape& own = twin.tensor.shape();
    if (can_broadcast(own, shape) && broadcast_shapes(own, shape) == shape)
      fitting.push_back(&twin);
  }
  if (!fitting.empty() && !one_in(6)) return *fitting[below(std::ssize(fitting))];
  Point smaller = shape;
  for (std::int64_t& extent : smaller) extent = one_in(4) ? 1 : extent;
  return fresh(smaller);
}

void RandomProgram::keep(const std::string& step, Tensor tensor, Array array) {
  log_ += text("t{} = {}: {}\n", next_id_, step, tensor.shape());
  const auto is_large = [](double value) { return std::abs(value) > kLargest; };
  if (tensor.size() > max_size_ || std::ranges::any_of(array.values, is_large)) return;
  if (twins_.size() >= kMaxTwins) twins_.erase(twins_.begin() + below(kMaxTwins));
  twins_.push_back({astype(std::move(tensor), dtype_), std::move(array), next_id_++});
}

void RandomProgram::check(const Twin& twin) {
  log_ += text("read t{}\n", twin.id);
  const std::string plan = explain(twin.tensor);
  const testing::AssertionResult result = near(twin.tensor, twin.array.values, 0);
  if (point_of(twin.tensor.shape()) != twin.array.shape) {
    difference_ = text("t{} has the wrong shape", twin.id);
  } else if (!result) {
    difference_ = text("{}in t{}, {}", plan, twin.id, result.message());
  }
}

void RandomProgram::permute() {
  Twin x = any_twin();
  Point order(x.array.rank());
  std::iota(order.begin(), order.end(), 0);
  for (int i = 1; i < x.array.rank(); ++i) std::swap(order[i], order[below(i + 1)]);
  Point shape;
  for (const std::int64_t axis : order) shape.push_back(x.array.shape[axis]);
  Point from = shape;
  keep(text("permute t{} by {}", x.id, Shape(order)), permute_dims(std::move(x.tensor), order),
       tabulate(shape, [&](const Point& at) {
         for (std::size_t i = 0; i < at.size(); ++i) from[order[i]] = at[i];
         return x.array(from);
       }));
}

void RandomProgram::slice() {
  Twin x = any_twin();
  std::vector<Stretch> stretches;
  std::vector<Index> indices;
  Point shape;
  std::string step = text("slice t{}", x.id);
  for (const std::int64_t extent : x.array.shape) {
    const Stretch& stretch = stretches.emplace_back(any_stretch(extent));
    indices.emplace_back(stretch.slice());
    shape.push_back(stretch.count);
    step += text(" {}::{}", stretch.start, stretch.step);
  }
  keep(step, subscript(std::move(x.tensor), indices), tabulate(shape, [&](Point at) {
         for (std::size_t i = 0; i < at.size(); ++i) {
           at[i] = stretches[i].start + at[i] * stretches[i].step;
         }
         return x.array(at);
       }));
}

void RandomProgram::change_shape() {
  Twin x = any_twin();
  Point shape(1 + below(4), 1);
  std::int64_t left = x.tensor.size();
  for (std::int64_t factor = 2; left > 1; ++factor) {
    for (; left % factor == 0; left /= factor) shape[below(std::ssize(shape))] *= factor;
  }
  keep(text("reshape t{}", x.id), reshape(std::move(x.tensor), shape), {shape, x.array.values});
}

void RandomProgram::broadcast() {
  Twin x = any_twin();
  Point shape = x.array.shape;
  if (shape.size() < 4) shape.insert(shape.begin(), 1);
  for (std::int64_t& extent : shape) {
    if (extent == 1 && 40 * count_of(shape) <= max_size_ * (one_in(2) ? 1 : 8)) extent += below(40);
  }
  keep(text("broadcast t{}", x.id), broadcast_to(std::move(x.tensor), shape),
       tabulate(shape, x.array));
}

void RandomProgram::unary() {
  struct Unary {
    const char* name;
    Tensor (*on_tensor)(Tensor);
    double (*on_number)(double);
  };
  static constexpr auto kOps = std::to_array<Unary>({
      {"negative", negative, [](double x) { return -x; }},
      {"abs", abs, [](double x) { return std::abs(x); }},
      {"copy", copy, [](double x) { return x; }},
      {"1 +", [](Tensor x) { return 1 + std::move(x); }, [](double x) { return 1 + x; }},
      {"modulo 7 of", [](Tensor x) { return std::move(x) % 7; },
       [](double x) { return x - 7 * std::floor(x / 7); }},
      {"through float64", [](Tensor x) { return astype(std::move(x), float64) * 2; },
       [](double x) { return x * 2; }},
  });
  const Unary& op = kOps[below(kOps.size())];
  Twin x = any_twin();
  keep(text("{} t{}", op.name, x.id), op.on_tensor(std::move(x.tensor)),
       tabulate(x.array.shape, [&](const Point& at) { return op.on_number(x.array(at)); }));
}

void RandomProgram::binary() {
  struct Binary {
    const char* name;
    Tensor (*on_tensors)(Operand, Operand);
    double (*on_numbers)(double, double);
  };
  static constexpr auto kOps = std::to_array<Binary>({
      {"+", add, [](double a, double b) { return a + b; }},
      {"-", subtract, [](double a, double b) { return a - b; }},
      {"*", plait::multiply, [](double a, double b) { return a * b; }},
      {"max", maximum, [](double a, double b) { return std::max(a, b); }},
      {"<", less, [](double a, double b) { return a < b ? 1.0 : 0.0; }},
  });
  const Binary& op = kOps[below(kOps.size())];
  Twin a = any_twin();
  const Point shape = a.array.shape;
  Twin b = twin_to_fit(shape);
  if (one_in(2)) std::swap(a, b);
  keep(text("t{} {} t{}", a.id, op.name, b.id),
       op.on_tensors(std::move(a.tensor), std::move(b.tensor)),
       tabulate(shape, [&](const Point& at) { return op.on_numbers(a.array(at), b.array(at)); }));
}

void RandomProgram::reduce() {
  Twin x = any_twin();
  Shape axes;
  Point shape = x.array.shape;
  for (int axis = 0; axis < x.array.rank(); ++axis) {
    if (!one_in(2)) continue;
    axes.push_back(axis);
    shape[axis] = 1;
  }
  std::vector<std::vector<double>> groups(count_of(shape));
  Array result{shape, {}};
  for_each_point(x.array.shape,
                 [&](const Point& at) { groups[result.position(at)].push_back(x.array(at)); });

  const std::int64_t op = below(3);
  for (const std::vector<double>& group : groups) {
    const std::array<double, 3> answers{
        std::reduce(group.begin(), group.end()), std::ranges::min(group),
        static_cast<double>(std::ranges::max_element(group) - group.begin())};
    result.values.push_back(answers[op]);
  }
  Tensor reduced = op == 0   ? sum(std::move(x.tensor), Axes(axes), keepdims)
                   : op == 1 ? min(std::move(x.tensor), Axes(axes), keepdims)
                             : argmax(std::move(x.tensor), Axes(axes), keepdims);
  keep(text("{} t{} over {}", std::array{"sum", "min", "argmax"}[op], x.id, axes),
       std::move(reduced), std::move(result));
}

void RandomProgram::gather() {
  Twin x = any_twin();
  const auto axis = static_cast<int>(below(x.array.rank()));
  const std::int64_t extent = x.array.shape[axis];
  const Point indices = any_indices(one_in(2) ? extent : 1 + below(extent), extent);
  keep(text("take t{} along {}", x.id, axis), take(std::move(x.tensor), asarray(indices), axis),
       tabulate(with(x.array.shape, axis, std::ssize(indices)), [&](const Point& at) {
         return x.array(with(at, axis, (indices[at[axis]] + extent) % extent));
       }));
}

void RandomProgram::join() {
  Twin a = any_twin();
  Twin b = twin_to_fit(a.array.shape);
  const auto axis = static_cast<int>(below(a.array.rank()));
  const std::int64_t extent = a.array.shape[axis];
  std::vector<Tensor> parts;
  parts.push_back(std::move(a.tensor));
  parts.push_back(broadcast_to(std::move(b.tensor), a.array.shape));
  keep(text("concat t{} and t{} along {}", a.id, b.id, axis), concat(std::move(parts), axis),
       tabulate(with(a.array.shape, axis, 2 * extent), [&](const Point& at) {
         return at[axis] < extent ? a.array(at) : b.array(with(at, axis, at[axis] - extent));
       }));
}

void RandomProgram::stack_formulas() {
  Twin x = any_twin();
  if (x.array.rank() == 4) return;
  const auto axis = static_cast<int>(below(x.array.rank() + 1));
  Tensor shared = abs(x.tensor) - 1;
  std::vector<Tensor> parts{shared + x.tensor, shared * 2, std::move(x.tensor)};
  shared = {};
  Point shape = x.array.shape;
  shape.insert(shape.begin() + axis, 3);
  keep(text("stack formulas of t{} along {}", x.id, axis), stack(std::move(parts), axis),
       tabulate(shape, [&](Point at) {
         const std::int64_t part = at[axis];
         at.erase(at.begin() + axis);
         const double own = x.array(at);
         return std::array{std::abs(own) - 1 + own, (std::abs(own) - 1) * 2, own}[part];
       }));
}

void RandomProgram::rotate() {
  Twin x = any_twin();
  const auto axis = static_cast<int>(below(x.array.rank()));
  const std::int64_t extent = x.array.shape[axis];
  const std::int64_t shift = one_in(2) ? 1 : below(extent);
  keep(text("roll t{} by {} along {}", x.id, shift, axis), roll(std::move(x.tensor), {shift}, axis),
       tabulate(x.array.shape, [&](const Point& at) {
         return x.array(with(at, axis, (at[axis] + extent - shift) % extent));
       }));
}

void RandomProgram::extend() {
  Twin x = any_twin();
  const PadMode mode = std::array{PadMode::constant, PadMode::edge, PadMode::wrap}[below(3)];
  std::vector<Padding> widths;
  Point shape;
  for (const std::int64_t extent : x.array.shape) {
    widths.push_back(one_in(2) ? Padding{0, 0} : Padding{below(3), below(3)});
    shape.push_back(widths.back().before + extent + widths.back().after);
  }
  keep(text("pad t{} in mode {}", x.id, static_cast<int>(mode)),
       pad(std::move(x.tensor), widths, mode, 3), tabulate(shape, [&](Point at) {
         for (std::size_t i = 0; i < at.size(); ++i) {
           const std::int64_t extent = x.array.shape[i];
           const std::int64_t own = at[i] - widths[i].before;
           at[i] = mode == PadMode::wrap ? (own + 2 * extent) % extent
                                         : std::clamp<std::int64_t>(own, 0, extent - 1);
           if (mode == PadMode::constant && at[i] != own) return 3.0;
         }
         return x.array(at);
       }));
}

void RandomProgram::multiply() {
  Twin a = any_twin();
  const int last = a.array.rank() - 1;
  const std::int64_t depth = a.array.shape[last];
  const std::int64_t width = 1 + below(std::min<std::int64_t>(depth, 12));
  Twin b = fresh({width, depth});
  keep(text("t{} @ t{}.T", a.id, b.id), matmul(std::move(a.tensor), std::move(b.tensor).T()),
       tabulate(with(a.array.shape, last, width), [&](const Point& at) {
         double total = 0;
         const std::size_t row = a.array.position(with(at, last, 0));
         for (std::int64_t k = 0; k < depth; ++k) {
           total += a.array.values[row + k] * b.array.values[at[last] * depth + k];
         }
         return total;
       }));
}

void RandomProgram::write() {
  Twin x = any_twin();
  // A matrix view of it, so that one call of `at` serves for any rank.
  const std::int64_t rows = x.array.shape[0];
  const std::int64_t columns = x.tensor.size() / rows;
  x.tensor = reshape(std::move(x.tensor), {rows, columns});
  x.array.shape = {rows, columns};
  const Stretch down = any_stretch(rows);
  const Stretch across = any_stretch(columns);
  const Point shape{down.count, across.count};
  const auto place = [](const Stretch& a, const Stretch& b, const Point& at) {
    return Point{a.start + at[0] * a.step, b.start + at[1] * b.step};
  };

  Twin value;
  if (one_in(2)) {
    value = twin_to_fit(shape);
  } else {
    const Stretch a = one_in(3) ? down : stretch_of(down.count, rows);
    const Stretch b = one_in(3) ? across : stretch_of(across.count, columns);
    log_ += text("t-1 = 1 - t{}[{}::{}, {}::{}]\n", x.id, a.start, a.step, b.start, b.step);
    value = {1 - x.tensor[{a.slice(), b.slice()}],
             tabulate(shape, [&](const Point& at) { return 1 - x.array(place(a, b, at)); }), -1};
  }
  x.tensor.at(down.slice(), across.slice()) = std::move(value.tensor);
  for_each_point(shape, [&](const Point& at) {
    x.array.values[x.array.position(place(down, across, at))] = value.array(at);
  });
  keep(text("t{} with t{} written to {} at {}::{}, {}::{}", x.id, value.id, Shape(shape),
            down.start, down.step, across.start, across.step),
       std::move(x.tensor), std::move(x.array));
}

void RandomProgram::scatter() {
  Twin x = any_twin();
  const std::int64_t extent = x.array.shape[0];
  const Point indices = any_indices(1 + below(extent), extent);
  const Point shape = with(x.array.shape, 0, std::ssize(indices));
  Twin value = twin_to_fit(shape);
  x.tensor.at(asarray(indices)) = std::move(value.tensor);
  for_each_point(shape, [&](const Point& at) {
    const Point to = with(at, 0, (indices[at[0]] + extent) % extent);
    x.array.values[x.array.position(to)] = value.array(at);
  });
  keep(text("t{} with t{} scattered", x.id, value.id), std::move(x.tensor), std::move(x.array));
}

void RandomProgram::add_at() {
  Twin x = any_twin();
  const auto axis = static_cast<int>(below(x.array.rank()));
  const std::int64_t extent = x.array.shape[axis];
  const Point indices = any_indices(1 + below(extent), extent);
  const Point shape = with(x.array.shape, axis, std::ssize(indices));
  Twin value = twin_to_fit(shape);
  for_each_point(shape, [&](const Point& at) {
    const Point to = with(at, axis, (indices[at[axis]] + extent) % extent);
    x.array.values[x.array.position(to)] += value.array(at);
  });
  keep(text("t{} with t{} added along {}", x.id, value.id, axis),
       index_add(std::move(x.tensor), asarray(indices), std::move(value.tensor), axis),
       std::move(x.array));
}

void RandomProgram::observe() {
  if (one_in(2)) {
    check(any_twin());
    return;
  }
  std::vector<Tensor> some;
  for (const Twin& twin : twins_) {
    if (one_in(3)) continue;
    some.push_back(twin.tensor);
    log_ += text("eval t{}\n", twin.id);
  }
  eval(some);
}

}  // namespace plait::test
