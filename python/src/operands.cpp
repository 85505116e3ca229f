// The dtype that Python's numbers take, alone or in lists, beside the other operands of a call.
#include <algorithm>
#include <cmath>
#include <limits>

#include "arguments.h"
#include "importing.h"

namespace plait::python {
namespace {

using Kind = Scalar::Kind;

/// It holds every integer of 64 bits, signed or not.
__extension__ using Wide = __int128;
constexpr double kPast64Bits = 0x1p65;

Kind kind_of(DType dtype) {
  if (dtype == bool_) return Kind::boolean;
  if (is_integer(dtype)) return Kind::integer;
  return is_complex(dtype) ? Kind::complex : Kind::real;
}

DType with_kind(DType dtype, Kind kind) {
  const std::array<Scalar, 4> samples{false, 0, 0.0, std::complex(0.0, 0.0)};
  return result_type(dtype, samples[static_cast<std::size_t>(kind)]);
}

void join(std::optional<DType>& common, DType dtype) {
  common = result_type(common.value_or(dtype), dtype);
}

/// Whether it is one of Python's integers, and too large for 64 bits.
bool is_huge(nb::handle number) {
  if (!PyLong_Check(number.ptr())) return false;
  int overflow = 0;
  PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  return overflow < 0 || (overflow > 0 && number > nb::int_(UINT64_MAX));
}

/// What a huge integer is to a comparison with smaller ones.
double infinity_like(nb::handle number) {
  return (number < nb::int_(0) ? -1 : 1) * std::numeric_limits<double>::infinity();
}

/// Calls `visit` with each item that is no list.
template <class Visit>
void for_each_leaf(nb::handle object, const Visit& visit, int depth = 0) {
  if (!is_list(object)) {
    visit(object);
    return;
  }
  check_depth(depth + 1);
  for (const nb::handle item : object) for_each_leaf(item, visit, depth + 1);
}

/// The same lists, with `change` of each of Python's integers.
template <class Change>
nb::object with_integers(nb::handle object, const Change& change) {
  if (!is_list(object)) return PyLong_Check(object.ptr()) ? change(object) : nb::borrow(object);
  nb::list items;
  for (const nb::handle item : object) items.append(with_integers(item, change));
  return items;
}

/// What a number, or nested lists, hold.
struct Contents {
  explicit Contents(nb::handle object) {
    for_each_leaf(object, [&](nb::handle item) {
      if (is_weak_number(item)) {
        add_number(item);
        return;
      }
      const DType own = dtype_of_array(item);
      join(dtype, own);
      kind = std::max(kind, kind_of(own));
    });
  }

  void add_number(nb::handle item) {
    const bool is_beyond = is_huge(item);
    const Scalar value = is_beyond ? Scalar(infinity_like(item)) : scalar_of(item, false);
    const double real = value.real();
    kind = std::max(kind, is_beyond ? Kind::integer : value.kind());
    is_whole = is_whole && std::trunc(real) == real;
    if (std::isnan(real)) return;
    const auto rounded = static_cast<Wide>(std::clamp(real, -kPast64Bits, kPast64Bits));
    const Wide exact = !value.is_integral() ? rounded
                       : real < 0           ? Wide{static_cast<std::int64_t>(value.bits())}
                                            : Wide{value.bits()};
    least = std::min(least, exact);
    greatest = std::max(greatest, exact);
    is_past_float64 = is_past_float64 || exact != rounded;
  }

  bool fit(DType integer) const {
    const IntegerInfo limits = iinfo(integer);
    return least >= limits.min && greatest <= limits.max;
  }

  Kind kind = Kind::boolean;
  std::optional<DType> dtype;  // Of the tensors and arrays among them.
  Wide least = 0;
  Wide greatest = 0;
  bool is_whole = true;
  bool is_past_float64 = false;  // Whether it would round one of the integers.
};

/// Where no float is there to say how far the numbers are rounded, they are not.
Tensor exactly(nb::handle object, const Contents& own, Device device) {
  const DType real = widest(float64, device);
  if (own.kind == Kind::complex) return tensor_of(object, {widest(complex128, device), device});
  const bool needs_integers =
      own.kind == Kind::integer || own.is_past_float64 || (real != float64 && !own.dtype);
  if (own.is_whole && needs_integers) {
    for (const DType whole : {widest(int64, device), widest(uint64, device)}) {
      if (own.fit(whole) && result_type(own.dtype.value_or(whole), whole) == whole)
        return tensor_of(object, {whole, device});
    }
  }
  if (own.kind == Kind::integer && own.is_past_float64)
    throw OverflowError("no one dtype holds all of these integers, and a float would round them");
  return tensor_of(object, {real, device});
}

nb::object with_huge_as_infinite(nb::handle object) {
  return with_integers(object, [](nb::handle number) {
    return is_huge(number) ? nb::float_(infinity_like(number)) : nb::borrow(number);
  });
}

}  // namespace

DType widest(DType dtype, Device device) {
  if (std::ranges::count(device_info(device).dtypes, dtype) > 0) return dtype;
  if (is_integer(dtype)) return dtype == int64 ? int32 : uint32;
  return dtype == float64 ? float32 : complex64;
}

Operands::Operands(std::span<const nb::handle> objects, std::optional<Device> device)
    : device_(device) {
  bool has_plain = false;
  for (const nb::handle object : objects) {
    if (const Alias* alias = alias_in(object)) {
      if (!device_) device_ = alias->device();
    } else {
      if (!device_) device_ = device_among({object}).device;
      has_plain = has_plain || is_plain(object);
    }
  }
  if (!has_plain) return;
  for (const nb::handle object : objects) {
    if (object.is_none()) continue;
    for_each_leaf(object, [&](nb::handle item) {
      if (is_weak_number(item)) return;
      join(typed_, dtype_of_array(item));
      if (!device_) device_ = device_among({item}).device;
    });
  }
}

Tensor Operands::tensor(nb::handle object, Use use) const {
  if (const Alias* alias = alias_in(object)) return alias->value();
  const Options placed(std::nullopt, device_);
  if (!is_plain(object)) return tensor_of(object, placed);
  const Contents own(object);
  const auto as = [&](DType dtype) { return tensor_of(object, {dtype, device_}); };
  const Device device = device_ ? *device_ : default_device();
  const bool is_empty = is_list(object) && nb::len(object) == 0;
  if (is_empty && typed_ && use != Use::apart) return as(*typed_);
  if (own.kind == Kind::boolean) return tensor_of(object, placed);

  if (typed_ && kind_of(*typed_) >= Kind::real) {
    DType dtype = own.kind == Kind::complex ? with_kind(*typed_, own.kind) : finfo(*typed_).dtype;
    if (use == Use::apart) dtype = result_type(dtype, default_float());
    // Integers stay such, since they may be indices or labels. Promotion does the rest.
    const bool stays = own.kind == Kind::integer && use != Use::compared &&
                       (own.fit(widest(int64, device)) || own.fit(widest(uint64, device)));
    return stays ? tensor_of(object, placed) : as(dtype);
  }
  const bool has_integers = typed_ && is_integer(*typed_);
  if (use == Use::compared) {
    const bool may_be_huge = typed_ && !own.fit(int64);
    return exactly(may_be_huge ? with_huge_as_infinite(object) : nb::borrow(object), own, device);
  }
  if (use == Use::fractional && own.kind == Kind::integer && !own.fit(widest(int64, device)))
    return as(default_float());
  if (own.kind != Kind::integer || !has_integers || use == Use::apart || use == Use::fractional)
    return tensor_of(object, placed);
  if (use != Use::bound || own.fit(*typed_)) return as(*typed_);
  const nb::int_ low(iinfo(*typed_).min);
  const nb::int_ high(iinfo(*typed_).max);
  const nb::object clamped = with_integers(object, [&](nb::handle number) {
    return nb::borrow(std::clamp<nb::handle>(number, low, high));
  });
  return tensor_of(clamped, {typed_, device_});
}

Operand Operands::operand(nb::handle object, Use use) const {
  if (const Alias* alias = alias_in(object)) return alias->value();
  if (!is_weak_number(object)) return tensor(object, use);
  if (!is_huge(object)) return scalar_of(object, false);
  if (typed_ && kind_of(*typed_) >= Kind::real) return scalar_of(object, true);
  if (use == Use::bound) return tensor(object, use);
  if (use == Use::compared && typed_) return infinity_like(object);
  return scalar_of(object, use == Use::compared || use == Use::fractional);
}

std::pair<Operand, Operand> operands_of(nb::handle a, nb::handle b, Use use) {
  // Nearly every call has only tensors and ordinary numbers, which need no survey.
  const auto is_simple = [](nb::handle object) {
    return alias_in(object) != nullptr || (is_weak_number(object) && !is_huge(object));
  };
  const auto simple = [](nb::handle object) -> Operand {
    if (const Alias* alias = alias_in(object)) return alias->value();
    return scalar_of(object, false);
  };
  if (is_simple(a) && is_simple(b)) return {simple(a), simple(b)};
  const Operands all{a, b};
  return {all.operand(a, use), all.operand(b, use)};
}

std::vector<Tensor> tensors_in(nb::handle objects, Use use) {
  const nb::list held(objects);
  std::vector<nb::handle> items;
  for (const nb::handle item : held) items.push_back(item);
  const Operands all(items);
  std::vector<Tensor> tensors;
  tensors.reserve(items.size());
  for (const nb::handle item : items) tensors.push_back(all.tensor(item, use));
  return tensors;
}

DType result_dtype(std::initializer_list<nb::handle> objects) {
  std::optional<DType> typed;
  Kind kind = Kind::boolean;
  for (const nb::handle object : objects) {
    if (object.is_none()) continue;
    const Contents own(object);
    if (own.dtype) join(typed, *own.dtype);
    kind = std::max(kind, own.kind);
  }
  return with_kind(typed.value_or(bool_), kind);
}

}  // namespace plait::python
