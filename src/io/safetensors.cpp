#include "io/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <set>
#include <tuple>
#include <utility>

#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "base/fail.h"
#include "io/arrays.h"
#include "io/encoding.h"
#include "io/json_text.h"

namespace plait::io {
namespace {

constexpr std::int64_t kLengthBytes = 8;

/// The limit of the format's own library.
constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;

constexpr const char* kMetadataKey = "__metadata__";

/// Keys of the metadata that plait keeps for itself. The second lists names, as JSON.
constexpr std::string_view kOwnPrefix = "plait.";
constexpr const char* kGradientKey = "plait.requires_grad";

/// In the order of DType. The format has no C128, so other programs refuse it.
constexpr std::array<std::string_view, all_dtypes.size()> kCodes{
    "BOOL", "I8",  "I16",  "I32", "I64", "U8",  "U16", "U32",
    "U64",  "F16", "BF16", "F32", "F64", "C64", "C128"};

/// Each code, and the format that it is.
constexpr std::array<std::pair<std::string_view, std::string_view>, 2> kFloat8Codes{
    {{"F8_E4M3", "f8_e4m3"}, {"F8_E5M2", "f8_e5m2"}}};

/// `bytes` gives the codes.
Item as_float8(Item bytes, std::string_view format) {
  const auto read = [codes = std::move(bytes.read), format](const Destination& to) {
    return Quantized(format, {{"codes", std::get<Tensor>(codes({uint8, to.device, to.subject}))}},
                     to.dtype);
  };
  return {.shape = bytes.shape, .format = format, .read = read};
}

/// Empty unless the tensor is float8.
std::string_view float8_code(const NamedTensor& tensor) {
  for (const auto& [code, format] : kFloat8Codes) {
    if (tensor.packed() != nullptr && tensor.packed()->format() == format) return code;
  }
  return {};
}

int stored_itemsize(const NamedTensor& tensor) {
  if (!float8_code(tensor).empty()) return 1;
  return std::visit([](const auto& x) { return itemsize(x.dtype()); }, tensor.weight);
}

/// The elements to write, and their code.
std::pair<Tensor, std::string_view> stored_form(const NamedTensor& tensor) {
  if (const std::string_view code = float8_code(tensor); !code.empty())
    return {tensor.packed()->parts().at("codes"), code};
  const Tensor x = tensor.values();
  return {x, kCodes[static_cast<std::size_t>(x.dtype())]};
}

/// A tensor, and where its bytes lie after the header.
struct Placed {
  std::int64_t begin;
  std::int64_t end;
  Item item;
};

class HeaderReader {
 public:
  HeaderReader(SharedFile file, std::int64_t data_start)
      : file_(std::move(file)), data_start_(data_start) {}

  Contents read(const Json& header) const {
    if (!header.is_object()) refuse(file_->path(), "has a header that is not a JSON object");
    Contents contents;
    std::vector<Placed> tensors;
    for (const auto& [name, value] : header.items()) {
      if (name == kMetadataKey) {
        if (!value.is_null() && !value.is_object())
          refuse(file_->path(), "has metadata that is not a JSON object");
        contents.metadata = metadata_from(value);
      } else {
        tensors.push_back(read_tensor(name, value));
      }
    }
    std::ranges::sort(tensors, {},
                      [](const Placed& x) { return std::tie(x.begin, x.end, x.item.name); });
    check_tiling(tensors);
    for (Placed& tensor : tensors) contents.items.push_back(std::move(tensor.item));
    apply_own_metadata(contents);
    return contents;
  }

 private:
  static Shape sizes(std::string_view subject, const Json& tensor, const char* key) {
    const auto is_size = [](const Json& x) {
      return x.is_number_unsigned() && std::in_range<std::int64_t>(x.get<std::uint64_t>());
    };
    const auto list = tensor.find(key);
    if (list == tensor.end() || !list->is_array() || !std::ranges::all_of(*list, is_size))
      refuse(subject, text("needs a list of whole numbers, none negative, as its '{}'", key));
    return list->get<std::vector<std::int64_t>>();
  }

  Placed read_tensor(const std::string& name, const Json& tensor) const {
    const std::string subject = text("{} in {}", quoted_excerpt(name), file_->path());
    const Shape shape = sizes(subject, tensor, "shape");
    check_stored_shape(subject, shape);
    const Shape offsets = sizes(subject, tensor, "data_offsets");
    if (offsets.size() != 2 || offsets[0] > offsets[1])
      refuse(subject, "has 'data_offsets' that are not a beginning and an end");
    check_room(file_->path(), file_->size() - data_start_, offsets[1], "its header declares");
    if (!tensor.contains("dtype") || !tensor["dtype"].is_string())
      refuse(subject, "needs a string as its 'dtype'");

    const auto code = tensor["dtype"].get<std::string>();
    const auto* known = std::ranges::find(kCodes, code);
    const auto* float8 =
        std::ranges::find(kFloat8Codes, code, [](auto each) { return each.first; });
    const bool is_float8 = float8 != kFloat8Codes.end();
    Placed placed{offsets[0], offsets[1], {.shape = shape}};
    if (known == kCodes.end() && !is_float8) {
      placed.item.fault = std::make_exception_ptr(FileError(text(
          "load: {} has the dtype {}, which plait does not have", subject, quoted_excerpt(code))));
    } else {
      const StoredArray array{is_float8 ? uint8 : all_dtypes[known - kCodes.begin()], shape};
      if (array.bytes() != placed.end - placed.begin) {
        refuse(subject, text("has {} bytes, but {} of shape {} takes {}", placed.end - placed.begin,
                             array.dtype, shape, array.bytes()));
      }
      placed.item = item_in(file_, data_start_ + placed.begin, array);
      if (is_float8) placed.item = as_float8(std::move(placed.item), float8->second);
    }
    placed.item.name = name;
    return placed;
  }

  /// Tensors that shared their bytes could take any amount of memory. A gap, as before data at an
  /// odd offset, harms nothing.
  void check_tiling(const std::vector<Placed>& tensors) const {
    const Placed* last = nullptr;
    for (const Placed& tensor : tensors) {
      if (tensor.begin == tensor.end) continue;
      if (last != nullptr && tensor.begin < last->end) {
        refuse(file_->path(),
               text("gives the same bytes to {} and {}", quoted_excerpt(last->item.name),
                    quoted_excerpt(tensor.item.name)));
      }
      last = &tensor;
    }
    const std::int64_t end =
        std::max(last ? last->end : 0, tensors.empty() ? 0 : tensors.back().end);
    check_size(file_->path(), file_->size() - data_start_, end, "its header declares");
  }

  void apply_own_metadata(Contents& contents) const {
    const bool is_marked = contents.metadata.erase(std::string(kUnnamedMark)) > 0;
    contents.has_names = !is_marked || contents.items.size() != 1;

    const auto entry = contents.metadata.extract(kGradientKey);
    if (entry.empty()) return;
    const Json list = parse_json(file_->path(), entry.mapped());
    if (!list.is_array() || !std::ranges::all_of(list, std::mem_fn(&Json::is_string)))
      refuse(file_->path(), text("has a '{}' that is not a list of names", kGradientKey));
    const auto names = list.get<std::set<std::string>>();
    for (Item& item : contents.items) item.requires_grad = names.contains(item.name);
  }

  SharedFile file_;
  std::int64_t data_start_;
};

Json metadata_of(const Parcel& parcel, const std::vector<NamedTensor>& tensors) {
  Json metadata = Json::object();
  for (const auto& [key, value] : parcel.options.metadata) {
    if (key.starts_with(kOwnPrefix))
      fail<ValueError>("save: keys of metadata that begin with '{}' are reserved", kOwnPrefix);
    if (!is_utf8(key) || !is_utf8(value))
      fail<ValueError>("save: the metadata under {} is not UTF-8", quoted_excerpt(key));
    metadata[key] = value;
  }
  if (!parcel.has_names) metadata[std::string(kUnnamedMark)] = "true";
  Json names;
  for (const NamedTensor& tensor : tensors) {
    if (tensor.requires_grad) names.push_back(tensor.name);
  }
  if (!names.empty()) metadata[kGradientKey] = names.dump();
  return metadata;
}

}  // namespace

bool begins_as_safetensors(std::string_view head) {
  // No text has so many zeros, even in UTF-32.
  return head.size() > kLengthBytes && head[kLengthBytes] == '{' &&
         head.substr(4, 4).find_first_not_of('\0') == std::string_view::npos;
}

Contents read_safetensors(const SharedFile& file) {
  const std::string& path = file->path();
  check_room(path, file->size(), kLengthBytes, "its header's length takes");
  std::array<char, kLengthBytes> length{};
  file->read(0, length);
  const auto claimed = std::bit_cast<std::uint64_t>(length);
  if (claimed > kMaxHeaderBytes)
    refuse(path,
           text("claims a header of {} bytes, past the limit of {}", claimed, kMaxHeaderBytes));
  const auto bytes = static_cast<std::int64_t>(claimed);
  check_room(path, file->size() - kLengthBytes, bytes, "its header takes");
  return HeaderReader(file, kLengthBytes + bytes)
      .read(parse_json(path, file->read(kLengthBytes, bytes)));
}

void write_safetensors(const Parcel& parcel, AtomicFile& file) {
  std::vector<NamedTensor> tensors = parcel.tensors;
  if (!parcel.has_names) tensors[0].name = "tensor";
  // With the widest first, each is aligned for programs that map the file.
  std::ranges::sort(tensors, {}, &NamedTensor::name);
  std::ranges::stable_sort(tensors, std::greater(), stored_itemsize);

  Json header = Json::object();
  std::int64_t end = 0;
  for (const NamedTensor& tensor : tensors) {
    const std::string& name = tensor.name;
    const auto [x, code] = stored_form(tensor);
    if (name == kMetadataKey)
      fail<ValueError>("save: the safetensors format reserves the name '{}'", name);
    const std::int64_t begin = std::exchange(end, end + x.size() * itemsize(x.dtype()));
    header[name] = {{"dtype", code},
                    {"shape", std::vector(x.shape().begin(), x.shape().end())},
                    {"data_offsets", {begin, end}}};
  }
  if (Json metadata = metadata_of(parcel, tensors); !metadata.empty())
    header[kMetadataKey] = std::move(metadata);

  std::string json = header.dump();
  json.resize(round_up(std::ssize(json), kLengthBytes), ' ');
  if (json.size() > kMaxHeaderBytes) {
    fail<ValueError>("save: the names and metadata take {} bytes, past the limit of {}",
                     json.size(), kMaxHeaderBytes);
  }
  const auto length = std::bit_cast<std::array<char, kLengthBytes>>(std::uint64_t{json.size()});
  file.write(std::string(length.data(), length.size()) + json);
  for (std::int64_t i = 0; i < std::ssize(tensors); ++i) {
    write_array(stored_form(tensors[i]).first, file);
    parcel.report(i + 1);
  }
}

std::int64_t bytes_in_safetensors(const NamedTensor& tensor) {
  const Tensor x = stored_form(tensor).first;
  return x.size() * itemsize(x.dtype());
}

}  // namespace plait::io
