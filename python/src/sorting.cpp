// Sorting in place, and the functions of sorting and sets that give several tensors. `_results.py`
// names their parts.
#include "bindings.h"

namespace plait::python {
namespace {

template <Unique function(Tensor)>
TensorTuple unique_parts(TensorLike x) {
  const Unique found = blocking([value = *x] { return function(value); });
  std::vector parts{found.values, found.indices, found.inverse_indices, found.counts};
  std::erase_if(parts, [](const Tensor& part) { return !part.has_value(); });
  return tensor_tuple(parts);
}

}  // namespace

void bind_sorting(nb::module_& m, TensorClass& tensor) {
  tensor.def(
      "sort",
      [](Alias& self, int axis) { writing([&] { self.write({}, sort(self.value(), axis)); }); },
      "axis"_a = -1, "Sorts this tensor along an axis.");
  m.def("_top_k", [](TensorLike x, std::int64_t k, int axis, bool largest) {
    auto [values, indices] = blocking([&, value = *x] {
      return top_k(value, k, axis, largest ? Order::descending : Order::ascending);
    });
    return tensor_tuple(std::array{values, indices});
  });

  def_with_method(
      m, tensor, "nonzero",
      [](TensorLike x) {
        return tensor_tuple(
            blocking([value = compared_tensor(x.object)] { return nonzero(value); }));
      },
      "For each axis, the coordinates of the elements that are not zero.");
  m.def("_unique_all", unique_parts<unique_all>);
  m.def("_unique_counts", unique_parts<unique_counts>);
  m.def("_unique_inverse", unique_parts<unique_inverse>);
}

}  // namespace plait::python
