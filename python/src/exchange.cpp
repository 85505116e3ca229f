// Tensors to and from other libraries and processes: DLPack, NumPy and pickle.
#include <nanobind/stl/pair.h>

#include "bindings.h"
#include "importing.h"

namespace plait::python {
namespace {

using dlpack::Managed;
using dlpack::Unversioned;
using Pair = std::pair<int, int>;

// A consumer renames the capsule, and from then on owns its contents.
template <class T>
constexpr const char* kFresh = std::same_as<T, Managed> ? "dltensor_versioned" : "dltensor";
template <class T>
constexpr const char* kUsed =
    std::same_as<T, Managed> ? "used_dltensor_versioned" : "used_dltensor";

template <class T>
T* contents_of(PyObject* capsule) {
  return PyCapsule_IsValid(capsule, kFresh<T>) != 0
             ? static_cast<T*>(PyCapsule_GetPointer(capsule, kFresh<T>))
             : nullptr;
}

template <class T>
nb::object capsule_of(T* contents) {
  return nb::steal(PyCapsule_New(contents, kFresh<T>, [](PyObject* capsule) {
    if (T* unused = contents_of<T>(capsule)) unused->deleter(unused);
  }));
}

/// One of DLPack's structures around another, which it then owns.
template <class Outer, class Inner>
std::unique_ptr<Outer> wrapped(Inner* inner) {
  auto outer = std::make_unique<Outer>();
  outer->view = inner->view;
  outer->owner = inner;
  outer->deleter = [](Outer* self) {
    const std::unique_ptr<Outer> own(self);
    auto* held = static_cast<Inner*>(own->owner);
    if (held->deleter != nullptr) taking_gil([&] { held->deleter(held); });
  };
  return outer;
}

template <class T>
Lent take_contents(nb::handle capsule, T* contents) {
  // The old structure cannot say whether memory may be written to.
  bool is_writable = false;
  // Of another version nothing but the deleter may be read, and the capsule calls that.
  if constexpr (std::same_as<T, Managed>) {
    if (contents->major != 1)
      return {from_dlpack(reinterpret_cast<DLManagedTensorVersioned*>(contents)), false};
    is_writable = (contents->flags & dlpack::kReadOnly) == 0;
  }
  std::unique_ptr<Managed> managed = wrapped<Managed>(contents);
  Loan loan = from_dlpack(reinterpret_cast<DLManagedTensorVersioned*>(managed.get()));
  std::ignore = managed.release();
  PyCapsule_SetName(capsule.ptr(), kUsed<T>);
  return {std::move(loan), is_writable};
}

Lent open_capsule(nb::handle capsule) {
  if (auto* managed = contents_of<Managed>(capsule.ptr())) return take_contents(capsule, managed);
  if (auto* old = contents_of<Unversioned>(capsule.ptr())) return take_contents(capsule, old);
  throw nb::buffer_error("from_dlpack: __dlpack__ gave no unused DLPack capsule");
}

Device reachable(Pair place) {
  try {
    return dlpack::device_at({place.first, place.second});
  } catch (const DeviceError& error) {
    throw nb::buffer_error(error.what());
  }
}

Pair place_of(Device device) {
  const auto [type, index] = dlpack::place_of(device);
  return {type, index};
}

bool has_streams(Device device) { return device.backend() == "cuda" || device.backend() == "rocm"; }

/// As the standard numbers them: -1 asks for no order, and None for the default stream. That is 1
/// on CUDA, which has no 0, and 0 on ROCm, which has no 1 or 2.
void* consumer_stream(Device device, std::optional<std::intptr_t> stream) {
  if (stream == -1) return native_stream(device);
  const bool is_rocm = device.backend() == "rocm";
  const std::intptr_t number = stream.value_or(is_rocm ? 0 : 1);
  const bool is_valid = is_rocm ? number == 0 || number > 2 : number > 0;
  if (stream && (!has_streams(device) || !is_valid)) {
    throw ValueError("__dlpack__: " + to_string(device) + " has no stream " +
                     std::to_string(number));
  }
  return std::bit_cast<void*>(number);
}

nb::object to_capsule(Alias& self, std::optional<std::intptr_t> stream,
                      std::optional<Pair> max_version, std::optional<Pair> place,
                      std::optional<bool> must_copy) {
  await_writer();
  const Device device = place ? reachable(*place) : self.device();
  void* const consumer = consumer_stream(device, stream);
  const bool is_versioned = max_version && max_version->first >= 1;
  // The old structure cannot say that memory is read-only, and PyTorch takes no negative strides.
  const bool needs_copy = device != self.device() || (!is_versioned && !self.is_writable());
  if (needs_copy && must_copy == false)
    throw nb::buffer_error("__dlpack__: this export needs a copy");
  const bool copies = must_copy.value_or(needs_copy || self.runs_backwards());

  Managed* managed = nullptr;
  if (copies) {
    managed = blocking([&, x = self.value()] { return Alias(x.to(device)).share(consumer); });
    managed->flags |= dlpack::kIsCopied;
  } else {
    writing([&] { managed = self.share(consumer); });
  }
  return is_versioned ? capsule_of(managed) : capsule_of(wrapped<Unversioned>(managed).release());
}

/// Fills the memory of a bytearray or of one of NumPy's arrays.
nb::object filled_from(const Tensor& x, nb::object target) {
  Py_buffer view{};
  if (PyObject_GetBuffer(target.ptr(), &view, PyBUF_CONTIG) != 0) nb::raise_python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&view, PyBuffer_Release);
  blocking([&] {
    x.copy_bytes_to({static_cast<std::byte*>(view.buf), static_cast<std::size_t>(view.len)});
  });
  return target;
}

nb::object to_numpy(TensorLike self, nb::handle dtype, std::optional<bool> must_copy) {
  if (must_copy == false)
    throw ValueError("numpy.asarray: it copies a tensor; numpy.from_dlpack shares its memory");
  Tensor x = *self;
  if (x.dtype() == bfloat16) {
    if (dtype.is_none())
      throw DTypeError(
          "numpy.asarray: NumPy has no bfloat16; ask for float32, which loses nothing");
    x = astype(std::move(x), float32);
  }
  const nb::object array = filled_from(
      x, nb::module_::import_("numpy").attr("empty")(tuple_of(x.shape()), to_string(x.dtype())));
  return dtype.is_none() ? array : array.attr("astype")(dtype, "copy"_a = false);
}

nb::tuple pickled(TensorLike self) {
  const Tensor x = *self;
  const Alias* alias = alias_in(self.object);
  if (alias != nullptr && (alias->requires_grad() || alias->is_parameter())) {
    return nb::make_tuple(nb::module_::import_("plait").attr("_unpickle_trained"),
                          nb::make_tuple(detach(x), alias->requires_grad(), alias->is_parameter()));
  }
  const nb::object bytes =
      filled_from(x, nb::handle(&PyByteArray_Type)(x.size() * itemsize(x.dtype())));
  return nb::make_tuple(
      nb::module_::import_("plait").attr("_unpickle"),
      nb::make_tuple(bytes, to_string(x.dtype()), tuple_of(x.shape()), to_string(x.device())));
}

void bind_loans(nb::module_& m) {
  nb::class_<Loan>(m, "Loan",
                   "The loan of an array's memory: a context manager that gives a tensor.")
      .def("__enter__",
           [](const Loan& self) {
             Alias x(self.tensor());
             x.forbid_writes(
                 "it is borrowed; write to a copy, or share the memory with from_dlpack");
             return x;
           })
      .def("__exit__", [](Loan& self, const nb::args& /*exception*/) {
        const GilRelease others_may_run;
        self.end();
      });
  m.def(
      "borrow", [](Like<Tensor, "object"> x) { return borrow_object(x.object).loan; }, "x"_a,
      "Reads an array in place within a `with` block, where work on it may stay pending and fuse. "
      "Its owner must leave it alone until the block ends.");
  m.def(
      "from_dlpack",
      [](Like<Tensor, "object"> x, DeviceLike device, std::optional<bool> must_copy) {
        Alias shared = borrow_dlpack(x.object, device.optional(), must_copy).shared();
        const Device wanted = device.optional().value_or(shared.device());
        if (wanted == shared.device() && must_copy != true) return shared;
        if (must_copy == false) throw nb::buffer_error("from_dlpack: another device needs a copy");
        return array_of(blocking([&] {
          const detail::ReadInPlace in_place;
          return shared.value().to(wanted);
        }));
      },
      "x"_a, nb::kw_only(), "device"_a = nb::none(), "copy"_a = nb::none(),
      "A tensor in another library's memory. Each sees the other's writes, and no write changes a "
      "result that has been asked for.");
}

}  // namespace

void read_in_place_until(nb::detail::cleanup_list& end) noexcept {
  using detail::ReadInPlace;
  std::unique_ptr<ReadInPlace> scope(new (std::nothrow) ReadInPlace);
  PyObject* const owner = PyCapsule_New(scope.get(), nullptr, [](PyObject* capsule) {
    std::unique_ptr<ReadInPlace> ending(
        static_cast<ReadInPlace*>(PyCapsule_GetPointer(capsule, nullptr)));
    // The call's exception must outlast whatever Python code the release of memory runs.
    const nb::error_scope raised;
    const GilRelease others_may_run;
    ending.reset();
  });
  if (owner == nullptr) {
    PyErr_Clear();  // The memory is copied instead.
    return;
  }
  std::ignore = scope.release();
  end.append(owner);
}

Lent borrow_dlpack(nb::handle object, std::optional<Device> device, std::optional<bool> copy) {
  // PyTorch exports a view that it has yet to negate as if it had done so.
  if (nb::hasattr(object, "is_neg") && nb::bool_(object.attr("is_neg")()))
    throw nb::buffer_error("from_dlpack: this view is lazily negated; call its resolve_neg()");
  auto place = nb::cast<Pair>(object.attr("__dlpack_device__")());
  nb::dict options;
  const auto is_known = [&] {
    try {
      return reachable(place) == Device("cpu") ||
             std::ranges::count(devices(), reachable(place)) > 0;
    } catch (const nb::builtin_exception&) {
      return false;
    }
  };
  // Memory that plait cannot reach is for its owner to move.
  if (device && !is_known()) options["dl_device"] = place = place_of(*device);
  if (copy == false) options["copy"] = false;
  options["max_version"] = Pair(1, 0);
  const Device source = reachable(place);
  nb::object stream = nb::none();
  if (has_streams(source))
    stream = nb::int_(reinterpret_cast<std::uintptr_t>(native_stream(source)));

  const nb::object share = object.attr("__dlpack__");
  const auto exported = [&] {
    try {
      return share("stream"_a = stream, **options);
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_TypeError)) throw;
    }
    return share("stream"_a = stream);
  };
  try {
    return open_capsule(exported());
  } catch (const ValueError&) {
    if (copy != true) throw;
  }
  // The memory may be misaligned, which its owner's copy is not.
  options["copy"] = true;
  return open_capsule(exported());
}

namespace {

/// Operators come here too, as in `numpy.float64(2) * x`, so the way to plait's own is short.
nb::object call_ufunc(TensorLike /*self*/, nb::handle ufunc, std::string_view method,
                      const nb::args& inputs, const nb::kwargs& keywords) {
  // The import may let another thread in, which must not wait for a static with the GIL in hand.
  static nb::handle counterpart_of;
  const auto from_python = [](const char* name) {
    return nb::getattr(nb::module_::import_("plait._numpy"), name);
  };
  if (!counterpart_of.is_valid()) counterpart_of = from_python("counterpart_of").release();
  if (method == "__call__" && keywords.empty()) {
    if (const nb::object own = counterpart_of(ufunc); !own.is_none()) {
      PyObject* const result = PyObject_Call(own.ptr(), inputs.ptr(), nullptr);
      if (result == nullptr) nb::raise_python_error();
      return nb::steal(result);
    }
  }
  return from_python("call_ufunc_on_copies")(ufunc, method, inputs, keywords);
}

}  // namespace

void bind_exchange(nb::module_& m, TensorClass& tensor) {
  bind_loans(m);
  tensor
      .def("__dlpack__", to_capsule, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__",
           [](const Alias& self) { return await_writer(), place_of(self.device()); })
      .def("__array__", to_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none(),
           nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> "
                   "typing.Any"))
      .def("__array_function__",
           [](TensorLike /*self*/, nb::handle function, nb::handle /*types*/, nb::handle arguments,
              nb::handle keywords) {
             return nb::module_::import_("plait._numpy")
                 .attr("call_on_copies")(function, arguments, keywords);
           })
      .def("__array_ufunc__", call_ufunc)
      .def("__reduce__", pickled, nb::sig("def __reduce__(self) -> tuple[typing.Any, ...]"))
      .def("__copy__", [](TensorLike self) { return like(self, detail::compacted(*self)); })
      .def("__deepcopy__", [](Alias& self, nb::handle /*memo*/) {
        await_writer();
        Alias copy(detail::compacted(detach(self.value())).set_requires_grad(self.requires_grad()));
        if (const auto gradient = self.grad()) copy.base().set_grad(gradient->value());
        if (!self.is_scalar()) copy.make_array();
        if (self.is_parameter()) copy.make_parameter();
        return copy;
      });

  m.def("_from_bytes",
        [](const nb::bytearray& bytes, DTypeLike dtype, ShapeLike shape, DeviceLike device) {
          return array_of(asarray({static_cast<const std::byte*>(bytes.data()), bytes.size()},
                                  *dtype, *shape, *device));
        });
}

}  // namespace plait::python
