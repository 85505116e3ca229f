#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "base/ascii.h"
#include "base/fail.h"
#include "io/encoding.h"
#include "io/gguf.h"
#include "io/gguf_blocks.h"
#include "quantized/access.h"

namespace plait::io {
namespace {

using namespace gguf;
using List = std::vector<MetadataValue>;

/// Other programs keep a name, and the null after it, in 64 bytes.
constexpr std::size_t kMaxNameBytes = 63;

/// That of the layout of the blocks.
constexpr std::uint32_t kQuantizationVersion = 2;

/// Null if the format lacks it.
const Quantized* blocks_of(const NamedTensor& tensor) {
  const Quantized* packed = tensor.packed();
  return packed != nullptr && !format_of(*packed).is_float8() ? packed : nullptr;
}

std::int64_t bytes_of(const NamedTensor& tensor) {
  if (const Quantized* blocks = blocks_of(tensor))
    return blocks->size() / format_of(*blocks).block * bytes_of_block(format_of(*blocks));
  const Tensor x = tensor.values();
  return x.size() * itemsize(x.dtype());
}

class Header {
 public:
  const std::string& bytes() const { return bytes_; }

  template <class Number>
  void add(Number number) {
    bytes_.append(std::bit_cast<std::array<char, sizeof number>>(number).data(), sizeof number);
  }

  void add_string(std::string_view string) {
    add<std::uint64_t>(string.size());
    bytes_ += string;
  }

  void add_entry(const std::string& key, const MetadataValue& value) {
    key_ = quoted_excerpt(key);
    if (!is_utf8(key)) fail<ValueError>("save: the key {} is not UTF-8", key_);
    add_string(key);
    add(type_of(value));
    add_value(value, 0);
  }

  void add_tensor(const std::string& name, const NamedTensor& tensor, std::int64_t offset) {
    const Tensor x = tensor.values();
    const Quantized* blocks = blocks_of(tensor);
    const auto* type = std::ranges::find_if(kTensorTypes, [&](const TensorType& each) {
      return blocks != nullptr ? equal_in_any_case(each.name, blocks->format())
                               : each.dtype == x.dtype();
    });
    if (type == kTensorTypes.end())
      fail<DTypeError>("save: GGUF has no {}, which {} is; use .safetensors", x.dtype(),
                       quoted_excerpt(name));
    if (x.ndim() > kMaxRank)
      fail<ShapeError>("save: GGUF allows {} axes, and {} has shape {}", kMaxRank,
                       quoted_excerpt(name), x.shape());
    if (name.size() > kMaxNameBytes || name.find('\0') != std::string::npos)
      fail<ValueError>("save: GGUF's names have up to {} bytes and no null, unlike {}",
                       kMaxNameBytes, quoted_excerpt(name));
    add_string(name);
    add<std::uint32_t>(x.ndim());
    for (int axis = x.ndim() - 1; axis >= 0; --axis) add(x.shape(axis));
    add(type->number);
    add(offset);
  }

 private:
  std::uint32_t type_of(DType dtype) const {
    const auto* found = std::ranges::find(kValueTypes, dtype);
    if (found == kValueTypes.end())
      fail<DTypeError>("save: GGUF's metadata has no {}, which is under {}", dtype, key_);
    return found - kValueTypes.begin();
  }

  std::uint32_t type_of(const MetadataValue& value) const {
    if (std::holds_alternative<std::string>(value)) return kString;
    const auto* numbers = std::get_if<Tensor>(&value);
    return numbers != nullptr && numbers->ndim() == 0 ? type_of(numbers->dtype()) : kList;
  }

  void add_value(const MetadataValue& value, int depth) {
    const bool is_list = type_of(value) == kList;
    if (((depth == 0 || is_list) && ++values_ > kMaxValues) ||
        (is_list && depth == gguf::kMaxNesting)) {
      fail<ValueError>("save: at {} the metadata passes the limit of {} keys and lists, {} deep",
                       key_, kMaxValues, gguf::kMaxNesting);
    }
    if (const auto* string = std::get_if<std::string>(&value)) {
      add_string(*string);
    } else if (const auto* numbers = std::get_if<Tensor>(&value)) {
      add_numbers(*numbers);
    } else {
      add_list(std::get<List>(value), depth);
    }
  }

  void add_numbers(const Tensor& numbers) {
    if (numbers.ndim() > 1)
      fail<ShapeError>("save: the metadata under {} has shape {}; give a list of vectors", key_,
                       numbers.shape());
    if (numbers.ndim() == 1) add(type_of(numbers.dtype())), add(numbers.size());
    const std::size_t start = bytes_.size();
    bytes_.resize(start + numbers.size() * itemsize(numbers.dtype()));
    numbers.copy_bytes_to(std::as_writable_bytes(std::span(bytes_).subspan(start)));
  }

  void add_list(const List& items, int depth) {
    const std::uint32_t type = items.empty() ? kString : type_of(items.front());
    add(type);
    add<std::uint64_t>(items.size());
    for (const MetadataValue& item : items) {
      if (type_of(item) != type)
        fail<ValueError>("save: the list under {} has items of several types", key_);
      add_value(item, depth + 1);
    }
  }

  std::string bytes_{kSignature};
  std::string key_;  // For messages.
  std::int64_t values_ = 0;
};

TypedMetadata metadata_of(const Parcel& parcel) {
  TypedMetadata metadata = parcel.options.typed_metadata;
  metadata.insert(parcel.options.metadata.begin(), parcel.options.metadata.end());
  for (const auto& [key, value] : metadata) {
    if (key.starts_with("plait.") || key.starts_with("split."))
      fail<ValueError>("save: the key {} is reserved", quoted_excerpt(key));
  }
  if (!parcel.has_names) metadata.emplace(kUnnamedMark, "true");
  if (std::ranges::any_of(parcel.tensors, blocks_of))
    metadata.emplace("general.quantization_version",
                     full({}, kQuantizationVersion, {uint32, "cpu"}));
  return metadata;
}

}  // namespace

void write_gguf(const Parcel& parcel, AtomicFile& file) {
  const TypedMetadata metadata = metadata_of(parcel);
  const std::optional<std::int64_t> alignment = alignment_of(metadata);
  if (!alignment)
    fail<ValueError>("save: '{}' must be a power of two up to {}", kAlignmentKey, kMiB);
  Header header;
  header.add(kVersion);
  header.add<std::uint64_t>(parcel.tensors.size());
  header.add<std::uint64_t>(metadata.size());
  for (const auto& [key, value] : metadata) header.add_entry(key, value);
  std::int64_t offset = 0;
  for (const NamedTensor& tensor : parcel.tensors) {
    header.add_tensor(parcel.has_names ? tensor.name : "tensor", tensor, offset);
    offset += round_up(bytes_of(tensor), *alignment);
  }
  if (std::ssize(header.bytes()) > kMaxHeaderBytes || std::ssize(parcel.tensors) > kMaxTensors)
    fail<ValueError>("save: GGUF's limits are {} tensors, and {} bytes of names and metadata",
                     kMaxTensors, kMaxHeaderBytes);

  const auto pad = [&](std::int64_t bytes) {
    file.write(std::string(round_up(bytes, *alignment) - bytes, '\0'));
  };
  file.write(header.bytes());
  pad(std::ssize(header.bytes()));
  std::int64_t done = 0;
  for (const NamedTensor& tensor : parcel.tensors) {
    const Quantized* blocks = blocks_of(tensor);
    blocks != nullptr ? write_blocks(*blocks, file) : write_array(tensor.values(), file);
    pad(bytes_of(tensor));
    parcel.report(++done);
  }
}

}  // namespace plait::io
