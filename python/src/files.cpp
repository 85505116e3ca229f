// Loading and saving.
#include "bindings.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/vector.h>

#include "metadata.h"
#include "quantized.h"

namespace plait::python {
namespace {

using Path = std::filesystem::path;
using Mark = std::optional<std::string>;
using Columns = Like<std::vector<Column>, "int | str | collections.abc.Iterable[int | str]">;
using Lines = Like<std::vector<std::int64_t>, "collections.abc.Iterable[int]">;
using Saved =
    Like<Tensor, "plait._types.TensorLike | collections.abc.Mapping[str, plait._types.TensorLike]">;

using Entries = Like<Metadata, "collections.abc.Mapping[str, typing.Any] | None">;

/// What `load` gives is known only to its caller.
using Loaded = nb::typed<nb::object, nb::any>;

bool is_iterable(nb::handle object) {
  return !nb::isinstance<nb::str>(object) && nb::isinstance<nb::iterable>(object);
}

std::optional<char> character_of(const Mark& mark, const std::string& name) {
  if (!mark) return std::nullopt;
  if (mark->size() != 1) throw ValueError("load: " + name + " must be one ASCII character");
  return mark->front();
}

std::vector<Column> columns_of(nb::handle object) {
  std::vector<Column> columns;
  const auto add = [&](nb::handle one) {
    columns.push_back(nb::isinstance<nb::str>(one) ? Column(nb::cast<std::string>(one))
                                                   : Column(convert<std::int64_t>(one)));
  };
  if (is_iterable(object)) {
    for (const nb::handle one : object) add(one);
    if (columns.empty()) throw ValueError("load: columns is empty; leave it out to load them all");
  } else if (!object.is_none()) {
    add(object);
  }
  return columns;
}

std::vector<std::int64_t> lines_of(nb::handle object) {
  // A lone number might be taken for a count.
  if (!is_iterable(object))
    fail_type("the numbers of lines to skip, such as [1, 2] or range(1, 4)", object);
  std::vector<std::int64_t> lines;
  for (const nb::handle line : object) lines.push_back(convert<std::int64_t>(line));
  return lines;
}

/// Calls `define` with a function that takes `Leading` and then every option of loading, and with
/// the options' keywords. That function passes `use` the leading arguments and a way to open a
/// path.
template <class... Leading, class Define, class Use>
void with_load_options(const Define& define, Use use) {
  define(
      [use](Leading... leading, DTypeLike dtype, DeviceLike device, Columns columns,
            const Mark& delimiter, const Mark& decimal, const Mark& thousands,
            std::optional<bool> header, Lines skip_lines, std::vector<std::string> missing,
            bool ragged, std::optional<bool> comments, bool keep_totals,
            const std::optional<std::string>& encoding) {
        const TableOptions table{.columns = columns_of(columns.object),
                                 .delimiter = character_of(delimiter, "delimiter"),
                                 .decimal = character_of(decimal, "decimal"),
                                 .thousands = character_of(thousands, "thousands"),
                                 .header = header,
                                 .skip_lines = lines_of(skip_lines.object),
                                 .missing = std::move(missing),
                                 .ragged = ragged,
                                 .comments = comments,
                                 .keep_totals = keep_totals,
                                 .encoding = encoding.value_or(""),
                                 .syntax = TableOptions::Syntax::python};
        const Options options = options_of(dtype, device);
        return use(leading..., [&](const Path& path) {
          return blocking([&] { return TensorFile(path, options, table); });
        });
      },
      nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(), "columns"_a = nb::none(),
      "delimiter"_a = nb::none(), "decimal"_a = nb::none(), "thousands"_a = nb::none(),
      "header"_a = nb::none(), "skip_lines"_a = nb::tuple(), "missing"_a = nb::tuple(),
      "ragged"_a = false, "comments"_a = nb::none(), "keep_totals"_a = false,
      "encoding"_a = nb::none());
}

Loaded loaded(Weight weight) {
  return std::visit([](auto& x) { return nb::cast(std::move(x)); }, weight);
}

Loaded load_one(const TensorFile& file, const std::optional<std::string>& name) {
  return loaded(blocking([&]() -> Weight {
    if (!name && file.entries().size() != 1) return file.load();  // It says why it cannot.
    return file.load_weight(name ? *name : file.entries().front().name);
  }));
}

/// In the file's order, which a map does not keep.
nb::typed<nb::dict, nb::str, nb::any> load_dict(const TensorFile& file) {
  Weights weights = blocking([&] { return file.load_weights(); });
  nb::dict dict;
  for (const TensorFile::Entry& entry : file.entries())
    dict[nb::cast(entry.name)] = loaded(std::move(weights.at(entry.name)));
  return dict;
}

nb::typed<nb::dict, nb::str, nb::any> metadata_of(const TensorFile& file) {
  if (file.typed_metadata().empty()) return nb::cast<nb::dict>(nb::cast(file.metadata()));
  nb::dict dict;
  for (const auto& [key, value] : file.typed_metadata()) dict[nb::cast(key)] = object_of(value);
  return dict;
}

Weight weight_of(nb::handle object) {
  if (const Quantized* packed = quantized_in(object)) return *packed;
  // `requires_grad` is saved even while nothing is recorded, and other libraries' data need not
  // visit a GPU on its way to the disk.
  const Alias* alias = alias_in(object);
  return alias != nullptr ? alias->value_with_history() : tensor_of(object, "cpu");
}

/// Calls `visit` with each key of a mapping, and its value.
template <class Visit>
void for_each_entry(nb::handle mapping, std::string_view wanted, const Visit& visit) {
  for (const nb::handle key : mapping) {
    if (!nb::isinstance<nb::str>(key)) fail_type(wanted, key);
    visit(nb::cast<std::string>(key), nb::object(mapping[key]));
  }
}

bool is_mapping(nb::handle object) {
  return nb::isinstance(object, nb::module_::import_("collections.abc").attr("Mapping"));
}

void save_object(const Path& path, Saved x, Entries metadata, bool compress,
                 std::optional<std::int64_t> shard_bytes) {
  SaveOptions options{.compress = compress, .shard_bytes = shard_bytes};
  if (!metadata.object.is_none()) {
    if (!is_mapping(metadata.object)) fail_type("a dict as metadata", metadata.object);
    for_each_entry(metadata.object, "a string as a key of metadata",
                   [&](const std::string& key, nb::handle given) {
                     MetadataValue value = metadata_value_of(given);
                     if (auto* text = std::get_if<std::string>(&value)) {
                       options.metadata.emplace(key, std::move(*text));
                     } else {
                       options.typed_metadata.emplace(key, std::move(value));
                     }
                   });
  }
  if (!is_mapping(x.object)) {
    const Weight weight = weight_of(x.object);
    blocking([&] { std::visit([&](const auto& own) { save(path, own, options); }, weight); });
    return;
  }
  Weights weights;
  for_each_entry(
      x.object, "a string as a tensor's name",
      [&](const std::string& name, nb::handle value) { weights.emplace(name, weight_of(value)); });
  blocking([&] { save_weights(path, weights, options); });
}

void bind_tensor_file(nb::module_& m) {
  nb::class_<TensorFile> file(
      m, "TensorFile",
      "A file that is open for reading. It takes the options of `load`.\n\n"
      "Of a binary format, only the header is read until a tensor is loaded.");
  using Entry = TensorFile::Entry;
  nb::class_<Entry>(file, "Entry", "A tensor in a file. Its dtype is None if it cannot be loaded.")
      .def_ro("name", &Entry::name)
      .def_ro("dtype", &Entry::dtype)
      .def_ro("format", &Entry::format, "That of a `Quantized`, or else empty.")
      .def_prop_ro("shape",
                   [](const Entry& self) -> nb::typed<nb::tuple, int, nb::ellipsis> {
                     return tuple_of(self.shape);
                   })
      .def("__repr__", [](nb::handle self) {
        const char* more =
            nb::len(nb::str(self.attr("format"))) > 0 ? ", format={0.format!r})" : ")";
        return nb::str(
                   (std::string("Entry(name={0.name!r}, dtype={0.dtype}, shape={0.shape}") + more)
                       .c_str())
            .format(self);
      });

  with_load_options<TensorFile*, const Path&>(
      [&](auto function, const auto&... keywords) {
        file.def("__init__", function, "path"_a, keywords...);
      },
      [](TensorFile* self, const Path& path, const auto& open) {
        std::construct_at(self, open(path));
      });
  file.def_prop_ro("has_names", &TensorFile::has_names,
                   "If not, there is one entry, with an empty name.")
      .def_prop_ro("entries", &TensorFile::entries, nb::rv_policy::copy, "In the file's order.")
      .def_prop_ro("metadata", metadata_of, "Strings; in GGUF also numbers, and lists.")
      .def_prop_ro("columns", &TensorFile::columns,
                   "The names of a table's loaded columns, if it has a header.")
      .def("load", load_one, "name"_a = nb::none(),
           "The tensor of this name, or the file's only one.")
      .def("load_all", load_dict, "Every tensor of a file that names them.");
}

}  // namespace

void bind_files(nb::module_& m) {
  bind_tensor_file(m);
  with_load_options<const Path&, const std::optional<std::string>&>(
      [&](auto function, const auto&... keywords) {
        m.def("load", function, "path"_a, "name"_a = nb::none(), keywords...,
              "Reads npy, npz, safetensors, GGUF, a table such as CSV, JSON or MessagePack.\n\n"
              "A file that names its tensors gives a dict, or the one that `name` picks. In a\n"
              "dict, a floating `dtype` leaves the integer and bool tensors of a model alone.\n"
              "What is quantised, or float8, is a `Quantized` that unpacks to that dtype.\n\n"
              "Text is UTF-8 unless `encoding` names another. For a table, `columns` picks by\n"
              "name or by position from 0, `skip_lines` counts from 1, `missing` lists words for\n"
              "NaN, `ragged` fills short rows with NaN, and `keep_totals` loads rows such as\n"
              "Total. The other options are told from the text unless they are given.");
      },
      [](const Path& path, const std::optional<std::string>& name, const auto& open) -> Loaded {
        const TensorFile file = open(path);
        if (file.has_names() && !name) return nb::object(load_dict(file));
        return load_one(file, name);
      });
  m.def("save", save_object, "path"_a, "x"_a, nb::kw_only(), "metadata"_a = nb::none(),
        "compress"_a = false, "shard_bytes"_a = nb::none(),
        "Writes a tensor, or a dict of them, in the format that the extension names.\n\n"
        "If anything fails, what was at the path is still there. `metadata` is for safetensors\n"
        "and GGUF, and `compress` for npz. A path that ends in '.safetensors.index.json' gets\n"
        "shards of up to `shard_bytes`, by default 5 GB.");
}

}  // namespace plait::python
