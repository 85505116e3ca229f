#include "metadata.h"

#include "importing.h"

namespace plait::python {
namespace {

/// Tokens need not be UTF-8.
constexpr const char* kLossless = "surrogateescape";

bool is_usual(const Tensor& numbers) {
  const DType dtype = numbers.dtype();
  return numbers.size() > 0 &&
         (dtype == bool_ || dtype == float32 || dtype == (numbers.ndim() == 0 ? uint32 : int32));
}

/// As llama.cpp expects them, if they fit.
Tensor usual_numbers(nb::handle object) {
  const FloatScope exactly(float64);
  Tensor given = tensor_of(object, "cpu");
  if (given.dtype() == bool_ || is_complex(given.dtype())) return given;
  if (given.dtype() == float64) {
    const Tensor rounded = astype(given, float32);
    return all(isfinite(rounded) == isfinite(given)).item<bool>() ? rounded : given;
  }
  for (const DType dtype : {given.ndim() == 0 ? uint32 : int32, int32}) {
    if (all(astype(astype(given, dtype), given.dtype()) == given).item<bool>())
      return astype(given, dtype);
  }
  return given;
}

MetadataValue value_at(nb::handle object, int depth) {
  if (nb::isinstance<nb::str>(object)) {
    const auto bytes = nb::cast<nb::bytes>(object.attr("encode")("utf-8", kLossless));
    return std::string(bytes.c_str(), bytes.size());
  }
  if (!is_plain(object)) return tensor_of(object, "cpu");
  if (!is_list(object) || (nb::len(object) > 0 && is_weak_number(object[0])))
    return usual_numbers(object);
  check_depth(depth + 1);
  std::vector<MetadataValue> items;
  for (const nb::handle item : object) items.push_back(value_at(item, depth + 1));
  return items;
}

}  // namespace

nb::object object_of(const MetadataValue& value) {
  if (const auto* text = std::get_if<std::string>(&value))
    return nb::steal(PyUnicode_DecodeUTF8(text->data(), std::ssize(*text), kLossless));
  if (const auto* numbers = std::get_if<Tensor>(&value)) {
    const nb::object tensor = nb::cast(*numbers);
    return is_usual(*numbers) ? tensor.attr("tolist")() : tensor;
  }
  nb::list items;
  for (const MetadataValue& item : std::get<std::vector<MetadataValue>>(value))
    items.append(object_of(item));
  return items;
}

MetadataValue metadata_value_of(nb::handle object) { return value_at(object, 0); }

}  // namespace plait::python
