// Tensors in files: npy, npz, safetensors, GGUF, tables of text such as CSV, JSON and MessagePack.
//
// A file's contents tell its format where they can, and otherwise its extension does. A fault in a
// file of text is a ParseError, and any other is a FileError.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "plait/creation.h"
#include "plait/quantized.h"

namespace plait {

using Metadata = std::map<std::string, std::string>;

/// What GGUF's metadata may hold: text; a number or a vector of them, as a tensor on the CPU that
/// has their dtype; or a list of strings or of lists.
struct MetadataValue : std::variant<std::string, Tensor, std::vector<MetadataValue>> {
  using variant::variant;
};
using TypedMetadata = std::map<std::string, MetadataValue>;

/// Is told how many of a file's tensors are done, after each.
using FileProgress = std::function<void(std::int64_t done, std::int64_t all)>;

/// A name in a table's header, or a position from 0. A negative one counts from the end.
using Column = std::variant<std::int64_t, std::string>;

/// How to read a table of text. What is not given here is told from the text. Other formats refuse
/// `columns`; JSON takes `encoding`; the rest are ignored.
struct TableOptions {
  enum class Syntax : std::uint8_t { cpp, python, command_line };

  /// Those to load, in this order. The others may hold anything.
  std::vector<Column> columns;
  /// A space stands for any run of spaces and tabs.
  std::optional<char> delimiter;
  /// Each is '.' or ',', and makes the other the opposite. `thousands` may also be a space.
  std::optional<char> decimal;
  std::optional<char> thousands;
  /// Whether the first row names the columns, or is data.
  std::optional<bool> header;
  /// By their numbers, from 1. A negative one counts from the end.
  std::vector<std::int64_t> skip_lines;
  /// More words that stand for NaN, as an empty cell and "NA" do.
  std::vector<std::string> missing;
  /// Whether to fill short rows with NaN, rather than refuse them.
  bool ragged = false;
  /// Whether '#', '%' and "//" begin comments. Unless it is given, a comment that could be a row
  /// of the table is refused.
  std::optional<bool> comments;
  /// Whether to load rows such as "Total" and "Mean", rather than refuse them.
  bool keep_totals = false;
  /// As iconv or Python names it, such as "cp1251" or "utf-16". If empty, the text is UTF-8.
  std::string encoding;
  /// How error messages spell these options: `.header = true`, `header=True` or `--header`.
  Syntax syntax = Syntax::cpp;
};

/// A file that is open for reading. Tensors are copied out of it, and owe it nothing afterwards.
/// Once the file has been written to in place, reading from it throws FileError.
class TensorFile {
 public:
  struct Entry {
    std::string name;
    /// As it is stored, or as text was parsed. Empty for a tensor that cannot be loaded, such as
    /// one of strings; trying to load it tells why.
    std::optional<DType> dtype;
    Shape shape;
    /// That of a Quantized, or else empty.
    std::string format;
  };

  /// Reads and checks the header of a binary format, and the whole of any other. `options` apply to
  /// what is loaded. Their dtype may round a float; any other change of a value is an error.
  explicit TensorFile(const std::string& path, const Options& options = {},
                      const TableOptions& table = {});

  /// If not, there is one entry, and its name is empty.
  bool has_names() const;
  /// In the file's order.
  const std::vector<Entry>& entries() const;
  /// What is not a string in the file is given as JSON.
  const Metadata& metadata() const;
  /// A GGUF file's metadata as it is stored. Other formats have none.
  const TypedMetadata& typed_metadata() const;
  /// The names of a table's loaded columns, if it has a header. Throws ParseError if they are not
  /// UTF-8 and no encoding was given.
  const std::vector<std::string>& columns() const;

  /// Throws FileError unless the file holds exactly one tensor.
  Tensor load() const;
  /// Reads no other tensor's values. Throws FileError if there is no such name.
  Tensor load(std::string_view name) const;
  /// Beside floating tensors, those of integers and bools keep their dtypes when a floating one was
  /// asked for. Throws FileError unless the file has names.
  std::map<std::string, Tensor> load_all() const;

  /// Those give a quantised tensor as `dequantize` of it. These keep it a Quantized.
  Weight load_weight(std::string_view name) const;
  Weights load_weights(const FileProgress& progress = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// The one tensor of a file.
Tensor load(const std::string& path, const Options& options = {}, const TableOptions& table = {});

/// Every tensor of a file that names them, as `TensorFile::load_all` gives them.
std::map<std::string, Tensor> load_all(const std::string& path, const Options& options = {});

/// A format that cannot do what is asked here refuses.
struct SaveOptions {
  Metadata metadata;             ///< For safetensors and GGUF.
  bool compress = false;         ///< For npz.
  TypedMetadata typed_metadata;  ///< For GGUF. It takes the place of `metadata` of the same key.
  /// For a path that ends in ".safetensors.index.json": the most that a shard holds, unless one
  /// tensor is larger. By default, 5 GB.
  std::optional<std::int64_t> shard_bytes;
  FileProgress progress;
};

/// Writes the format that the extension names, or npy if there is none. If anything fails, what was
/// at `path` before is still there. Throws FileError, or DTypeError or ShapeError for a tensor that
/// the format cannot hold.
void save(const std::string& path, const Tensor& x, const SaveOptions& options = {});
void save(const std::string& path, const std::map<std::string, Tensor>& tensors,
          const SaveOptions& options = {});

/// The same for weights. One that the file cannot hold packed is written as its values.
void save(const std::string& path, const Quantized& weights, const SaveOptions& options = {});
void save_weights(const std::string& path, const Weights& weights, const SaveOptions& options = {});

}  // namespace plait
