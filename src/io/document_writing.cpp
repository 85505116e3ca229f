#include <cmath>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "io/arrays.h"
#include "io/document.h"
#include "io/json_text.h"
#include "io/numbers.h"

namespace plait::io {
namespace {

using OrderedJson = nlohmann::ordered_json;

/// All of a tensor's record but its data.
OrderedJson description_of(const NamedTensor& tensor) {
  const Tensor x = tensor.values();
  OrderedJson record{{"shape", std::vector(x.shape().begin(), x.shape().end())},
                     {"requires_grad", tensor.requires_grad}};
  if (x.dtype() != float32) record["dtype"] = to_string(x.dtype());
  return record;
}

/// The library would write NaN as null, and a float32 with all the digits of a double.
void append_json(std::string& out, DType real_dtype, const char* element) {
  const double value = number_at(real_dtype, element).value;
  if (real_dtype == bool_) {
    out += value != 0 ? "true" : "false";
  } else if (std::isfinite(value)) {
    append_number(out, real_dtype, element);
  } else {
    out += std::isnan(value) ? R"("NaN")" : value < 0 ? R"("-Infinity")" : R"("Infinity")";
  }
}

void write_json_record(const NamedTensor& tensor, AtomicFile& file) {
  const Tensor x = tensor.values();
  const DType part = real_type(x.dtype());
  const bool has_pairs = is_complex(x.dtype());
  file.write(R"({"data":[)");
  const char* separator = "";
  write_elements(x, file, [&](std::string& out, const char* element) {
    out.append(std::exchange(separator, ",")).append(has_pairs ? "[" : "");
    append_json(out, part, element);
    if (!has_pairs) return;
    append_json(out += ',', part, element + itemsize(part));
    out += ']';
  });
  file.write("]," + description_of(tensor).dump().substr(1));
}

void append_packed(std::string& out, const OrderedJson& value) {
  OrderedJson::to_msgpack(value, out);
}

void append_packed(std::string& out, DType real_dtype, const char* element) {
  const Number number = number_at(real_dtype, element);
  if (real_dtype == bool_) {
    append_packed(out, number.value != 0);
  } else if (!number.has_magnitude()) {
    append_packed(out, number.value);
  } else if (number.value < 0) {
    append_packed(out, static_cast<std::int64_t>(-number.magnitude));
  } else {
    append_packed(out, number.magnitude);
  }
}

/// What begins a list or a map, so that the items can follow one by one. The library writes only
/// whole ones, and its tree would take 16 bytes a value.
enum class Container : std::uint8_t { list, map };

std::string opening(Container container, std::int64_t size) {
  const bool is_map = container == Container::map;
  if (size < 16) return {static_cast<char>((is_map ? 0x80 : 0x90) | size)};
  if (!std::in_range<std::uint32_t>(size))
    fail<ShapeError>("save: a MessagePack list holds fewer than 2^32 values, not {}", size);
  std::string bytes(1, is_map ? '\xdf' : '\xdd');
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(size >> shift);
  return bytes;
}

void write_packed_record(const NamedTensor& tensor, AtomicFile& file) {
  const Tensor x = tensor.values();
  const DType part = real_type(x.dtype());
  const bool has_pairs = is_complex(x.dtype());
  const OrderedJson description = description_of(tensor);
  std::string bytes = opening(Container::map, 1 + std::ssize(description));
  append_packed(bytes, "data");
  file.write(bytes + opening(Container::list, x.size()));
  write_elements(x, file, [&](std::string& out, const char* element) {
    if (has_pairs) out += opening(Container::list, 2);
    append_packed(out, part, element);
    if (has_pairs) append_packed(out, part, element + itemsize(part));
  });
  bytes.clear();
  append_packed(bytes, description);
  file.write(bytes.substr(1));
}

}  // namespace

void write_json(const Parcel& parcel, AtomicFile& file) {
  if (parcel.has_names) file.write("{");
  const char* separator = "\n";
  for (const NamedTensor& tensor : parcel.tensors) {
    if (parcel.has_names)
      file.write(text("{}{}:", std::exchange(separator, ",\n"), OrderedJson(tensor.name).dump()));
    write_json_record(tensor, file);
    parcel.report(&tensor - parcel.tensors.data() + 1);
  }
  file.write(parcel.has_names ? "\n}\n" : "\n");
}

void write_message_pack(const Parcel& parcel, AtomicFile& file) {
  if (parcel.has_names) file.write(opening(Container::map, std::ssize(parcel.tensors)));
  for (const NamedTensor& tensor : parcel.tensors) {
    std::string key;
    if (parcel.has_names) append_packed(key, tensor.name);
    file.write(key);
    write_packed_record(tensor, file);
    parcel.report(&tensor - parcel.tensors.data() + 1);
  }
}

}  // namespace plait::io
