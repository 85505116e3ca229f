#include "shortcuts.h"

#include <plait/detail/short_dot.h>

#include <array>
#include <memory>
#include <utility>

#include "importing.h"
#include "numpy_arrays.h"

namespace plait::python {
namespace {

/// The most entries in a subscript that takes a short way.
constexpr int kMaxEntries = 8;

bool read_integer(PyObject* object, std::int64_t& value) {
  int overflow = 0;
  value = PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow == 0;
}

PyObject* result_as(Guise guise, Alias&& result) {
  if (guise == Guise::numpy) return try_numpy_result(std::move(result));
  return new_tensor([&] { return std::move(result); });
}

PyObject* result_as(Guise guise, Number result) {
  return guise == Guise::numpy ? numpy_result(result) : new_tensor([&] { return Alias(result); });
}

/// Whether the call may wait, during which other threads must be let in.
bool may_wait(const detail::Function& row, const Operand& x) {
  if (row.timing != detail::Timing::started) return row.timing == detail::Timing::awaited;
  return !x.is_scalar() && !detail::is_small_and_ready(x.tensor());
}

/// An operand that is a tensor, or else a number, or neither.
class Argument {
 public:
  [[gnu::always_inline]] explicit Argument(PyObject* object) {
    if (PyFloat_CheckExact(object)) {
      number_ = Number::of(PyFloat_AS_DOUBLE(object), true);
    } else if (PyLong_CheckExact(object)) {
      if (std::int64_t value = 0; read_integer(object, value)) number_ = Number::of(value, true);
    } else if (is_tensor(object)) {
      alias_ = unshared_alias(object);
      if (alias_ != nullptr && alias_->held_number()) number_ = *alias_->held_number();
    } else if (PyBool_Check(object)) {
      number_ = Number::of(object == Py_True, true);
    } else {
      number_ = numpy_number(object);
      if (!number_ && is_complex_number(object)) complex_ = object;
    }
  }

  const Alias* alias() const { return alias_; }
  bool is_known() const { return alias_ != nullptr || number_ || complex_ != nullptr; }
  bool is_element() const { return number_ && !number_->is_weak; }

  /// Reads a tensor with no axes if it has been computed, or if it `may_evaluate`.
  const std::optional<Number>& number(bool may_evaluate) {
    if (!number_ && alias_ != nullptr) number_ = alias_->try_number(may_evaluate);
    return number_;
  }

  /// Once it `is_known`. One of NumPy's scalars goes to the device of the tensor beside it.
  Operand operand(const Alias& beside, std::optional<DType> cast = {}) const {
    if (alias_ != nullptr) return cast ? astype(alias_->value(), *cast) : alias_->value();
    if (number_) {
      if (number_->is_weak) return number_->scalar();
      return full({}, number_->scalar(), {cast.value_or(number_->dtype), beside.device()});
    }
    const Scalar value = scalar_of(complex_, false);
    if (PyComplex_CheckExact(complex_)) return value;
    return full({}, value, {complex128, beside.device()});
  }

 private:
  static bool is_complex_number(PyObject* object) {
    return PyComplex_CheckExact(object) ||
           (PyComplex_Check(object) &&
            std::string_view(Py_TYPE(object)->tp_name) == "numpy.complex128");
  }

  const Alias* alias_ = nullptr;
  std::optional<Number> number_;
  PyObject* complex_ = nullptr;
};

/// Beside an element, a small sum is worth computing now. Otherwise it may yet fuse.
std::optional<Number> on_numbers(const Operation& operation, Argument& left, Argument& right) {
  const bool may_evaluate = left.is_element() || right.is_element();
  const std::optional<Number>& x = left.number(may_evaluate);
  const std::optional<Number>& y = x ? right.number(may_evaluate) : x;
  if (!x || !y) return std::nullopt;
  Number a = *x;
  Number b = *y;
  if (left.alias() == nullptr && !a.is_weak) a.gpu = b.gpu;
  if (right.alias() == nullptr && !b.is_weak) b.gpu = a.gpu;
  return operation.on_numbers(a, b);
}

std::optional<Number> dot_of(PyObject* a, PyObject* b) {
  Alias* const x = unshared_alias(a);
  Alias* const y = unshared_alias(b);
  if (x == nullptr || y == nullptr) return std::nullopt;
  if (const std::optional<Number> product = detail::try_dot(*x, *y)) return product;
  std::function<void()> fetch = detail::fetch_for_dot(*x, *y);
  if (!fetch) return std::nullopt;
  {
    const GilRelease others_may_run;
    std::exchange(fetch, {})();
  }
  await_writer();
  return x->is_shared() || y->is_shared() ? std::nullopt : detail::try_dot(*x, *y);
}

bool read_element_of_integers(PyObject* entry, std::int64_t& position) {
  Argument argument(entry);
  const std::optional<Number>& number = argument.number(true);
  if (!number || !is_integer(number->dtype)) return false;
  position =
      static_cast<std::int64_t>(number->dtype == int64 ? number->bits : number->scalar().bits());
  return position >= 0 || number->dtype != uint64;
}

/// An optional result would go through memory, and stall for as long as all the rest takes.
bool read_position(PyObject* entry, std::int64_t& position) {
  if (PyLong_CheckExact(entry)) return read_integer(entry, position);
  return !PySlice_Check(entry) && entry != Py_None && entry != Py_Ellipsis &&
         read_element_of_integers(entry, position);
}

std::span<PyObject* const> entries_of(PyObject* const& key) {
  if (!PyTuple_CheckExact(key)) return {&key, 1};
  return {PySequence_Fast_ITEMS(key), static_cast<std::size_t>(PyTuple_GET_SIZE(key))};
}

/// A subscript of integers alone, if it is one.
class Positions {
 public:
  explicit Positions(std::span<PyObject* const> entries) {
    if (std::ssize(entries) > kMaxEntries) return;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (!read_position(entries[i], values_[i])) return;
    }
    count_ = entries.size();
  }

  bool names_element_of(const Alias& x) const {
    return count_ > 0 && std::cmp_equal(count_, x.shape().size());
  }
  operator std::span<const std::int64_t>() const { return std::span(values_).first(count_); }

 private:
  std::array<std::int64_t, kMaxEntries> values_;
  std::size_t count_ = 0;
};

/// A subscript of integers, slices, None and `...`, if it is one. Indices are large, so only those
/// in use are built.
class PlainSubscript {
 public:
  explicit PlainSubscript(std::span<PyObject* const> entries)
      : is_plain_(std::ssize(entries) <= kMaxEntries &&
                  std::ranges::all_of(entries, [&](PyObject* entry) { return add(entry); })) {}
  PlainSubscript(const PlainSubscript&) = delete;
  PlainSubscript& operator=(const PlainSubscript&) = delete;
  ~PlainSubscript() {}  // NOLINT(modernize-use-equals-default): such indices own nothing.

  explicit operator bool() const { return is_plain_; }
  operator std::span<const Index>() const { return {indices_, count_}; }

 private:
  bool add(PyObject* entry) {
    const auto append = [&](const auto& index) { std::construct_at(&indices_[count_++], index); };
    if (PySlice_Check(entry)) {
      const auto* given = reinterpret_cast<PySliceObject*>(entry);
      Slice slice;
      const auto read_bound = [](PyObject* own, std::optional<std::int64_t>& bound) {
        return own == Py_None || read_position(own, bound.emplace());
      };
      if (!read_bound(given->start, slice.start) || !read_bound(given->stop, slice.stop) ||
          (given->step != Py_None && !read_position(given->step, slice.step)))
        return false;
      append(slice);
      return true;
    }
    if (entry == Py_None || entry == Py_Ellipsis) {
      entry == Py_None ? append(newaxis) : append(ellipsis);
      return true;
    }
    std::int64_t position = 0;
    if (!read_position(entry, position)) return false;
    append(position);
    return true;
  }

  union {
    Index indices_[kMaxEntries];  // NOLINT(*-avoid-c-arrays)
  };
  std::size_t count_ = 0;
  bool is_plain_;
};

/// A tensor of indices, or a mask.
const Alias* array_in(PyObject* key) {
  const Alias* alias = unshared_alias(key);
  return alias != nullptr && !alias->shape().empty() ? alias : nullptr;
}

}  // namespace

PyObject* try_apply(const Operation& operation, PyObject* x, Terms terms) {
  Argument given(x);
  // Only `plait.numpy` keeps NumPy's scalars on the CPU, whatever the default device.
  if (given.alias() == nullptr && (terms.guise == Guise::tensor || !given.is_element()))
    return nullptr;
  if (operation.on_number != nullptr && !terms.cast) {
    const std::optional<Number>& number = given.number(false);
    if (const auto result = number ? operation.on_number(*number) : std::nullopt)
      return result_as(terms.guise, *result);
  }
  if (given.alias() == nullptr) return nullptr;
  Operand value = given.operand(*given.alias(), terms.cast);
  if (may_wait(*operation.row, value)) return nullptr;
  return result_as(terms.guise, Alias(operation.row->unary(std::move(value).tensor())));
}

PyObject* try_apply(const Operation& operation, PyObject* a, PyObject* b, Terms terms) {
  if (operation.is_product && !terms.cast) {
    if (const std::optional<Number> product = dot_of(a, b)) return result_as(terms.guise, *product);
  }
  Argument left(a);
  Argument right(b);
  const Alias* tensor = left.alias() != nullptr ? left.alias() : right.alias();
  if (tensor == nullptr || !left.is_known() || !right.is_known()) return nullptr;
  if (operation.on_numbers != nullptr && !terms.cast) {
    if (const std::optional<Number> result = on_numbers(operation, left, right))
      return result_as(terms.guise, *result);
  }
  Operand x = left.operand(*tensor, terms.cast);
  Operand y = right.operand(*tensor, terms.cast);
  if (may_wait(*operation.row, x) || may_wait(*operation.row, y)) return nullptr;
  return result_as(terms.guise, Alias(operation.row->binary(std::move(x), std::move(y))));
}

PyObject* try_update(const Operation& operation, PyObject* self, PyObject* other) {
  Alias* target = unshared_alias(self);
  if (target == nullptr) return nullptr;
  if (target->is_scalar()) Py_RETURN_NOTIMPLEMENTED;
  const Argument given(other);
  const bool is_done =
      given.is_known() && target->try_update(operation.row->binary, given.operand(*target));
  return is_done ? Py_NewRef(self) : nullptr;
}

PyObject* try_get_item(PyObject* self, PyObject* key, Guise guise) {
  Alias* source = unshared_alias(self);
  if (source == nullptr) return nullptr;
  const std::span entries = entries_of(key);
  if (const Positions positions(entries); positions.names_element_of(*source)) {
    if (const std::optional<Number> element = source->try_read(positions))
      return result_as(guise, *element);
    if (!is_complex(source->dtype())) return nullptr;
  }
  if (const Alias* indices = array_in(key)) {
    Tensor picked = source->try_take(indices->value());
    return picked.has_value() ? result_as(guise, Alias(std::move(picked))) : nullptr;
  }
  const PlainSubscript subscript(entries);
  return subscript ? result_as(guise, (*source)[subscript]) : nullptr;
}

bool try_set_item(PyObject* self, PyObject* key, PyObject* value) {
  Alias* target = unshared_alias(self);
  if (target == nullptr) return false;
  Argument given(value);
  const std::span entries = entries_of(key);
  if (const Positions positions(entries); positions.names_element_of(*target)) {
    const std::optional<Number>& number = given.number(true);
    if (number && target->try_write(positions, *number)) return true;
  }
  // A NumPy float that an integer cannot hold is refused, where a cast would saturate.
  const bool is_checked = given.alias() == nullptr && given.is_element();
  if (!given.is_known() || (is_checked && is_integer(target->dtype()))) return false;
  if (const Alias* indices = array_in(key)) {
    const Index index = indices->value();
    return target->try_write({&index, 1}, given.operand(*target));
  }
  const PlainSubscript subscript(entries);
  if (!subscript) return false;
  // `x[1:] += y` ends by assigning the view, which has been written to, to its own place.
  if (given.alias() != nullptr && given.alias()->is_part_of(*target, subscript)) return true;
  return target->try_write(subscript, given.operand(*target));
}

std::optional<Number> try_number(PyObject* self) {
  const Alias* alias = unshared_alias(self);
  if (alias == nullptr) return std::nullopt;
  return alias->held_number() ? alias->held_number() : alias->try_number(true);
}

PyObject* try_item(PyObject* self) {
  const std::optional<Number> number = try_number(self);
  if (!number) return nullptr;
  if (number->dtype == bool_) return PyBool_FromLong(number->as<bool>() ? 1 : 0);
  const Scalar value = number->scalar();
  if (!value.is_integral()) return PyFloat_FromDouble(value.real());
  return value.real() < 0 ? PyLong_FromLongLong(static_cast<std::int64_t>(value.bits()))
                          : PyLong_FromUnsignedLongLong(value.bits());
}

}  // namespace plait::python
