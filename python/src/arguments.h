// Python's objects as the library's arguments, and its results as Python's objects.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <plait/detail/alias.h>
#include <plait/detail/use.h>
#include <plait/plait.h>

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "blocking.h"

namespace nb = nanobind;

namespace plait::python {

using detail::Alias;
using detail::Number;
using detail::Use;
using namespace nb::literals;

inline PyTypeObject* tensor_type = nullptr;

/// The arrays of `plait.numpy` are of classes that derive from it.
inline bool is_tensor(PyObject* object) {
  const PyTypeObject* type = Py_TYPE(object);
  while (type != tensor_type && type != nullptr) type = type->tp_base;
  return type != nullptr;
}

/// Null unless the object is a `plait.Tensor`.
inline Alias* alias_in(nb::handle object) {
  if (!is_tensor(object.ptr())) return nullptr;
  if (!nb::inst_ready(object)) throw nb::type_error("Tensor: make one with asarray");
  await_writer();
  return nb::inst_ptr<Alias>(object);
}

/// A new `plait.Tensor` of what `make` gives, which is built in place.
template <class Make>
PyObject* new_tensor(const Make& make, nb::handle type = tensor_type) {
  nb::object object = nb::inst_alloc(type);
  new (nb::inst_ptr<Alias>(object)) Alias(make());
  nb::inst_mark_ready(object);
  return object.release().ptr();
}

/// Has shared memory read in place, rather than copied, until the end of a call.
void read_in_place_until(nb::detail::cleanup_list& end) noexcept;

/// Whether it is one of Python's own numbers, which are weak. NumPy's have a dtype, and keep it.
bool is_weak_number(nb::handle object);
/// An integer past 64 bits becomes a float if `may_round`, and otherwise raises OverflowError.
Scalar scalar_of(nb::handle object, bool may_round);

/// Whether it is a list, a tuple or a range.
bool is_list(nb::handle object);
/// Whether it is one of Python's numbers or lists, which have no dtype of their own.
inline bool is_plain(nb::handle object) { return is_weak_number(object) || is_list(object); }

/// Whether `tensor_of` knows the object's type.
bool is_tensor_like(nb::handle object);
/// A tensor's value as it is, or a copy of other data made with `options`.
Tensor tensor_of(nb::handle object, const Options& options = {});

/// The device of the first that is a tensor. Other data beside it goes there too.
Options device_among(std::initializer_list<nb::handle> objects);

/// A dtype of 64-bit numbers, or its 32-bit counterpart if the device lacks it.
DType widest(DType dtype, Device device);

/// The arguments that meet in one operation. Python's numbers are weak, in lists too: they take
/// their dtype from the tensors and arrays among these, and are not rounded on the way. Everything
/// goes to `device`, or else to that of the first tensor. None is passed over.
class Operands {
 public:
  explicit Operands(std::span<const nb::handle> objects, std::optional<Device> device = {});
  Operands(std::initializer_list<nb::handle> objects, std::optional<Device> device = {})
      : Operands(std::span(objects.begin(), objects.size()), device) {}

  /// Each converts one of the arguments.
  Tensor tensor(nb::handle object, Use use = Use::computed) const;
  Operand operand(nb::handle object, Use use = Use::computed) const;

 private:
  std::optional<Device> device_;
  std::optional<DType> typed_;  // Found only if some argument is plain.
};

/// These convert all of an operation's `Operands`: two, those of an iterable, or the only one.
std::pair<Operand, Operand> operands_of(nb::handle a, nb::handle b, Use use = Use::computed);
std::vector<Tensor> tensors_in(nb::handle objects, Use use = Use::computed);
inline Tensor compared_tensor(nb::handle object) {
  return Operands{object}.tensor(object, Use::compared);
}

/// That of arithmetic on these, for a result that is computed from more exact operands.
DType result_dtype(std::initializer_list<nb::handle> objects);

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

/// For an operation that will cast it to `dtype`. Python's numbers go straight there.
inline Tensor tensor_for(TensorLike x, DTypeLike dtype) {
  return is_plain(x.object) ? tensor_of(x.object, {dtype.optional(), std::nullopt}) : *x;
}

/// Two `Operands` as tensors.
inline std::pair<Tensor, Tensor> tensors_of(TensorLike a, TensorLike b, Use use = Use::computed) {
  const Operands both{a.object, b.object};
  return {both.tensor(a.object, use), both.tensor(b.object, use)};
}

/// `blocking`, unless the work is one operation on `operands` and those are small.
template <class Work>
auto blocking_on(std::initializer_list<const Tensor*> operands, const Work& work,
                 Watch watch = Watch::yes) {
  const auto is_brief = [](const Tensor* x) { return detail::is_small_and_ready(*x); };
  return std::ranges::all_of(operands, is_brief) ? work() : blocking(work, watch);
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
    if (is_tensor(source.ptr()) && cleanup != nullptr && !is_being_written && inst_ready(source) &&
        inst_ptr<Alias>(source)->is_shared()) {
      read_in_place_until(*cleanup);
    }
    return true;
  }
};

/// A result is moved straight into a new object, with no search for its type.
template <>
struct type_caster<plait::detail::Alias> : type_caster_base<plait::detail::Alias> {
  static handle from_cpp(plait::detail::Alias value, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    try {
      return plait::python::new_tensor([&] { return std::move(value); });
    } catch (python_error& error) {
      error.restore();
      return {};
    }
  }
};

template <>
struct type_caster<plait::Tensor> {
  static constexpr auto Name = const_name<plait::detail::Alias>();

  static handle from_cpp(plait::Tensor value, rv_policy policy, cleanup_list* cleanup) noexcept {
    using plait::detail::Alias;
    return make_caster<Alias>::from_cpp(Alias(std::move(value)), policy, cleanup);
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
