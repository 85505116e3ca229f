// Sorting, searching and sets. `_results.py` names the parts of those that give several tensors.
#include "bindings.h"

namespace plait::python {
namespace {

Order order_of(bool descending) { return descending ? Order::descending : Order::ascending; }

/// Every sort is stable.
template <Tensor function(Tensor, int, Order), Use use>
Tensor sorted(TensorLike x, std::optional<int> axis, bool descending, bool /*stable*/) {
  return blocking([&, value = Operands{x.object}.tensor(x.object, use)] {
    return function(axis ? value : reshape(value, {-1}), axis.value_or(0), order_of(descending));
  });
}

template <Unique function(Tensor)>
TensorTuple unique_parts(TensorLike x) {
  const Unique found = blocking([value = *x] { return function(value); });
  std::vector parts{found.values, found.indices, found.inverse_indices, found.counts};
  std::erase_if(parts, [](const Tensor& part) { return !part.has_value(); });
  return tensor_tuple(parts);
}

}  // namespace

void bind_sorting(nb::module_& m, TensorClass& tensor) {
  m.def("sort", sorted<sort, Use::apart>, "x"_a, "axis"_a.none() = -1, nb::kw_only(),
        "descending"_a = false, "stable"_a = true,
        "A copy that is sorted along an axis. NaN counts as the largest number.");
  def_with_method(m, tensor, "argsort", sorted<argsort, Use::compared>, "axis"_a.none() = -1,
                  nb::kw_only(), "descending"_a = false, "stable"_a = true,
                  "The positions that would sort along an axis. Equal elements keep their order.");
  tensor.def(
      "sort",
      [](Alias& self, int axis) { writing([&] { self.write({}, sort(self.value(), axis)); }); },
      "axis"_a = -1, "Sorts this tensor along an axis.");
  m.def("_top_k", [](TensorLike x, std::int64_t k, int axis, bool largest) {
    auto [values, indices] =
        blocking([&, value = *x] { return top_k(value, k, axis, order_of(largest)); });
    return tensor_tuple(std::array{values, indices});
  });

  m.def(
      "searchsorted",
      [](TensorLike x1, TensorLike x2, std::string_view side, TensorLike sorter) {
        const Operands both{x1.object, x2.object};
        const Tensor haystack = both.tensor(x1.object, Use::compared);
        const Operand needles = both.operand(x2.object, Use::compared);
        const auto order = sorter.object.is_none()
                               ? std::nullopt
                               : std::optional(tensor_of(sorter.object, haystack.device()));
        return blocking([&, which = choice<Side>(side, {"left", "right"})] {
          return searchsorted(haystack, needles, which, order);
        });
      },
      "x1"_a, "x2"_a, "side"_a = "left", "sorter"_a = nb::none(),
      "Where each element of x2 would go in the sorted vector x1.");
  def_with_method(
      m, tensor, "nonzero",
      [](TensorLike x) {
        return tensor_tuple(
            blocking([value = compared_tensor(x.object)] { return nonzero(value); }));
      },
      "For each axis, the coordinates of the elements that are not zero.");
  m.def(
      "isin",
      [](TensorLike x1, TensorLike x2, bool invert) {
        Tensor found = blocking([operands = operands_of(x1.object, x2.object, Use::compared)] {
          return isin(operands.first, operands.second);
        });
        return invert ? !std::move(found) : found;
      },
      "x1"_a, "x2"_a, nb::kw_only(), "invert"_a = false,
      "Whether each element of x1 equals any of x2.");

  m.def(
      "unique_values",
      [](TensorLike x) { return blocking([value = *x] { return unique_values(value); }); }, "x"_a,
      "The distinct elements, sorted. Each NaN is distinct.");
  m.def("_unique_all", unique_parts<unique_all>);
  m.def("_unique_counts", unique_parts<unique_counts>);
  m.def("_unique_inverse", unique_parts<unique_inverse>);
}

}  // namespace plait::python
