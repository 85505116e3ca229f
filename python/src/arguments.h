// Python's objects as the library's arguments, and its results as Python's objects.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <plait/detail/alias.h>
#include <plait/plait.h>

#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "blocking.h"

namespace nb = nanobind;

namespace plait::python {

using detail::Alias;
using namespace nb::literals;

inline PyTypeObject* tensor_type = nullptr;

/// Null unless the object is a `plait.Tensor`.
inline Alias* alias_in(nb::handle object) {
  if (Py_TYPE(object.ptr()) != tensor_type) return nullptr;
  if (!nb::inst_ready(object)) throw nb::type_error("Tensor: make one with asarray");
  await_writer();
  return nb::inst_ptr<Alias>(object);
}

/// Has shared memory read in place, rather than copied, until the end of a call.
void read_in_place_until(nb::detail::cleanup_list& end) noexcept;

/// Whether it is one of Python's own numbers, which are weak. NumPy's have a dtype, and keep it.
bool is_weak_number(nb::handle object);
/// An integer past 64 bits becomes a float if `may_round`, and otherwise raises OverflowError.
Scalar scalar_of(nb::handle object, bool may_round);

/// Whether `tensor_of` knows the object's type.
bool is_tensor_like(nb::handle object);
/// A tensor's value as it is, or a copy of other data made with `options`.
Tensor tensor_of(nb::handle object, const Options& options = {});

/// The device of the first that is a tensor. Other data beside it goes there too.
Options device_among(std::initializer_list<nb::handle> objects);
std::pair<Operand, Operand> operands_of(nb::handle a, nb::handle b, const Options& options);

[[noreturn]] void fail_type(std::string_view wanted, nb::handle found);

nb::handle dtype_object(DType dtype);
nb::tuple tuple_of(const Shape& shape);

/// Each throws TypeError if the object is nothing of the kind.
template <class T>
T convert(nb::handle object);

template <std::size_t size>
struct TypeName {
  constexpr TypeName(const char (&literal)[size]) {  // NOLINT(*-avoid-c-arrays)
    std::copy_n(literal, size, text);
  }
  char text[size]{};  // NOLINT(*-avoid-c-arrays)
};

/// A parameter that takes any object. `*x` converts it, and says what is wrong if it cannot;
/// `name` is its type in the stubs.
template <class T, TypeName name>
struct Like {
  nb::handle object;

  T operator*() const { return convert<T>(object); }
  std::optional<T> optional() const {
    return object.is_none() ? std::nullopt : std::optional<T>(**this);
  }
};

using TensorLike = Like<Tensor, "plait._types.TensorLike">;
using MaybeTensor = Like<Tensor, "plait._types.TensorLike | None">;
using TensorsLike = Like<std::vector<Tensor>, "collections.abc.Iterable[plait._types.TensorLike]">;
using ScalarLike = Like<Scalar, "complex | plait._types.TensorLike">;
using Offset = Like<std::int64_t, "int">;
using ShapeLike = Like<Shape, "plait._types.ShapeLike">;
using AxesLike = Like<Axes, "plait._types.ShapeLike">;
using DTypeLike = Like<DType, "plait._types.DTypeLike">;
using DeviceLike = Like<Device, "Device | str">;

template <>
Tensor convert(nb::handle object);
template <>
std::vector<Tensor> convert(nb::handle object);
template <>
Scalar convert(nb::handle object);
/// Past 64 bits it is clamped: as far out of range for an index, and as good for a bound or offset.
template <>
std::int64_t convert(nb::handle object);
template <>
Shape convert(nb::handle object);
template <>
Axes convert(nb::handle object);
template <>
DType convert(nb::handle object);
template <>
Device convert(nb::handle object);

inline Options options_of(DTypeLike dtype, DeviceLike device) {
  return {dtype.optional(), device.optional()};
}

/// Both as tensors, on the device of whichever is one already.
inline std::pair<Tensor, Tensor> tensors_of(TensorLike a, TensorLike b) {
  const Options options = device_among({a.object, b.object});
  return {tensor_of(a.object, options), tensor_of(b.object, options)};
}

/// The position of a string among `choices`, as an enumerator. Raises ValueError for any other.
int position_among(std::string_view given, std::initializer_list<std::string_view> choices);
template <class Enum>
Enum choice(std::string_view given, std::initializer_list<std::string_view> choices) {
  return static_cast<Enum>(position_among(given, choices));
}

/// Even with no axes it is no scalar, and `+=` changes it in place.
inline Alias array_of(Tensor x) {
  Alias alias(std::move(x));
  alias.make_array();
  return alias;
}

/// A copy of a scalar is one, and a copy of an array is not.
inline Alias like(TensorLike original, Tensor copy) {
  const Alias* alias = alias_in(original.object);
  return alias != nullptr && alias->is_scalar() ? Alias(std::move(copy))
                                                : array_of(std::move(copy));
}

/// A `plait.Tensor`, for results that may be an argument itself.
using TensorObject = nb::typed<nb::object, Alias>;
using TensorTuple = nb::typed<nb::tuple, Alias, nb::ellipsis>;

template <class Items>
TensorTuple tensor_tuple(Items&& items) {
  nb::list list;
  for (auto& item : items) list.append(Alias(std::move(item)));
  return nb::tuple(list);
}

}  // namespace plait::python

namespace nanobind::detail {

template <class T, plait::python::TypeName name>
struct type_caster<plait::python::Like<T, name>> {
  using Parameter = plait::python::Like<T, name>;
  NB_TYPE_CASTER(Parameter, const_name(name.text))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* cleanup) noexcept {
    using namespace plait::python;
    value.object = source;
    if (Py_TYPE(source.ptr()) == tensor_type && cleanup != nullptr && !is_being_written &&
        inst_ready(source) && inst_ptr<Alias>(source)->is_shared()) {
      read_in_place_until(*cleanup);
    }
    return true;
  }
};

template <>
struct type_caster<plait::Tensor> {
  static constexpr auto Name = const_name<plait::detail::Alias>();

  static handle from_cpp(plait::Tensor value, rv_policy /*policy*/,
                         cleanup_list* cleanup) noexcept {
    using plait::detail::Alias;
    return make_caster<Alias>::from_cpp(Alias(std::move(value)), rv_policy::move, cleanup);
  }
};

template <>
struct type_caster<plait::DType> {
  static constexpr auto Name = const_name("dtype");

  static handle from_cpp(plait::DType value, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return plait::python::dtype_object(value).inc_ref();
  }
};

}  // namespace nanobind::detail
