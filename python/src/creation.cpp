// Making tensors, casting them and moving them.
#include "bindings.h"
#include "importing.h"

namespace plait::python {
namespace {

/// The object itself if nothing changes and no copy is asked for.
TensorObject converted(TensorLike x, const Options& options, bool must_copy) {
  const Alias* own = alias_in(x.object);
  if (own != nullptr && !must_copy && options.dtype.value_or(own->dtype()) == own->dtype() &&
      options.device.value_or(own->device()) == own->device()) {
    return nb::borrow(x.object);
  }
  const Tensor value = tensor_of(x.object, options);
  const DType dtype = options.dtype.value_or(value.dtype());
  const Device device = options.device.value_or(value.device());
  if (device != value.device())
    return nb::cast(like(x, astype(blocking([&] { return value.to(device); }), dtype)));
  // A copy that is recorded is a result, and shares no leaf's gradient.
  const bool is_recorded = must_copy && value.requires_grad();
  return nb::cast(like(x, astype(is_recorded ? copy(value) : detail::compacted(value), dtype)));
}

TensorObject as_array(TensorLike object, DTypeLike dtype, DeviceLike device,
                      std::optional<bool> must_copy) {
  if (Alias* array = alias_in(object.object);
      array != nullptr && !object.object.type().is(tensor_type))
    return as_array({nb::cast(array->twin())}, dtype, device, must_copy);
  const Options options = options_of(dtype, device);
  if (must_copy != false) {
    const Alias* own = alias_in(object.object);
    const bool is_scalar = own != nullptr && own->is_scalar();
    TensorObject x = converted(object, options, must_copy.has_value());
    return is_scalar ? nb::cast(array_of(tensor_of(x))) : std::move(x);
  }
  nb::object x = alias_in(object.object) != nullptr
                     ? nb::borrow(object.object)
                     : nb::cast(borrow_object(object.object).shared());
  const Alias& own = *alias_in(x);
  if (options.dtype.value_or(own.dtype()) != own.dtype() ||
      options.device.value_or(own.device()) != own.device()) {
    throw ValueError("asarray: another dtype or device needs a copy");
  }
  return x;
}

/// Defines a function whose last parameters are `dtype` and `device`.
template <class Scope, class Function, class... Extra>
void def_maker(Scope& scope, const char* name, const char* doc, Function function,
               const Extra&... extra) {
  scope.def(name, function, extra..., "dtype"_a = nb::none(), nb::kw_only(),
            "device"_a = nb::none(), doc);
}

/// Typed data keeps its type.
Alias filled_with(const Shape& shape, ScalarLike value, const Options& options) {
  const Tensor given = tensor_of(converted({value.object}, options, false));
  if (!is_weak_number(value.object)) return array_of(broadcast_to(given, shape));
  return array_of(full(shape, *value, {given.dtype(), given.device()}));
}

void bind_filling(nb::module_& m) {
  const auto def_filled = [&](const char* name, Tensor (*make)(const Shape&, const Options&),
                              const char* doc) {
    def_maker(
        m, name, doc,
        [make](ShapeLike shape, DTypeLike dtype, DeviceLike device) {
          return array_of(make(*shape, options_of(dtype, device)));
        },
        "shape"_a);
  };
  const auto def_like = [&](const char* name, Tensor (*make)(const Tensor&, const Options&),
                            const char* doc) {
    def_maker(
        m, name, doc,
        [make](TensorLike x, DTypeLike dtype, DeviceLike device) {
          return array_of(make(*x, options_of(dtype, device)));
        },
        "x"_a);
  };
  def_filled("zeros", zeros, "A tensor of zeros.");
  def_filled("ones", ones, "A tensor of ones.");
  def_filled(
      "empty", empty,
      "A tensor to be written to. It holds zeros, which cost nothing until they are needed.");
  def_like("zeros_like", zeros_like, "Zeros with the shape, dtype and device of `x`.");
  def_like("ones_like", ones_like, "Ones with the shape, dtype and device of `x`.");
  def_like("empty_like", empty_like, "As `zeros_like`.");
  def_maker(
      m, "full", "A tensor with one value everywhere.",
      [](ShapeLike shape, ScalarLike value, DTypeLike dtype, DeviceLike device) {
        return filled_with(*shape, value, options_of(dtype, device));
      },
      "shape"_a, "fill_value"_a);
  def_maker(
      m, "full_like", "One value, with the shape, dtype and device of `x`.",
      [](TensorLike x, ScalarLike value, DTypeLike dtype, DeviceLike device) {
        const Tensor like = zeros_like(*x, options_of(dtype, device));
        return filled_with(like.shape(), value, {like.dtype(), like.device()});
      },
      "x"_a, "fill_value"_a);
}

/// Ends of a wider float than the default one give their dtype to the numbers between them.
Options spanning(std::initializer_list<nb::handle> ends, Options options) {
  if (options.dtype || std::ranges::all_of(ends, is_weak_number)) return options;
  const DType own = result_dtype(ends);
  if (own != float64 && own != complex128) return options;
  options.dtype = widest(own, options.device ? *options.device : default_device());
  return options;
}

void bind_patterns(nb::module_& m) {
  def_maker(
      m, "arange",
      "`start`, `start + step` and so on, short of `stop`. With one number, from zero up to it.",
      [](ScalarLike start, ScalarLike stop, ScalarLike step, DTypeLike dtype, DeviceLike device) {
        const bool has_stop = !stop.object.is_none();
        const ScalarLike end = has_stop ? stop : start;
        const std::array numbers{has_stop ? *start : 0, *end, *step};
        return arange(numbers[0], numbers[1], numbers[2],
                      spanning({start.object, end.object, step.object}, options_of(dtype, device)));
      },
      "start"_a, "stop"_a = nb::none(), "step"_a = 1);
  def_maker(
      m, "linspace",
      "`num` evenly spaced numbers from `start` to `stop`, or to one step short of it.",
      [](ScalarLike start, ScalarLike stop, std::int64_t num, bool endpoint, DTypeLike dtype,
         DeviceLike device) {
        const std::array ends{*start, *stop};
        return linspace(ends[0], ends[1], num,
                        spanning({start.object, stop.object}, options_of(dtype, device)), endpoint);
      },
      "start"_a, "stop"_a, "num"_a = 50, "endpoint"_a = true);
  def_maker(
      m, "eye", "Ones on the diagonal that lies `k` above the main one, and zeros elsewhere.",
      [](std::int64_t rows, std::optional<std::int64_t> columns, Offset k, DTypeLike dtype,
         DeviceLike device) {
        return eye(rows, columns.value_or(rows), *k, options_of(dtype, device));
      },
      "n_rows"_a, "n_cols"_a = nb::none(), "k"_a = 0);
  m.def(
      "tril", [](TensorLike x, Offset k) { return tril(*x, *k); }, "x"_a, "k"_a = 0,
      "Each matrix with zeros above diagonal `k`.");
  m.def(
      "triu", [](TensorLike x, Offset k) { return triu(*x, *k); }, "x"_a, "k"_a = 0,
      "Each matrix with zeros below diagonal `k`.");
  m.def(
      "meshgrid",
      [](const nb::args& vectors, std::string_view indexing) {
        return tensor_tuple(
            meshgrid(tensors_in(vectors, Use::apart), choice<Indexing>(indexing, {"xy", "ij"})));
      },
      "arrays"_a, "indexing"_a = "xy",
      "A grid with an axis for each vector, and each vector's values all over it.");
}

void bind_random(nb::module_& m) {
  using random::Generator;
  const auto shape_of = [](ShapeLike size) { return size.optional().value_or(Shape()); };
  nb::class_<Generator> type(m, "Generator",
                             "A seeded stream of Philox numbers, the same on every device.");
  type.def(nb::init<std::uint64_t, std::uint64_t>(), "seed"_a, "position"_a = 0)
      .def_prop_ro("seed", &Generator::seed)
      .def_prop_ro("position", &Generator::position, "How many numbers have been drawn.")
      .def("__reduce__", [](const Generator& self) {
        return nb::make_tuple(nb::type<Generator>(), nb::make_tuple(self.seed(), self.position()));
      });
  m.def("_default_generator", random::default_generator, nb::rv_policy::reference);
  m.def("_seed", random::seed);
  def_maker(
      type, "random", "Floats from [0, 1).",
      [=](Generator& self, ShapeLike size, DTypeLike dtype, DeviceLike device) {
        return self.uniform(shape_of(size), options_of(dtype, device));
      },
      "size"_a = nb::none());
  def_maker(
      type, "uniform", "Floats from [low, high).",
      [=](Generator& self, double low, double high, ShapeLike size, DTypeLike dtype,
          DeviceLike device) {
        return self.uniform(shape_of(size), low, high, options_of(dtype, device));
      },
      "low"_a = 0.0, "high"_a = 1.0, "size"_a = nb::none());
  def_maker(
      type, "standard_normal",
      "Normally distributed floats, with a mean of 0 and a deviation of 1.",
      [=](Generator& self, ShapeLike size, DTypeLike dtype, DeviceLike device) {
        return self.normal(shape_of(size), options_of(dtype, device));
      },
      "size"_a = nb::none());
  def_maker(
      type, "normal", "Normally distributed floats.",
      [=](Generator& self, double loc, double scale, ShapeLike size, DTypeLike dtype,
          DeviceLike device) {
        return self.normal(shape_of(size), loc, scale, options_of(dtype, device));
      },
      "loc"_a = 0.0, "scale"_a = 1.0, "size"_a = nb::none());
  def_maker(
      type, "integers", "Integers from [low, high), or with one bound from zero up to it.",
      [=](Generator& self, Offset low, Like<std::int64_t, "int | None"> high, ShapeLike size,
          DTypeLike dtype, DeviceLike device) {
        // The open end may be 2^64, so it is closed while it is still Python's integer.
        const auto whole = [](nb::handle x) {
          nb::object index = nb::steal(PyNumber_Index(x.ptr()));
          if (!index.is_valid()) throw nb::python_error();
          return index;
        };
        const bool has_both = !high.object.is_none();
        const nb::object first = has_both ? whole(low.object) : nb::int_(0);
        const nb::object end = whole(has_both ? high.object : low.object);
        if (first >= end) {
          throw ValueError(
              nb::str("integers: there are none from {} up to {}").format(first, end).c_str());
        }
        return self.integers_inclusive(shape_of(size), scalar_of(first, false),
                                       scalar_of(end - nb::int_(1), false),
                                       options_of(dtype, device));
      },
      "low"_a, "high"_a = nb::none(), "size"_a = nb::none());
  def_maker(
      type, "permutation",
      "The numbers from 0 up to `x`, or the rows of a tensor, in a random order.",
      [](Generator& self, TensorLike x, DTypeLike dtype, DeviceLike device) {
        const Tensor rows = tensor_of(converted(x, options_of(dtype, device), false));
        return blocking([&] {
          if (rows.ndim() > 0) return rows[self.permutation(rows.shape(0), rows.device())];
          return self.permutation(rows.item<std::int64_t>(), {rows.dtype(), rows.device()});
        });
      },
      "x"_a);
}

}  // namespace

void bind_creation(nb::module_& m, TensorClass& tensor) {
  m.def(
      "asarray",
      [](TensorLike object, DTypeLike dtype, DeviceLike device, std::optional<bool> must_copy,
         bool requires_grad) -> TensorObject {
        TensorObject x = as_array(object, dtype, device, must_copy);
        return requires_grad ? nb::cast(array_of(detach(tensor_of(x)).set_requires_grad()))
                             : std::move(x);
      },
      "obj"_a, "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none(),
      "copy"_a = nb::none(), "requires_grad"_a = false,
      "A tensor from numbers, lists or another library's array. That is copied, unless `copy` is "
      "False. With `requires_grad` it is a new leaf.");
  def_with_method(
      m, tensor, "astype",
      [](TensorLike x, DTypeLike dtype, bool copy, DeviceLike device) {
        return converted(x, {*dtype, device.optional()}, copy);
      },
      "dtype"_a, nb::kw_only(), "copy"_a = true, "device"_a = nb::none(),
      "The values cast to a dtype. Floats become integers by truncating and saturating, with NaN "
      "as 0.");
  const auto to_device = [](TensorLike self, DeviceLike device, nb::handle stream) {
    if (!stream.is_none())
      throw ValueError("to_device: plait orders its copies itself, and takes no stream");
    return converted(self, *device, false);
  };
  for (const char* name : {"to", "to_device"}) {
    tensor.def(name, to_device, "device"_a, nb::kw_only(), "stream"_a = nb::none(),
               "The same values on a device; this tensor itself if it is there.");
  }
  m.def("_operands", [](TensorsLike objects) { return tensor_tuple(*objects); });
  bind_filling(m);
  bind_patterns(m);
  bind_random(m);
}

}  // namespace plait::python
