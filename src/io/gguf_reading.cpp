#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "io/encoding.h"
#include "io/gguf.h"
#include "io/gguf_blocks.h"

namespace plait::io {
namespace {

using namespace gguf;

constexpr std::int64_t kBufferBytes = 256 * kKiB;

/// A tensor, and where its bytes lie after the header. One of an unknown type has none.
struct Placed {
  Item item;
  const TensorType* type = nullptr;
  const quantized::Format* format = nullptr;
  std::uint64_t offset = 0;
  std::int64_t bytes = 0;
};

class Reader {
 public:
  explicit Reader(SharedFile file) : file_(std::move(file)) {}

  Contents read() {
    check_version();
    const std::int64_t tensor_count = count("tensors", 24);
    const std::int64_t key_count = count("keys", 13);
    check_limit(tensor_count, kMaxTensors, "tensors");
    Contents contents{.has_names = true};
    for (std::int64_t i = 0; i < key_count; ++i) {
      const std::string key = string();
      if (!is_utf8(key)) refuse(text("has the key {}, which is not UTF-8", quoted_excerpt(key)));
      check_limit(++values_, kMaxValues, "keys and lists");
      if (!contents.typed_metadata.emplace(key, value(number<std::uint32_t>(), 0)).second)
        refuse(text("has the key {} twice", quoted_excerpt(key)));
    }
    std::vector<Placed> tensors;
    while (std::ssize(tensors) < tensor_count) tensors.push_back(tensor());

    const std::optional<std::int64_t> alignment = alignment_of(contents.typed_metadata);
    if (!alignment)
      refuse(text("has a '{}' that is no power of two up to {}", kAlignmentKey, kMiB));
    const std::int64_t start = round_up(position_, *alignment);
    check_places(tensors, start);
    for (Placed& tensor : tensors) contents.items.push_back(readable(std::move(tensor), start));
    return contents;
  }

 private:
  [[noreturn]] void refuse(std::string_view fault) const { io::refuse(file_->path(), fault); }

  void check_limit(std::int64_t count, std::int64_t limit, std::string_view what) const {
    if (count > limit) refuse(text("has more than the limit of {} {}", limit, what));
  }

  void take(std::span<char> out) {
    check_room(file_->path(), file_->size(), position_ + std::ssize(out), "its header takes");
    check_limit(position_ + std::ssize(out), kMaxHeaderBytes, "bytes of header");
    while (!out.empty()) {
      if (unread_.empty()) unread_ = buffer_ = file_->read(position_, kBufferBytes);
      const std::size_t count = unread_.copy(out.data(), out.size());
      unread_.remove_prefix(count);
      out = out.subspan(count);
      position_ += count;
    }
  }

  template <class Number>
  Number number() {
    std::array<char, sizeof(Number)> bytes;
    take(bytes);
    return std::bit_cast<Number>(bytes);
  }

  /// Of things that take at least so many bytes each. Nothing is allocated before this has passed.
  std::int64_t count(std::string_view what, std::int64_t least_bytes) {
    const auto claimed = number<std::uint64_t>();
    if (std::cmp_greater(claimed, (file_->size() - position_) / least_bytes))
      refuse(text("claims {} {} at byte {}, which it is too short to hold", claimed, what,
                  position_ - 8));
    check_limit(position_ + claimed * least_bytes, kMaxHeaderBytes, "bytes of header");
    return claimed;
  }

  std::string string() {
    std::string bytes(count("bytes of text", 1), '\0');
    take(bytes);
    return bytes;
  }

  void check_version() {
    std::string signature(kSignature.size(), '\0');
    take(signature);
    if (signature != kSignature) refuse("does not begin as a GGUF file does");
    const auto version = number<std::uint32_t>();
    if (version != 0 && version % (1 << 16) == 0)
      refuse("is big-endian, which plait does not read");
    if (version < 2 || version > kVersion)
      refuse(text("is of version {} of GGUF, and plait reads 2 and {}", version, kVersion));
  }

  DType dtype_numbered(std::uint32_t type) const {
    const std::optional<DType> dtype = type < kValueTypes.size() ? kValueTypes[type] : std::nullopt;
    if (!dtype) refuse(text("has metadata of the unknown type {} before byte {}", type, position_));
    return *dtype;
  }

  Tensor numbers(DType dtype, const Shape& shape) {
    return read_array({dtype, shape}, [&](std::span<char> out) { take(out); }, {dtype, "cpu"});
  }

  MetadataValue value(std::uint32_t type, int depth) {
    if (type == kString) return string();
    if (type != kList) return numbers(dtype_numbered(type), {});
    check_limit(depth + 1, gguf::kMaxNesting, "levels of lists");
    if (depth > 0) check_limit(++values_, kMaxValues, "keys and lists");
    const auto of_items = number<std::uint32_t>();
    if (of_items != kString && of_items != kList) {
      const DType dtype = dtype_numbered(of_items);
      return numbers(dtype, {count("numbers", itemsize(dtype))});
    }
    std::vector<MetadataValue> items;
    for (std::int64_t left = count("items", 8); left > 0; --left)
      items.push_back(value(of_items, depth + 1));
    return items;
  }

  Placed tensor() {
    Placed placed{{.name = string()}};
    const std::string subject = text("{} in {}", quoted_excerpt(placed.item.name), file_->path());
    const auto rank = number<std::uint32_t>();
    if (rank > kMaxRank)
      io::refuse(subject, text("has {} axes, and GGUF allows {}", rank, kMaxRank));
    Shape& shape = placed.item.shape;
    for (std::uint32_t axis = 0; axis < rank; ++axis) shape.insert(0, number<std::int64_t>());
    check_stored_shape(subject, shape);
    const auto type = number<std::uint32_t>();
    placed.offset = number<std::uint64_t>();

    placed.type = std::ranges::find(kTensorTypes, type, &TensorType::number);
    const bool is_named = placed.type != kTensorTypes.end();
    if (is_named) placed.format = quantized::find_format(placed.type->name);
    if (placed.format != nullptr) {
      if (shape.empty() || shape.back() % placed.format->block != 0)
        io::refuse(subject, text("has shape {}, which is not of whole blocks of {}", shape,
                                 placed.type->name));
      placed.bytes = element_count(shape) / placed.format->block * bytes_of_block(*placed.format);
    } else if (const auto dtype = is_named ? placed.type->dtype : std::nullopt) {
      placed.item.dtype = *dtype;
      placed.bytes = StoredArray{*dtype, shape}.bytes();
    } else {
      placed.item.fault = std::make_exception_ptr(
          FileError(text("load: {} has the type {}, which plait does not read", subject,
                         is_named ? std::string(placed.type->name) : text("number {}", type))));
    }
    return placed;
  }

  /// Tensors that shared their bytes could take any amount of memory.
  void check_places(const std::vector<Placed>& tensors, std::int64_t start) const {
    const std::int64_t room = std::max<std::int64_t>(file_->size() - start, 0);
    std::vector<const Placed*> in_order;
    for (const Placed& tensor : tensors) {
      if (std::cmp_greater(tensor.offset, room) ||
          std::cmp_greater(tensor.bytes, room - tensor.offset))
        refuse(text("ends before the tensor {} does; it may not have been copied whole",
                    quoted_excerpt(tensor.item.name)));
      if (tensor.bytes > 0) in_order.push_back(&tensor);
    }
    std::ranges::sort(in_order, {}, &Placed::offset);
    const auto overlap = std::ranges::adjacent_find(in_order, [](const Placed* a, const Placed* b) {
      return a->offset + a->bytes > b->offset;
    });
    if (overlap != in_order.end()) {
      refuse(text("gives the same bytes to {} and {}", quoted_excerpt(overlap[0]->item.name),
                  quoted_excerpt(overlap[1]->item.name)));
    }
  }

  Item readable(Placed tensor, std::int64_t start) const {
    Item item = std::move(tensor.item);
    const std::int64_t offset = start + tensor.offset;
    if (tensor.format == nullptr) {
      item.read = item_in(file_, offset, {item.dtype, item.shape}).read;
      return item;
    }
    item.format = tensor.format->name;
    item.read = [file = file_, offset, format = tensor.format,
                 shape = item.shape](const Destination& to) {
      return file->while_unchanged(
          [&] { return read_blocks(*format, shape, bytes_from(*file, offset), to); });
    };
    return item;
  }

  SharedFile file_;
  std::int64_t position_ = 0;
  std::string buffer_;
  std::string_view unread_;  // Of the buffer.
  std::int64_t values_ = 0;
};

/// Adds the tensors of NAME-00002-of-00003.gguf and so on, if the file is the first of such.
void join_parts(Contents& contents, const std::string& path) {
  const std::int64_t count = integer_at(contents.typed_metadata, "split.count").value_or(1);
  if (count <= 1) return;
  const auto ending = [&](std::int64_t part) {
    return text("-{:05}-of-{:05}.gguf", part + 1, count);
  };
  if (integer_at(contents.typed_metadata, "split.no") != 0 || !path.ends_with(ending(0)))
    refuse(path, text("is one of {} parts of a model; load the first, whose name must end in {}",
                      count, ending(0)));
  for (std::int64_t part = 1; part < count; ++part) {
    const std::string name = path.substr(0, path.size() - ending(0).size()) + ending(part);
    Contents other = Reader(std::make_shared<const InputFile>(name)).read();
    if (integer_at(other.typed_metadata, "split.no") != part)
      refuse(name, "is not the part that its name says");
    std::ranges::move(other.items, std::back_inserter(contents.items));
  }
  if (integer_at(contents.typed_metadata, "split.tensors.count")
          .value_or(std::ssize(contents.items)) != std::ssize(contents.items))
    refuse(path, "and its other parts do not have the number of tensors that it declares");
  std::erase_if(contents.typed_metadata,
                [](const auto& entry) { return entry.first.starts_with("split."); });
}

}  // namespace

Contents read_gguf(const SharedFile& file) {
  Contents contents = Reader(file).read();
  join_parts(contents, file->path());
  contents.has_names =
      contents.typed_metadata.erase(std::string(kUnnamedMark)) == 0 || contents.items.size() != 1;
  for (const auto& [key, value] : contents.typed_metadata)
    contents.metadata.emplace(key, text_of(value));
  return contents;
}

}  // namespace plait::io
