#include "io/formats.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <utility>

#include "base/ascii.h"
#include "base/fail.h"
#include "io/document.h"
#include "io/gguf.h"
#include "io/npy.h"
#include "io/npz.h"
#include "io/safetensors.h"
#include "io/shards.h"
#include "io/table.h"

namespace plait::io {
namespace {

enum class Format : std::uint8_t {
  unknown,
  npy,
  npz,
  safetensors,
  gguf,
  table,
  json,
  message_pack
};

struct Extension {
  std::string_view spelling;
  Format format = Format::unknown;
  char delimiter = '\0';
};

constexpr auto kExtensions = std::to_array<Extension>({
    {".npy", Format::npy},
    {".npz", Format::npz},
    {".safetensors", Format::safetensors},
    {".gguf", Format::gguf},
    {".csv", Format::table, ','},
    {".tsv", Format::table, '\t'},
    {".txt", Format::table, ' '},
    {".json", Format::json},
    {".msgpack", Format::message_pack},
    {".mpk", Format::message_pack},
});

/// How files begin that are often brought along, and what can be done about them.
constexpr auto kOtherFormats = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"\x1f\x8b", "is compressed with gzip; unpack it first"},
    {"\x89HDF", "is an HDF5 file, which plait does not read"},
    {"PAR1\x15", "is a Parquet file, which plait does not read"},
    {"MATLAB 5.0 MAT-file", "is a MATLAB file, which plait does not read"},
    {"\xd0\xcf\x11\xe0", "is a spreadsheet's own file; save it as CSV"},
    {"\x80\2", "is a Python pickle, which is never loaded"},
    {"\x80\3", "is a Python pickle, which is never loaded"},
    {"\x80\4", "is a Python pickle, which is never loaded"},
    {"\x80\5", "is a Python pickle, which is never loaded"},
    {"version https://git-lfs",
     "is only a pointer to a file in Git LFS; fetch it with git lfs pull"},
});

/// Enough for any signature, and for the header of most tables.
constexpr std::int64_t kHeadBytes = 1024;

Extension extension_of(const std::string& path) {
  const std::string given = std::filesystem::path(path).extension();
  const auto* found = std::ranges::find_if(kExtensions, [&](const Extension& known) {
    return equal_in_any_case(given, known.spelling);
  });
  return found == kExtensions.end() ? Extension() : *found;
}

/// These first bytes are also letters in many encodings. So what may be a table must have a control
/// character, or a key, as well.
bool begins_as_message_pack(std::string_view head, Format named) {
  const auto lead = head.empty() ? 0 : static_cast<unsigned char>(head[0]);
  const bool opens_container = (lead >= 0x80 && lead <= 0x9f) || (lead >= 0xdc && lead <= 0xdf);
  const bool has_line_with_digit =
      head.find_first_of("0123456789", head.find_first_of("\r\n")) != std::string_view::npos;
  const bool may_be_table =
      named == Format::table || (named == Format::unknown && has_line_with_digit);
  const auto is_control = [](unsigned char c) { return c < '\t'; };
  return opens_container && (!may_be_table || std::ranges::any_of(head, is_control) ||
                             head.find("\244data") != std::string_view::npos);
}

/// Unknown for text.
Format binary_format_of(const InputFile& file, Format named) {
  const std::string head = file.read(0, kHeadBytes);
  if (head.starts_with(kNpySignature)) return Format::npy;
  if (begins_as_safetensors(head)) return Format::safetensors;
  // A table may begin with these letters, but has no null after them.
  if (head.starts_with(gguf::kSignature) && head.find('\0') < 8) return Format::gguf;
  if (head.starts_with("PK\3\4") || head.starts_with("PK\5\6")) return Format::npz;
  for (const auto& [signature, fault] : kOtherFormats) {
    if (head.starts_with(signature)) refuse(file.path(), fault);
  }
  // A file that is named as a binary format and has lost its signature is damaged, not a table.
  if (named >= Format::npy && named <= Format::gguf) return named;
  if (begins_as_message_pack(head, named)) return Format::message_pack;
  const std::size_t first = head.find_first_not_of(" \t\r\n");
  const bool is_json =
      head.size() > 1 && first != std::string::npos && (head[first] == '{' || head[first] == '[');
  return named == Format::message_pack && !is_json ? named : Format::unknown;
}

/// A table's title or header may begin with a bracket too, but its last row ends with none.
bool is_json(std::string_view text, Format named) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos || (text[first] != '{' && text[first] != '['))
    return named == Format::json;
  const char last = text[text.find_last_not_of(" \t\r\n")];
  return named != Format::table || last == ']' || last == '}';
}

void check_parcel(const Parcel& parcel, Format format) {
  const auto refuse_unless = [&](bool is_possible, std::string_view fault) {
    if (!is_possible) fail<FileError>("save: cannot write {}: {}", parcel.path, fault);
  };
  const bool holds_one =
      format == Format::unknown || format == Format::npy || format == Format::table;
  refuse_unless(!parcel.has_names || !holds_one,
                "the format holds one tensor, with no name; use .safetensors or .npz");
  const SaveOptions& options = parcel.options;
  const bool has_shards = parcel.path.ends_with(kIndexSuffix);
  refuse_unless(options.metadata.empty() || format == Format::safetensors ||
                    format == Format::gguf || has_shards,
                "only .safetensors and .gguf hold metadata");
  refuse_unless(options.typed_metadata.empty() || format == Format::gguf,
                "only .gguf holds metadata other than strings");
  refuse_unless(!options.compress || format == Format::npz, "only .npz can be compressed");
  refuse_unless(!options.shard_bytes || has_shards,
                text("for shards, end its name in {}", kIndexSuffix));
  refuse_unless(parcel.has_names || !has_shards, "shards hold tensors with names");
  for (const NamedTensor& tensor : parcel.tensors) {
    if (!is_utf8(tensor.name))
      fail<ValueError>("save: the name {} is not UTF-8", quoted_excerpt(tensor.name));
  }
}

void check_path(std::string_view name, const std::string& path) {
  if (path.find('\0') != std::string::npos)
    fail<ValueError>("{}: the path {} has a null character", name, quoted_excerpt(path));
}

}  // namespace

Contents read_file(const std::string& path, std::optional<DType> asked, const TableOptions& table) {
  check_path("load", path);
  const auto file = std::make_shared<const InputFile>(path);
  const Format named = extension_of(path).format;
  const auto refuse_columns = [&] {
    if (!table.columns.empty())
      refuse(path, "is not a table of text, so it has no columns to choose");
  };

  const Format format = binary_format_of(*file, named);
  if (format == Format::unknown) {
    Text contents(*file, table);
    if (!is_json(contents.view(), named))
      return read_table(path, std::move(contents), asked, table);
    refuse_columns();
    return read_json(path, contents.view(), asked, OptionSpeller(table.syntax));
  }
  refuse_columns();
  if (format == Format::npy) return read_npy(file, asked);
  if (format == Format::npz) return read_npz(file, asked);
  if (format == Format::safetensors) return read_safetensors(file);
  if (format == Format::gguf) return read_gguf(file);
  return read_message_pack(*file, asked, OptionSpeller(table.syntax));
}

void write_file(const Parcel& parcel) {
  check_path("save", parcel.path);
  const Extension extension = extension_of(parcel.path);
  if (extension.format == Format::unknown && std::filesystem::path(parcel.path).has_extension()) {
    std::string known;
    for (const Extension& one : kExtensions) known += text(" {}", one.spelling);
    fail<FileError>("save: cannot tell the format of {}; end its name in one of{}", parcel.path,
                    known);
  }
  check_parcel(parcel, extension.format);
  if (parcel.path.ends_with(kIndexSuffix)) {
    write_shards(parcel);
    return;
  }

  AtomicFile file("save", parcel.path);
  switch (extension.format) {
    case Format::unknown:
    case Format::npy: write_npy(parcel, file); break;
    case Format::npz: write_npz(parcel, file); break;
    case Format::safetensors: write_safetensors(parcel, file); break;
    case Format::gguf: write_gguf(parcel, file); break;
    case Format::table: write_table(parcel, extension.delimiter, file); break;
    case Format::json: write_json(parcel, file); break;
    case Format::message_pack: write_message_pack(parcel, file); break;
  }
  file.commit_durably();
}

}  // namespace plait::io
