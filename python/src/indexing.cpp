#include "bindings.h"

namespace plait::python {
namespace {

using Key = Like<std::vector<Index>, "typing.Any">;

Index index_of(nb::handle entry, Device device) {
  PyObject* const own = entry.ptr();
  if (PyLong_CheckExact(own)) return convert<std::int64_t>(entry);
  if (entry.is_none()) return newaxis;
  if (own == Py_Ellipsis) return ellipsis;
  if (PySlice_Check(own)) {
    const auto bound = [](nb::handle given) {
      return given.is_none() ? std::nullopt : std::optional(convert<std::int64_t>(given));
    };
    const auto* slice = reinterpret_cast<PySliceObject*>(own);
    return Slice(bound(slice->start), bound(slice->stop), bound(slice->step).value_or(1));
  }
  if (PyIndex_Check(own) != 0 && PySequence_Check(own) == 0 && !PyBool_Check(own))
    return convert<std::int64_t>(entry);
  if (!is_tensor_like(entry)) {
    throw IndexError(
        std::string("index: a subscript holds integers, slices, None, ... and tensors, not ") +
        Py_TYPE(own)->tp_name);
  }
  Tensor indices = tensor_of(entry, device);
  const bool is_empty_list = indices.size() == 0 && (PyList_Check(own) || PyTuple_Check(own));
  return is_empty_list ? astype(std::move(indices), int32) : std::move(indices);
}

std::vector<Index> indices_of(nb::handle key, Device device) {
  std::vector<Index> indices;
  if (!PyTuple_Check(key.ptr())) return {index_of(key, device)};
  indices.reserve(nb::len(key));
  for (const nb::handle entry : nb::borrow<nb::tuple>(key))
    indices.push_back(index_of(entry, device));
  return indices;
}

bool has_tensors(const std::vector<Index>& indices) {
  return std::ranges::count(indices, Index::Kind::tensor, &Index::kind) > 0;
}

/// NumPy's `argmax` and the like give plain integers, so `x[argmax(y)]` must be a view here too.
/// That takes reading them, unless the result is one element, which is a copy in any case.
/// Gives false if one cannot be read, since it differs between the examples of `vmap`.
bool read_single_positions(std::vector<Index>& indices, int rank) {
  const auto is_position = [](const Index& index) {
    if (index.kind() != Index::Kind::tensor) return index.kind() == Index::Kind::integer;
    return index.tensor().ndim() == 0 && is_integer(index.tensor().dtype());
  };
  if (std::ssize(indices) == rank && std::ranges::all_of(indices, is_position)) return true;
  bool are_read = true;
  for (Index& index : indices) {
    if (index.kind() != Index::Kind::tensor || !is_position(index)) continue;
    if (detail::has_examples(index.tensor())) {
      are_read = false;
    } else {
      index = convert<std::int64_t>(nb::cast(index.tensor()));
    }
  }
  return are_read;
}

/// Spares a loop over a GPU's elements a kernel and a wait for each.
void fetch_neighbours(const Alias& self, std::span<const Index> indices) {
  if (const auto fetch = self.fetch_of_neighbours(indices)) blocking(fetch, Watch::no);
}

Alias get_item(Alias& self, Key key) {
  await_writer();
  const int rank = self.shape().size();
  std::vector<Index> indices = indices_of(key.object, self.device());
  const bool are_read = read_single_positions(indices, rank);
  await_writer();
  fetch_neighbours(self, indices);
  await_writer();
  if (!has_tensors(indices)) return self[indices];
  const detail::ReadInPlace in_place;
  Alias picked(
      blocking([&, x = self.value()] { return detail::compacted(subscript(x, indices)); }));
  // In a loop it would be a view, and a write to it would not be lost.
  if (!are_read) {
    picked.forbid_writes(
        "under vmap x[i] is a copy if i is mapped; assign to x[i] or x[i, j] themselves, as in "
        "x[i] = x[i] + y");
  }
  return picked;
}

void set_item(Alias& self, Key key, TensorLike value) {
  await_writer();
  const Options options(self.dtype(), self.device());
  const std::vector<Index> indices = indices_of(key.object, self.device());
  // `x[1:] += y` ends by assigning the view, which has been written to, to its own place.
  const Alias* source = alias_in(value.object);
  if (source != nullptr && !has_tensors(indices) && source->is_part_of(self, indices)) return;

  if (source == nullptr || source->held_number()) fetch_neighbours(self, indices);
  await_writer();
  const Operand operand = is_weak_number(value.object)
                              ? Operand(scalar_of(value.object, !is_integer(self.dtype())))
                              : Operand(tensor_of(value.object, options));
  writing([&] { self.write(indices, operand); }, watch_for(self.device()));
}

}  // namespace

void bind_indexing(nb::module_& m, TensorClass& tensor) {
  tensor.def("__getitem__", get_item, "key"_a.none())
      .def("__setitem__", set_item, "key"_a.none(), "value"_a)
      .def(
          "fill", [](Alias& self, TensorLike value) { set_item(self, {nb::ellipsis()}, value); },
          "value"_a, "Sets every element.")
      .def("__iter__",
           [](TensorLike self) {
             // Ending on an IndexError would cost more than a short loop does.
             const nb::object rows = nb::handle(&PyRange_Type)(nb::len(self.object));
             static PyMethodDef subscript{"__getitem__", PyObject_GetItem, METH_O, nullptr};
             const nb::object row_at = nb::steal(PyCFunction_New(&subscript, self.object.ptr()));
             if (!row_at.is_valid()) nb::raise_python_error();
             return nb::steal<nb::typed<nb::iterator, Alias>>(
                 nb::handle(&PyMap_Type)(row_at, rows).release());
           })
      .def("__contains__", [](TensorLike self, TensorLike value) {
        auto [a, b] = operands_of(self.object, value.object, Use::compared);
        return blocking(
            [found = any(equal(std::move(a), std::move(b)))] { return found.item<bool>(); });
      });

  def_with_method(
      m, tensor, "take",
      [](TensorLike x, TensorLike indices, std::optional<int> axis) {
        const auto operands = tensors_of(x, indices, Use::apart);
        return blocking([&] {
          return take(axis ? operands.first : reshape(operands.first, {-1}), operands.second,
                      axis.value_or(0));
        });
      },
      "indices"_a, "axis"_a = nb::none(),
      "The elements at `indices` along an axis, or of the flattened tensor.");
  m.def(
      "take_along_axis",
      [](TensorLike x, TensorLike indices, int axis) {
        return blocking([&, operands = tensors_of(x, indices, Use::apart)] {
          return take_along_axis(operands.first, operands.second, axis);
        });
      },
      "x"_a, "indices"_a, "axis"_a = -1,
      "Picks along an axis, with an index for each element of the result.");
  m.def(
      "index_add",
      [](TensorLike x, TensorLike indices, TensorLike values, int axis) {
        const Options beside = device_among({x.object, values.object, indices.object});
        const Operands terms({x.object, values.object}, beside.device);
        return blocking(
            [axis, base = terms.tensor(x.object), added = terms.operand(values.object),
             picks = Operands({indices.object}, beside.device).tensor(indices.object, Use::apart)] {
              return index_add(base, picks, added, axis);
            });
      },
      "x"_a, "indices"_a, "values"_a, "axis"_a = 0,
      "A new tensor: `x` with `values` added at `indices` along an axis. Repeated indices add up.");
}

}  // namespace plait::python
