// Numbers, lists and other libraries' arrays as tensors.
#include "importing.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "quantized.h"

namespace plait::python {
namespace {

Tensor copy_of(const Loan& loan, const Options& options) {
  const Device device = options.device ? *options.device : default_device();
  return blocking([&] {
    Tensor x = loan.tensor();
    const DType dtype = options.dtype.value_or(x.dtype());
    x = astype(x.device() == device ? copy(std::move(x)) : x.to(device), dtype);
    eval(x);
    return x;
  });
}

/// An object's memory, as the buffer protocol describes it.
class Buffer {
 public:
  /// Null if the object has none to give.
  static std::shared_ptr<Buffer> of(nb::handle object) {
    if (PyObject_CheckBuffer(object.ptr()) == 0) return nullptr;
    auto buffer = std::make_shared<Buffer>();
    if (PyObject_GetBuffer(object.ptr(), &buffer->view_, PyBUF_RECORDS_RO) == 0) return buffer;
    PyErr_Clear();
    return nullptr;
  }

  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    if (!nb::is_alive()) return;
    taking_gil([&] {
      const PyGILState_STATE before = PyGILState_Ensure();
      PyBuffer_Release(&view_);
      PyGILState_Release(before);
    });
  }

  DType dtype() const {
    const std::string_view code = format().substr(format().find_first_not_of("@=<>!") == 1 ? 1 : 0);
    const auto is_among = [&](std::string_view letters) {
      return code.size() == 1 && letters.find(code) != std::string_view::npos;
    };
    const char* kind = is_among("?")                  ? "bool"
                       : is_among("bhilqn")           ? "signed integer"
                       : is_among("BHILQN")           ? "unsigned integer"
                       : is_among("efd")              ? "real floating"
                       : code == "Zf" || code == "Zd" ? "complex floating"
                                                      : nullptr;
    for (const DType each : all_dtypes) {
      if (kind != nullptr && itemsize(each) == view_.itemsize && isdtype(each, kind)) return each;
    }
    throw DTypeError("asarray: plait has no dtype for elements of format '" +
                     std::string(format()) + "'");
  }

  bool is_writable() const { return view_.readonly == 0; }
  Shape shape() const { return Shape(std::span(view_.shape, view_.ndim)); }

  /// Nothing if the elements are misaligned or in the other byte order.
  std::optional<ForeignMemory> in_place() const {
    ForeignMemory memory{view_.buf, dtype(), shape()};
    bool is_readable = !is_swapped() && reinterpret_cast<std::uintptr_t>(view_.buf) % word() == 0;
    for (int axis = 0; axis < view_.ndim && view_.strides != nullptr; ++axis) {
      is_readable = is_readable && view_.strides[axis] % view_.itemsize == 0;
      memory.strides.push_back(view_.strides[axis] / view_.itemsize);
    }
    return is_readable ? std::optional(memory) : std::nullopt;
  }

  Tensor copied(const Options& options) const {
    if (!is_swapped() && PyBuffer_IsContiguous(&view_, 'C') != 0) {
      const std::span bytes(static_cast<const std::byte*>(view_.buf), view_.len);
      if (view_.ndim == 0) return as_constant(asarray(bytes, dtype(), {}, "cpu"), options);
      return blocking([&, from = dtype()] { return asarray(bytes, from, shape(), options); });
    }
    if (const auto memory = in_place()) return copy_of(borrow(*memory), options);
    std::vector<std::byte> bytes(view_.len);
    if (PyBuffer_ToContiguous(bytes.data(), &view_, view_.len, 'C') != 0) nb::raise_python_error();
    for (auto at = bytes.begin(); is_swapped() && at != bytes.end(); at += word())
      std::reverse(at, at + word());
    return asarray(bytes, dtype(), shape(), options);
  }

 private:
  std::string_view format() const { return view_.format == nullptr ? "B" : view_.format; }
  bool is_swapped() const { return format().starts_with('>') || format().starts_with('!'); }
  std::ptrdiff_t word() const { return view_.itemsize / (is_complex(dtype()) ? 2 : 1); }

  /// Kernels take a constant as an argument, so one of NumPy's scalars costs no upload.
  static Tensor as_constant(const Tensor& x, const Options& options) {
    const DType own = x.dtype();
    const Scalar value = is_complex(own)          ? Scalar(x.item<std::complex<double>>())
                         : is_real_floating(own)  ? Scalar(x.item())
                         : is_signed_integer(own) ? Scalar(x.item<std::int64_t>())
                                                  : Scalar(x.item<std::uint64_t>());
    const DType dtype = options.dtype.value_or(own);
    const Device device = options.device ? *options.device : default_device();
    if (!x.can_transfer_to(device)) return astype(x, dtype).to(device);
    return astype(full({}, value, {own, device}), dtype);
  }

  Py_buffer view_{};
};

/// Whether one of Python's floats is in the lists, and so makes floats of the integers.
bool has_floats(nb::handle object, int depth) {
  if (!is_list(object)) return is_weak_number(object) && !PyLong_Check(object.ptr());
  check_depth(depth + 1);
  for (const nb::handle item : object) {  // NOLINT(readability-use-anyofallof)
    if (has_floats(item, depth + 1)) return true;
  }
  return false;
}

/// Nothing if there is anything in the lists but Python's own numbers.
std::optional<NestedList> plain_lists(nb::handle object, bool may_round, int depth) {
  if (is_weak_number(object)) return scalar_of(object, may_round);
  if (!is_list(object)) return std::nullopt;
  check_depth(depth + 1);
  std::vector<NestedList> items;
  items.reserve(nb::len(object));
  for (const nb::handle item : object) {
    std::optional<NestedList> own = plain_lists(item, may_round, depth + 1);
    if (!own) return std::nullopt;
    items.push_back(std::move(*own));
  }
  return NestedList(std::move(items));
}

Tensor from_lists(nb::handle object, Options options, int depth) {
  const bool may_round = options.dtype ? !is_integer(*options.dtype) : has_floats(object, depth);
  if (is_weak_number(object)) {
    const Scalar value = scalar_of(object, may_round);
    const bool is_large =
        value.kind() == Scalar::Kind::integer && value.real() > 0 && value.bits() > INT64_MAX;
    return full({}, value,
                {is_large ? options.dtype.value_or(uint64) : options.dtype, options.device});
  }
  if (!is_list(object)) return tensor_of(object, options);
  if (const auto plain = plain_lists(object, may_round, depth)) return asarray(*plain, options);

  check_depth(depth + 1);
  // Beside typed data a Python float keeps all of its digits, until the dtype is known.
  for (const nb::handle item : object)
    options.device = options.device ? options.device : device_among({item}).device;
  std::optional<DType> dtype = options.dtype;
  std::vector<Tensor> items;
  for (const nb::handle item : object) {
    const Tensor& own = items.emplace_back(from_lists(item, options, depth + 1));
    if (!options.dtype) dtype = result_type(dtype.value_or(own.dtype()), own.dtype());
  }
  options.dtype = dtype;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (is_weak_number(object[i]) || is_list(object[i])) {
      if (items[i].dtype() != dtype) items[i] = from_lists(object[i], options, depth + 1);
    }
    items[i] =
        astype(items[i].to(options.device.value_or(items[i].device())), dtype.value_or(float32));
  }
  return blocking([&] { return stack(items); });
}

}  // namespace

void check_depth(int depth) {
  if (depth > max_rank) throw ShapeError("asarray: the lists are nested more than 64 deep");
}

DType dtype_of_array(nb::handle object) {
  if (const Alias* alias = alias_in(object)) return alias->dtype();
  const auto buffer = Buffer::of(object);
  return buffer ? buffer->dtype() : tensor_of(object, "cpu").dtype();
}

std::optional<Number> numpy_number(PyObject* object) {
  constexpr std::string_view kPrefix = "numpy.";
  // Each type is known by its name, so that NumPy need not be there.
  static std::array<PyTypeObject*, all_dtypes.size()> types{};
  PyTypeObject* const type = Py_TYPE(object);
  auto* known = std::ranges::find(types, type);
  if (known == types.end()) {
    const std::string_view name = type->tp_name;
    if (!name.starts_with(kPrefix) || name == "numpy.ndarray" ||
        PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) != 0)
      return std::nullopt;
    const auto* dtype = std::ranges::find(all_dtypes, name.substr(kPrefix.size()),
                                          [](DType each) { return to_string(each); });
    if (dtype == all_dtypes.end() || !Number::holds(*dtype)) return std::nullopt;
    *(known = &types[dtype - all_dtypes.begin()]) = type;
  }
  Number number{0, all_dtypes[known - types.begin()]};
  // NumPy's binary interface has a scalar's value right after the header of an object.
  const auto* value = reinterpret_cast<const std::byte*>(object) + sizeof(PyObject);
  if (itemsize(number.dtype) == sizeof number.bits) {
    std::memcpy(&number.bits, value, sizeof number.bits);
  } else {
    std::memcpy(&number.bits, value, itemsize(number.dtype));
  }
  return number;
}

bool is_tensor_like(nb::handle object) {
  return alias_in(object) != nullptr || is_weak_number(object) || is_list(object) ||
         nb::hasattr(object, "__dlpack__") || nb::hasattr(object, "__array__");
}

Tensor tensor_of(nb::handle object, const Options& options) {
  if (const Alias* alias = alias_in(object)) return alias->value();
  if (const Quantized* packed = quantized_in(object)) return *packed;
  if (is_plain(object)) return from_lists(object, options, 0);
  const bool has_array = nb::hasattr(object, "__array__");
  const bool has_dlpack = nb::hasattr(object, "__dlpack__");
  // NumPy's dates pass for plain bytes here.
  const bool is_numpy_scalar = has_array && !has_dlpack;
  if (const auto buffer = Buffer::of(object);
      buffer && (!is_numpy_scalar || buffer->shape().size() != 1)) {
    // A cast would store NaN as 0, where a number that does not fit is refused.
    if (is_numpy_scalar && options.dtype && is_integer(*options.dtype) && buffer->shape().empty() &&
        is_real_floating(buffer->dtype())) {
      return full({}, convert<Scalar>(object), options);
    }
    return buffer->copied(options);
  }
  if (has_dlpack) {
    try {
      return copy_of(borrow_dlpack(object, {}, true).loan, options);
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_BufferError) || !has_array) throw;
    }
  }
  if (has_array) {
    const nb::object array = object.attr("__array__")();
    if (const auto buffer = Buffer::of(array)) return buffer->copied(options);
    throw DTypeError("asarray: plait has no dtype like " +
                     nb::cast<std::string>(array.attr("dtype").attr("__str__")()));
  }
  fail_type("a tensor, an array, a number or lists of them", object);
}

Lent borrow_object(nb::handle object) {
  if (const auto buffer = Buffer::of(object)) {
    std::optional<ForeignMemory> memory = buffer->in_place();
    if (!memory)
      throw ValueError("asarray: the data is misaligned or byte-swapped, so it must be copied");
    memory->release = [buffer] {};
    return {borrow(std::move(*memory)), buffer->is_writable()};
  }
  if (nb::hasattr(object, "__dlpack__")) return borrow_dlpack(object);
  throw ValueError("asarray: only an array's memory can be used without a copy");
}

}  // namespace plait::python
