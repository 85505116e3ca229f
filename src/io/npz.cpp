#include "io/npz.h"

#include <memory>
#include <utility>

#include "base/fail.h"
#include "io/encoding.h"
#include "io/npy.h"
#include "io/zip_archive.h"

namespace plait::io {
namespace {

constexpr std::string_view kSuffix = ".npy";

/// A zip archive counts the bytes of a name in 16 bits.
constexpr std::size_t kMaxNameBytes = 0xffff - kSuffix.size();

/// Other formats are zip archives too, and are told by their members.
void refuse_other_formats(const std::string& path, const ZipReader& archive) {
  for (const ZipReader::Member& member : archive.members()) {
    if (member.name.ends_with("/data.pkl"))
      refuse(path, "is a PyTorch pickle, which is never loaded; convert it to safetensors");
    if (member.name == "xl/workbook.xml" || member.name == "content.xml")
      refuse(path, "is a spreadsheet's own file; save it as CSV");
  }
}

Item item_at(const SharedFile& file, const std::shared_ptr<const ZipReader>& archive,
             std::size_t index, std::optional<DType> asked) {
  const auto read_header = [archive, index, asked](ByteSource next) {
    return read_npy_header(archive->subject(index), archive->members()[index].size, next, asked);
  };
  Item item;
  try {
    archive->read(index, [&](ByteSource next) {
      const StoredArray array = read_header(next);
      item = {.dtype = array.dtype, .shape = array.shape};
    });
  } catch (const FileError&) {
    return {.fault = std::current_exception()};
  }
  item.read = [file, archive, index, read_header](const Destination& to) {
    return file->while_unchanged([&] {
      Tensor x;
      archive->read(index, [&](ByteSource next) { x = read_array(read_header(next), next, to); });
      return x;
    });
  };
  return item;
}

/// A tensor as an npy file. It is computed, and its memory held, only while it is being written.
class NpyStream {
 public:
  NpyStream(std::string header, Tensor x) : header_(std::move(header)), x_(std::move(x)) {}

  std::string_view operator()() {
    if (x_.has_value()) {
      pieces_ = std::make_shared<Pieces>(std::exchange(x_, {}));
      return header_;
    }
    const std::string_view piece = pieces_ ? pieces_->next() : "";
    if (piece.empty()) pieces_.reset();
    return piece;
  }

 private:
  std::string header_;
  Tensor x_;
  std::shared_ptr<Pieces> pieces_;
};

}  // namespace

Contents read_npz(const SharedFile& file, std::optional<DType> asked) {
  const auto archive = std::make_shared<const ZipReader>(file);
  refuse_other_formats(file->path(), *archive);
  Contents contents;
  for (std::size_t i = 0; i < archive->members().size(); ++i) {
    std::string_view name = archive->members()[i].name;
    // Archivers add folders, and that of macOS adds notes of its own.
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    if (name.ends_with(kSuffix)) name.remove_suffix(kSuffix.size());
    contents.items.emplace_back(item_at(file, archive, i, asked)).name = name;
  }
  contents.has_names = contents.items.size() != 1 || archive->comment() != kUnnamedMark;
  return contents;
}

void write_npz(const Parcel& parcel, AtomicFile& file) {
  std::vector<NewMember> members;
  for (const NamedTensor& tensor : parcel.tensors) {
    if (tensor.name.size() > kMaxNameBytes || tensor.name.find('\0') != std::string::npos ||
        tensor.name.starts_with("__MACOSX/")) {
      fail<ValueError>("save: the npz format cannot hold the name {}", quoted_excerpt(tensor.name));
    }
    const Tensor x = tensor.values();
    std::string header = npy_header(x);
    const std::int64_t size = std::ssize(header) + x.size() * itemsize(x.dtype());
    members.push_back({text("{}{}", parcel.has_names ? tensor.name : "arr_0", kSuffix), size,
                       NpyStream(std::move(header), x)});
  }
  write_zip(parcel.path, std::move(members), parcel.has_names ? "" : kUnnamedMark,
            parcel.options.compress, file);
}

}  // namespace plait::io
