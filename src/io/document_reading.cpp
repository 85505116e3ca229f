#include <algorithm>
#include <array>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "base/shapes.h"
#include "io/arrays.h"
#include "io/document.h"
#include "io/document_tree.h"
#include "io/encoding.h"
#include "io/shards.h"
#include "tensor/access.h"
#include "tensor/primitives.h"

namespace plait::io {
namespace {

constexpr std::array<std::string_view, 4> kRecordKeys{"data", "shape", "dtype", "requires_grad"};

/// Whether an object describes one tensor. If not, it names several, of which one may be "data".
bool is_record(const DocumentValue& object) {
  const auto is_plain = [](const DocumentValue* value) {
    return value != nullptr && !value->is_object;
  };
  const auto is_field = [](const DocumentValue& member) {
    return !member.is_object && std::ranges::count(kRecordKeys, member.key) > 0;
  };
  return (is_plain(object.find("data")) && is_plain(object.find("shape"))) ||
         (!object.members.empty() && std::ranges::all_of(object.members, is_field));
}

bool is_index(const DocumentValue& root) {
  const DocumentValue* map = root.find(kIndexKey);
  return map != nullptr && map->is_object && !is_record(*map);
}

bool are_whole(const DocumentValue& value) {
  return !value.numbers.empty() && std::ranges::all_of(value.numbers, &Number::has_magnitude);
}

/// Makes a tensor of one value of a document. Faults are of the type `Fault`.
template <class Fault>
class TensorReader {
 public:
  TensorReader(std::string subject, std::optional<DType> asked, OptionSpeller spell, bool has_name)
      : subject_(std::move(subject)),
        asked_(asked),
        spell_(spell),
        keeps_integers_(has_name && asked && is_floating(*asked)) {}

  Item read(const DocumentValue& value) const {
    if (value.is_object) return read_record(value);
    check_numbers(value, "");
    if (!asked_ || (keeps_integers_ && are_whole(value)))
      return item_of(fill_losslessly(value, value.shape));
    return item_of(fill(value, *asked_, *asked_, value.shape));
  }

 private:
  [[noreturn]] void refuse(std::string_view fault) const {
    fail<Fault>("load: {} {}", subject_, fault);
  }

  void check_numbers(const DocumentValue& value, std::string_view where) const {
    if (!value.fault.empty()) refuse(text("{}{}", where, value.fault));
    check_extents(value.shape);
  }

  void check_extents(const Shape& shape) const {
    try {
      check_shape("is inconsistent", shape);
    } catch (const ShapeError& error) {
      refuse(error.what());
    }
  }

  Item read_record(const DocumentValue& record) const {
    const DocumentValue* data = record.find("data");
    if (data == nullptr || data->is_object) refuse("is an object with no list named 'data'");
    check_numbers(*data, "is wrong: its 'data' ");
    const DocumentValue* named = record.find("dtype");
    const std::optional<DType> dtype = named != nullptr ? read_dtype(*named) : implied_dtype(*data);

    // A complex number is a list of its two parts.
    Shape nesting = data->shape;
    const bool has_pairs = named != nullptr && dtype && is_complex(*dtype) && nesting.size() > 1 &&
                           nesting.back() == 2;
    if (has_pairs) nesting.erase(nesting.size() - 1);
    const DocumentValue* extents = record.find("shape");
    const Shape shape = extents != nullptr ? read_shape(*extents) : nesting;
    if (nesting.size() > 1 && nesting != shape)
      refuse(text("has data that is nested as {}, but the shape {}", nesting, shape));
    if (element_count(nesting) != element_count(shape)) {
      refuse(text("has {} values, but its shape {} takes {}", element_count(nesting), shape,
                  element_count(shape)));
    }

    const bool requires_grad = read_requires_grad(record);
    Item item = item_of(dtype ? fill(*data, has_pairs ? real_type(*dtype) : *dtype, *dtype, shape)
                              : fill_losslessly(*data, shape, requires_grad));
    item.requires_grad = requires_grad;
    return item;
  }

  /// Of a record that names no dtype. Empty if its numbers must decide, as those of lists do.
  std::optional<DType> implied_dtype(const DocumentValue& data) const {
    if (!asked_)
      return std::ranges::all_of(data.numbers, is_float32) ? std::optional(float32) : std::nullopt;
    const auto is_exact = [&](const Number& number) { return is_exact_in(*asked_, number); };
    const bool would_round_integers =
        keeps_integers_ && are_whole(data) && !std::ranges::all_of(data.numbers, is_exact);
    return would_round_integers ? std::nullopt : asked_;
  }

  bool read_requires_grad(const DocumentValue& record) const {
    const DocumentValue* flag = record.find("requires_grad");
    if (flag == nullptr) return false;
    if (flag->numbers.size() != 1 || !flag->shape.empty() ||
        flag->numbers[0].kind != Number::Kind::boolean)
      refuse("has a 'requires_grad' that is neither true nor false");
    return flag->numbers[0].value != 0;
  }

  DType read_dtype(const DocumentValue& value) const {
    if (!value.string) refuse("has a 'dtype' that is not a string");
    const auto* found =
        std::ranges::find(all_dtypes, *value.string, [](DType dtype) { return to_string(dtype); });
    if (found == all_dtypes.end())
      refuse(text("has the dtype {}, which plait does not have", quoted_excerpt(*value.string)));
    return *found;
  }

  Shape read_shape(const DocumentValue& value) const {
    Shape shape;
    bool is_valid = value.fault.empty() && value.shape.size() == 1;
    for (const Number& number : value.numbers) {
      shape.push_back(0);
      is_valid = is_valid && rounding_store(int64)(number, reinterpret_cast<char*>(&shape.back()));
    }
    if (!is_valid) refuse("has a 'shape' that is not a list of whole numbers");
    check_extents(shape);
    return shape;
  }

  /// Returns the first number that does not fit, or null.
  static const Number* store_all(const DocumentValue& value, Store store, int size, Tensor& x) {
    char* element = static_cast<char*>(node_of(x)->storage->memory());
    for (const Number& number : value.numbers) {
      if (!store(number, std::exchange(element, element + size))) return &number;
    }
    return nullptr;
  }

  /// Each number is a `part` of an element of `dtype`, or the whole of one.
  Tensor fill(const DocumentValue& value, DType part, DType dtype, const Shape& shape) const {
    Tensor x = primitive::unwritten("cpu", dtype, shape);
    if (const Number* misfit = store_all(value, rounding_store(part), itemsize(part), x)) {
      refuse(text("has {} as value {}, which does not fit {}", *misfit,
                  misfit - value.numbers.data(), dtype));
    }
    return x;
  }

  Tensor fill_losslessly(const DocumentValue& value, const Shape& shape,
                         bool must_be_floating = false) const {
    if (value.numbers.empty()) return primitive::unwritten("cpu", float64, shape);
    const Number* misfit = nullptr;
    for (const DType dtype : {bool_, int64, uint64, float64}) {
      if (must_be_floating && dtype != float64) continue;
      Tensor x = primitive::unwritten("cpu", dtype, shape);
      misfit = store_all(value, lossless_store(dtype), itemsize(dtype), x);
      if (misfit == nullptr) return x;
    }
    refuse(text(
        "has {}, which no dtype holds exactly beside the other numbers; ask for {} to round it",
        *misfit, spell_.dtype(float64)));
  }

  std::string subject_;
  std::optional<DType> asked_;
  OptionSpeller spell_;
  bool keeps_integers_;  // TensorFile decides whether a named tensor of integers is converted.
};

template <class Fault>
Contents contents_of(const DocumentValue& root, const std::string& path, std::optional<DType> asked,
                     OptionSpeller spell) {
  if (!root.is_object || is_record(root))
    return {.items = {TensorReader<Fault>(path, asked, spell, false).read(root)}};
  Contents contents{.has_names = true};
  for (const DocumentValue& member : root.members) {
    if (member.string) {
      contents.metadata[member.key] = *member.string;
      continue;
    }
    Item& item = contents.items.emplace_back();
    try {
      item = TensorReader<Fault>(text("{} in {}", quoted_excerpt(member.key), path), asked, spell,
                                 true)
                 .read(member);
    } catch (const Fault&) {
      item.fault = std::current_exception();
    }
    item.name = member.key;
  }
  return contents;
}

}  // namespace

Contents read_json(const std::string& path, std::string_view json, std::optional<DType> asked,
                   OptionSpeller spell) {
  DocumentValue root;
  try {
    root = parse_json_document(json);
  } catch (const ParseError& error) {
    fail<ParseError>("load: {} cannot be read as JSON: {}{}", path, error.what(),
                     is_utf8(json) ? "" : "; it is not UTF-8, so " + spell.encoding_advice());
  }
  return is_index(root) ? read_shards(path, json)
                        : contents_of<ParseError>(root, path, asked, spell);
}

Contents read_message_pack(const InputFile& file, std::optional<DType> asked, OptionSpeller spell) {
  DocumentValue root;
  try {
    root = parse_message_pack_document(
        file.while_unchanged([&] { return file.read(0, file.size()); }));
  } catch (const ParseError& error) {
    refuse(file.path(), text("cannot be read as MessagePack: {}", error.what()));
  }
  return contents_of<FileError>(root, file.path(), asked, spell);
}

}  // namespace plait::io
