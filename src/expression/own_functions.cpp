#include "expression/own_functions.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "expression/operands.h"
#include "plait/cumulative.h"
#include "plait/einsum.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "plait/products.h"
#include "plait/reduction.h"
#include "plait/statistics.h"

namespace plait::expression {
namespace {

using Args = Value::List;

double real_or(const Value& value, double absent) {
  return value.is_none() ? absent : value.real();
}
int axis_or(const Value& value, int absent) { return value.is_none() ? absent : value.axis(); }
std::int64_t integer_or(const Value& value, std::int64_t absent) {
  return value.is_none() ? absent : value.integer();
}
Options options(const Value& dtype) { return {dtype.dtype(), std::nullopt}; }

std::optional<Operand> bound(Value& value) {
  return value.is_none() ? std::nullopt : std::optional(value.operand());
}

std::vector<Tensor> tensors(Value& value) {
  std::vector<Value*> operands;
  for (Value& item : value.list()) operands.push_back(&item);
  convert_lists(operands, Use::computed, true);
  std::vector<Tensor> all;
  for (Value& item : value.list()) all.push_back(item.tensor());
  return all;
}

/// The only operand of a function whose result is exact.
Tensor compared(Value& value) {
  convert_lists({&value}, Use::compared, true);
  return value.tensor();
}

/// The position of a string among `choices`; the first if there is none.
template <class Enum>
Enum choice(const Value& value, std::initializer_list<std::string_view> choices) {
  const auto* found =
      value.is_none() ? choices.begin() : std::ranges::find(choices, value.string());
  if (found != choices.end()) return static_cast<Enum>(found - choices.begin());
  std::string known;
  for (const std::string_view each : choices)
    known += text("{}'{}'", known.empty() ? "" : ", ", each);
  fail<ParseError>("eval: '{}' is not one of {}", value.string(), known);
}

/// As in NumPy: a width, a pair of them, or a pair for each axis.
std::vector<Padding> paddings(Value& value) {
  const auto pair = [](const Value& item) {
    const Shape widths = item.shape();
    if (widths.empty() || widths.size() > 2)
      fail<ParseError>("eval: a padding is one or two widths, not {}", widths);
    return Padding{widths[0], widths.back()};
  };
  if (!value.is<Args>() || value.list().empty() || !value.list()[0].is<Args>())
    return {pair(value)};
  std::vector<Padding> all;
  std::ranges::transform(value.list(), std::back_inserter(all), pair);
  return all;
}

template <Tensor f(Tensor)>
constexpr OwnFunction unary(std::string_view name) {
  return {name, "x", [](Args& a) { return f(a[0].tensor()); }};
}

/// `absent` is the axis to use if none is given; without it, all are.
template <Tensor f(Tensor, const Axes&), int... absent>
constexpr OwnFunction along(std::string_view name) {
  return {name, "x axis?",
          [](Args& a) { return f(a[0].tensor(), a[1].is_none() ? Axes(absent...) : a[1].axes()); }};
}

template <Tensor f(std::vector<Tensor>, int)>
constexpr OwnFunction joining(std::string_view name) {
  return {name, "arrays axis?", [](Args& a) { return f(tensors(a[0]), axis_or(a[1], 0)); }};
}

template <Tensor f(const Shape&, const Options&)>
constexpr OwnFunction filled(std::string_view name) {
  return {name, "shape dtype?", [](Args& a) { return f(a[0].shape(), options(a[1])); }};
}

template <Tensor f(const Tensor&, const Options&)>
constexpr OwnFunction filled_like(std::string_view name) {
  return {name, "x dtype?", [](Args& a) { return f(a[0].tensor(), options(a[1])); }};
}

std::optional<int> any_axis(const Value& value) {
  return value.is_none() ? std::nullopt : std::optional(value.axis());
}

template <Tensor f(Tensor, std::int64_t)>
constexpr OwnFunction triangle(std::string_view name) {
  return {name, "x k?", [](Args& a) { return f(a[0].tensor(), integer_or(a[1], 0)); }};
}

Tensor call_tensordot(Args& a) {
  convert_lists({a.data(), &a[1]}, Use::computed, true);
  return tensordot(a[0].tensor(), a[1].tensor(), axis_or(a[2], 2));
}

Tensor call_asarray(Args& a) {
  if (!a[0].is<Tensor>()) return asarray(a[0].nested(), options(a[1]));
  const std::optional<DType> dtype = a[1].dtype();
  return dtype ? astype(a[0].tensor(), *dtype) : a[0].tensor();
}

/// With an equation, or with a list of labels after each operand.
Tensor call_einsum(Args& a) {
  if (a[0].is<std::string>()) return einsum(a[0].string(), tensors(a[1]));
  Value::List& rest = a[1].list();
  rest.insert(rest.begin(), std::move(a[0]));
  const auto labels = [](Value& list) {
    Labels all;
    for (const Value& item : list.list())
      all.push_back(item.is<Ellipsis>() ? ellipsis_label : item.integer());
    return all;
  };
  std::vector<Value*> values;
  for (std::size_t i = 0; i + 1 < rest.size(); i += 2) values.push_back(&rest[i]);
  convert_lists(values, Use::computed, true);
  std::vector<Labelled> operands;
  for (std::size_t i = 0; i + 1 < rest.size(); i += 2)
    operands.push_back({rest[i].tensor(), labels(rest[i + 1])});
  return einsum(std::move(operands),
                rest.size() % 2 == 0 ? std::nullopt : std::optional(labels(rest.back())));
}

Tensor call_arange(Args& a) {
  const Scalar step = a[2].is_none() ? 1 : a[2].scalar();
  if (a[1].is_none()) return arange(0, a[0].scalar(), step, options(a[3]));
  return arange(a[0].scalar(), a[1].scalar(), step, options(a[3]));
}

Tensor call_take(Args& a) {
  Tensor x = a[2].is_none() ? reshape(a[0].tensor(), {-1}) : a[0].tensor();
  return take(std::move(x), a[1].tensor(), axis_or(a[2], 0));
}

Tensor call_where(Args& a) {
  convert_lists({&a[1], &a[2]}, Use::computed);
  return where(compared(a[0]), a[1].operand(), a[2].operand());
}

Tensor call_clip(Args& a) {
  // Integer bounds need not fit.
  convert_lists({a.data(), &a[1], &a[2]}, Use::fractional);
  return clip(a[0].tensor(), bound(a[1]), bound(a[2]));
}

Tensor call_interp(Args& a) {
  // Places among integers stay exact, and only the result is rounded.
  std::optional<DType> dtype;
  for (const Value& each : a) {
    if (each.is<Tensor>() && is_floating(each.tensor_dtype()))
      dtype = result_type(dtype.value_or(each.tensor_dtype()), each.tensor_dtype());
  }
  convert_lists({a.data(), &a[1]}, Use::compared, true);
  Tensor fp = a[2].tensor_for(a[2].is_plain() && dtype == float64 ? dtype : std::nullopt);
  const DType result = result_type(result_type(dtype.value_or(fp.dtype()), fp.dtype()), 0.0);
  return astype(interp(a[0].tensor(), a[1].tensor(), std::move(fp)), result);
}

Tensor call_pad(Args& a) {
  return pad(a[0].tensor(), paddings(a[1]),
             choice<PadMode>(a[2], {"constant", "edge", "reflect", "wrap"}),
             a[3].is_none() ? 0 : a[3].scalar());
}

// clang-format off
constexpr auto kFunctions = std::to_array<OwnFunction>({
    unary<real>("real"), unary<imag>("imag"),
    {"where", "condition x1 x2", call_where},
    {"clip", "x min? max?", call_clip},
    {"tensordot", "x1 x2 axes?", call_tensordot},
    {"einsum", "equation *operands", call_einsum},

    unary<corrcoef>("corrcoef"),
    {"quantile", "x q axis? keepdims?",
     [](Args& a) { return quantile(a[0].tensor(), a[1].real(), a[2].axes(), {!a[3].is_none() && a[3].truth()}); }},
    {"cov", "x ddof?", [](Args& a) { return cov(a[0].tensor(), real_or(a[1], 1)); }},
    {"interp", "x xp fp", call_interp},
    {"diff", "x axis? n?",
     [](Args& a) { return diff(a[0].tensor(), axis_or(a[1], -1), axis_or(a[2], 1)); }},

    unary<matrix_transpose>("matrix_transpose"), unary<contiguous>("contiguous"),
    unary<copy>("copy"),
    along<squeeze>("squeeze"), along<expand_dims, 0>("expand_dims"), along<flip>("flip"),
    joining<concat>("concat"), joining<stack>("stack"),
    {"reshape", "x shape", [](Args& a) { return reshape(a[0].tensor(), a[1].shape()); }},
    {"permute_dims", "x axes", [](Args& a) { return permute_dims(a[0].tensor(), a[1].shape()); }},
    {"broadcast_to", "x shape", [](Args& a) { return broadcast_to(a[0].tensor(), a[1].shape()); }},
    {"diagonal", "x offset? axis1? axis2?", [](Args& a) {
       return diagonal(a[0].tensor(), integer_or(a[1], 0), axis_or(a[2], 0), axis_or(a[3], -1));
     }},
    {"select", "x axis index",
     [](Args& a) { return select(a[0].tensor(), a[1].axis(), a[2].integer()); }},
    {"take", "x indices axis?", call_take},
    {"take_along_axis", "x indices axis?",
     [](Args& a) { return take_along_axis(a[0].tensor(), a[1].tensor(), axis_or(a[2], -1)); }},
    {"index_add", "x indices values axis?", [](Args& a) {
       return index_add(a[0].tensor(), a[1].tensor(), a[2].operand(), axis_or(a[3], 0));
     }},
    {"moveaxis", "x source destination",
     [](Args& a) { return moveaxis(a[0].tensor(), a[1].axes(), a[2].axes()); }},
    {"repeat", "x repeats axis?",
     [](Args& a) { return repeat(a[0].tensor(), a[1].operand(), any_axis(a[2])); }},
    {"tile", "x repetitions", [](Args& a) { return tile(a[0].tensor(), a[1].shape()); }},
    {"roll", "x shift axis?", [](Args& a) { return roll(a[0].tensor(), a[1].shape(), a[2].axes()); }},
    triangle<tril>("tril"), triangle<triu>("triu"),
    {"pad", "x pad_width mode? constant_values?", call_pad},

    filled<zeros>("zeros"), filled<ones>("ones"), filled_like<zeros_like>("zeros_like"),
    filled_like<ones_like>("ones_like"),
    {"full", "shape fill_value dtype?",
     [](Args& a) { return full(a[0].shape(), a[1].scalar(), options(a[2])); }},
    {"full_like", "x fill_value dtype?",
     [](Args& a) { return full_like(a[0].tensor(), a[1].scalar(), options(a[2])); }},
    {"asarray", "x dtype?", call_asarray},
    {"astype", "x dtype", call_asarray},
    {"arange", "start stop? step? dtype?", call_arange},
    {"linspace", "start stop num dtype? endpoint?", [](Args& a) {
       return linspace(a[0].scalar(), a[1].scalar(), a[2].integer(), options(a[3]),
                       a[4].is_none() || a[4].truth());
     }},
    {"eye", "n_rows n_cols? k? dtype?", [](Args& a) {
       return eye(a[0].integer(), integer_or(a[1], a[0].integer()), integer_or(a[2], 0), options(a[3]));
     }},
});
// clang-format on

}  // namespace

std::span<const OwnFunction> own_functions() { return kFunctions; }

}  // namespace plait::expression
