#include "shortcuts.h"

#include <array>
#include <memory>
#include <utility>

#include "importing.h"

namespace plait::python {
namespace {

/// The most entries in a subscript that takes a short way.
constexpr int kMaxEntries = 8;

bool read_integer(PyObject* object, std::int64_t& value) {
  int overflow = 0;
  value = PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow == 0;
}

/// An operand that is a tensor, or else a number, or neither.
class Argument {
 public:
  [[gnu::always_inline]] explicit Argument(PyObject* object) : alias_(unshared_alias(object)) {
    if (alias_ != nullptr) {
      if (const std::optional<Number>& held = alias_->held_number()) number_ = *held;
    } else if (PyFloat_CheckExact(object)) {
      number_ = Number::of(PyFloat_AS_DOUBLE(object), true);
    } else if (PyLong_CheckExact(object)) {
      if (std::int64_t value = 0; read_integer(object, value)) number_ = Number::of(value, true);
    } else if (PyBool_Check(object)) {
      number_ = Number::of(object == Py_True, true);
    } else {
      number_ = numpy_number(object);
    }
  }

  const Alias* alias() const { return alias_; }
  bool is_element() const { return number_ && !number_->is_weak; }

  /// Reads a tensor with no axes if it has been computed, or if it `may_evaluate`.
  const std::optional<Number>& number(bool may_evaluate) {
    if (!number_ && alias_ != nullptr) number_ = alias_->try_number(may_evaluate);
    return number_;
  }

  /// One of NumPy's scalars goes to the device of the tensor beside it, which may be no CPU.
  bool can_meet(const Alias& other) const {
    static const Device host = "cpu";
    return alias_ != nullptr || (number_ && (number_->is_weak || other.device() == host));
  }

  /// Once it is known that it `can_meet` another.
  Operand operand() const {
    if (alias_ != nullptr) return alias_->value();
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
    const Number value = *number_;
    return value.is_weak ? Operand(value.scalar()) : Operand(Alias(value).value());
  }

 private:
  const Alias* alias_;
  std::optional<Number> number_;
};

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

PyObject* try_apply(const UnaryOperation& operation, PyObject* x) {
  const Alias* alias = unshared_alias(x);
  if (alias == nullptr) return nullptr;
  if (operation.on_number != nullptr) {
    const std::optional<Number> number =
        alias->held_number() ? alias->held_number() : alias->try_number(false);
    if (const auto result = number ? operation.on_number(*number) : std::nullopt)
      return as_tensor(Alias(*result));
  }
  return new_tensor([&] { return operation.function(alias->value()); });
}

PyObject* try_apply(const BinaryOperation& operation, PyObject* a, PyObject* b, Guise guise) {
  Argument left(a);
  Argument right(b);
  const Alias* tensor = left.alias() != nullptr ? left.alias() : right.alias();
  if (tensor == nullptr) return nullptr;
  if (operation.on_numbers != nullptr) {
    // Beside an element, a small sum is worth computing now. Otherwise it may yet fuse.
    const bool may_evaluate = left.is_element() || right.is_element();
    const std::optional<Number>& x = left.number(may_evaluate);
    if (const std::optional<Number>& y = x ? right.number(may_evaluate) : x; x && y) {
      if (const std::optional<Number> result = operation.on_numbers(*x, *y))
        return guise(Alias(*result));
    }
  }
  if (!left.can_meet(*tensor) || !right.can_meet(*tensor)) return nullptr;
  return guise(Alias(operation.function(left.operand(), right.operand())));
}

PyObject* try_update(const BinaryOperation& operation, PyObject* self, PyObject* other) {
  Alias* target = unshared_alias(self);
  if (target == nullptr) return nullptr;
  if (target->is_scalar()) Py_RETURN_NOTIMPLEMENTED;
  const Argument given(other);
  const bool is_done =
      given.can_meet(*target) && target->try_update(operation.function, given.operand());
  return is_done ? Py_NewRef(self) : nullptr;
}

PyObject* try_get_item(PyObject* self, PyObject* key, Guise guise) {
  Alias* source = unshared_alias(self);
  if (source == nullptr) return nullptr;
  const std::span entries = entries_of(key);
  if (const Positions positions(entries); positions.names_element_of(*source)) {
    const std::optional<Number> element = source->try_read(positions);
    return element ? guise(Alias(*element)) : nullptr;
  }
  if (const Alias* indices = array_in(key)) {
    Tensor picked = source->try_take(indices->value());
    return picked.has_value() ? guise(Alias(std::move(picked))) : nullptr;
  }
  const PlainSubscript subscript(entries);
  return subscript ? guise((*source)[subscript]) : nullptr;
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
  if (!given.can_meet(*target) || (is_checked && is_integer(target->dtype()))) return false;
  if (const Alias* indices = array_in(key)) {
    const Index index = indices->value();
    return target->try_write({&index, 1}, given.operand());
  }
  const PlainSubscript subscript(entries);
  if (!subscript) return false;
  // `x[1:] += y` ends by assigning the view, which has been written to, to its own place.
  if (given.alias() != nullptr && given.alias()->is_part_of(*target, subscript)) return true;
  return target->try_write(subscript, given.operand());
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
