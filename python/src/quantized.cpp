#include "quantized.h"

#include <nanobind/stl/map.h>

#include "bindings.h"

namespace plait::python {
namespace {

using Parts = Like<Tensor, "collections.abc.Mapping[str, plait._types.TensorLike]">;
using Rows = Like<Tensor, "int | slice | plait._types.TensorLike">;

void construct(Quantized* self, std::string_view format, Parts given, DTypeLike dtype) {
  std::map<std::string, Tensor> parts;
  for (const auto [name, part] : nb::cast<nb::dict>(nb::handle(&PyDict_Type)(given.object)))
    parts.emplace(nb::str(name).c_str(), copy(tensor_of(part)));
  const DType unpacked = dtype.optional().value_or(float32);
  std::construct_at(self, blocking([&] { return Quantized(format, parts, unpacked); }));
}

/// Each part takes the subscript as a tensor does.
nb::object rows_of(nb::handle self, Rows rows) {
  if (PyTuple_Check(rows.object.ptr()) || nb::cast<const Quantized&>(self).ndim() < 2)
    throw IndexError(
        "index: quantised weights are picked by rows; dequantize them for other subscripts");
  nb::dict parts;
  for (const auto [name, part] : nb::cast<nb::dict>(self.attr("parts")()))
    parts[name] = part[nb::make_tuple(rows.object, nb::slice(nb::none(), nb::none(), nb::none()))];
  return self.type()(self.attr("format"), parts, self.attr("dtype"));
}

nb::object values_of(const Quantized& self) { return nb::cast(dequantize(self)); }

void bind_class(nb::module_& m) {
  nb::class_<Quantized> type(
      m, "Quantized", nb::is_final(),
      "Floats that stay packed in a format of a few bits each. `quantize` and `load` make them.\n\n"
      "It never changes, and goes wherever a tensor is read, as `dequantize` of it.");
  quantized_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  type.def("__init__", construct, "format"_a, "parts"_a, "dtype"_a = nb::none(),
           "From what `parts` gave.")
      .def_prop_ro("format", &Quantized::format, "Such as 'q4_0'.")
      .def_prop_ro("shape",
                   [](const Quantized& self) -> nb::typed<nb::tuple, int, nb::ellipsis> {
                     return tuple_of(self.shape());
                   })
      .def_prop_ro("ndim", &Quantized::ndim)
      .def_prop_ro("size", &Quantized::size)
      .def_prop_ro("dtype", &Quantized::dtype, "What it unpacks to.")
      .def_prop_ro("device", &Quantized::device)
      .def_prop_ro("nbytes", &Quantized::nbytes, "The memory that it takes.")
      .def_prop_ro("T", &Quantized::T, "The transposed values, pending, as in `x @ w.T`.")
      .def_prop_ro("mT", [](const Quantized& self) { return matrix_transpose(self); })
      .def("parts", &Quantized::parts,
           "The tensors that it is made of, such as 'codes' and 'scales'.")
      .def(
          "to",
          [](const Quantized& self, DeviceLike device) {
            return blocking([&, target = *device] { return self.to(target); });
          },
          "device"_a, "The same, still packed, on that device.")
      .def(
          "astype", [](const Quantized& self, DTypeLike dtype) { return self.to(*dtype); },
          "dtype"_a, "The same bytes, unpacking to another real floating dtype.")
      .def("__getitem__", rows_of, "rows"_a,
           nb::sig(
               "def __getitem__(self, rows: int | slice | plait._types.TensorLike) -> Quantized"))
      .def("__len__", [](const Quantized& self) { return nb::len(values_of(self)); })
      .def(
          "__array__",
          [](const Quantized& self, nb::handle dtype, nb::handle copy) {
            return values_of(self).attr("__array__")(dtype, copy);
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none(),
          nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> "
                  "typing.Any"))
      .def(
          "__reduce__",
          [](nb::handle self) {
            return nb::make_tuple(
                self.type(),
                nb::make_tuple(self.attr("format"), self.attr("parts")(), self.attr("dtype")));
          },
          nb::sig("def __reduce__(self) -> tuple[typing.Any, ...]"))
      .def("__repr__", [](nb::handle self) {
        return nb::str(
                   "Quantized({0.format!r}, shape={0.shape}, dtype={0.dtype}, device='{0.device}')")
            .format(self);
      });
  for (const char* name : {"__matmul__", "__rmatmul__", "__add__", "__radd__", "__sub__",
                           "__rsub__", "__mul__", "__rmul__", "__truediv__"}) {
    type.def(name, [name](const Quantized& self, TensorLike other) -> TensorObject {
      return values_of(self).attr(name)(other.object);
    });
  }
}

}  // namespace

void bind_quantized(nb::module_& m) {
  bind_class(m);
  m.def(
      "quantize",
      [](TensorLike x, std::string_view format) {
        return blocking([&, values = *x] { return quantize(values, format); });
      },
      "x"_a, "format"_a,
      "Rounds floats to 'q8_0', 'q4_0', 'q4_1', 'q5_0' or 'q5_1', in blocks of 32 along the last\n"
      "axis; to 'q4_k', 'q5_k' or 'q6_k', in blocks of 256; or to 'f8_e4m3' or 'f8_e5m2'.");
  m.def(
      "dequantize", [](TensorLike weights) { return *weights; }, "weights"_a,
      "The values of a `Quantized`, pending: a product computes them in passing, and stores "
      "none.\n\n"
      "A tensor is given as it is.");
}

}  // namespace plait::python
