#include "plait/io.h"

#include <algorithm>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/graph.h"
#include "io/encoding.h"
#include "io/formats.h"
#include "plait/autograd.h"

namespace plait {
namespace {

io::NamedTensor named(std::string name, const Tensor& x) {
  return {std::move(name), detach(x), x.requires_grad()};
}

io::NamedTensor named(std::string name, const Quantized& weights) {
  return {std::move(name), weights};
}

Tensor values_of(Weight weight) { return io::NamedTensor{.weight = std::move(weight)}.values(); }

}  // namespace

struct TensorFile::State {
  State(std::string at, const Options& options, const TableOptions& table)
      : path(std::move(at)),
        dtype(options.dtype),
        device(options.device ? *options.device : default_device()),
        contents(io::read_file(path, dtype, table)) {
    for (io::Item& item : contents.items) {
      if (!contents.has_names) item.name.clear();
      if (!io::is_utf8(item.name))
        io::refuse(path,
                   text("has the name {}, which is not UTF-8", io::quoted_excerpt(item.name)));
      if (!by_name.emplace(item.name, &item).second)
        io::refuse(path, text("has two tensors named {}", io::quoted_excerpt(item.name)));
      entries.push_back({item.name, item.fault ? std::nullopt : std::optional(item.dtype),
                         item.shape, std::string(item.format)});
    }
    std::erase_if(contents.metadata, [](const auto& entry) {
      return !io::is_utf8(entry.first) || !io::is_utf8(entry.second);
    });
  }

  std::string names() const {
    std::vector<std::string> all;
    all.reserve(entries.size());
    for (const Entry& entry : entries) all.push_back(entry.name);
    return io::listed(all);
  }

  /// Throws if the item cannot be loaded.
  DType dtype_for(const io::Item& item, bool keeps_integers = false) const {
    if (item.fault) std::rethrow_exception(item.fault);
    const DType wanted =
        keeps_integers && !is_floating(item.dtype) ? item.dtype : dtype.value_or(item.dtype);
    if (!graph::Graph::of(device).context().has(wanted))
      fail<DTypeError>("load: {} has no {}; ask for another dtype or device", device, wanted);
    if (!item.format.empty() && !is_real_floating(wanted)) {
      fail<DTypeError>("load: {} in {} is of {}, which unpacks to a real floating dtype, not to {}",
                       io::quoted_excerpt(item.name), path, item.format, wanted);
    }
    if (is_complex(item.dtype) && !is_complex(wanted))
      fail<DTypeError>("load: {} holds {}, of which {} would lose a part", path, item.dtype,
                       wanted);
    if (item.requires_grad && !dtype && !is_floating(wanted))
      io::refuse(path,
                 text("says that a tensor of {} requires gradients, which it cannot", wanted));
    return wanted;
  }

  Weight load(const io::Item& item, bool keeps_integers = false) const {
    const std::string subject =
        contents.has_names ? text("{} in {}", io::quoted_excerpt(item.name), path) : path;
    Weight weight = item.read({dtype_for(item, keeps_integers), device, subject});
    if (Tensor* x = std::get_if<Tensor>(&weight);
        x != nullptr && item.requires_grad && is_floating(x->dtype()))
      x->set_requires_grad();
    return weight;
  }

  std::string path;
  std::optional<DType> dtype;
  Device device;
  io::Contents contents;
  std::vector<Entry> entries;
  std::map<std::string_view, const io::Item*> by_name;
};

TensorFile::TensorFile(const std::string& path, const Options& options, const TableOptions& table)
    : state_(std::make_shared<const State>(path, options, table)) {}

bool TensorFile::has_names() const { return state_->contents.has_names; }
const std::vector<TensorFile::Entry>& TensorFile::entries() const { return state_->entries; }
const Metadata& TensorFile::metadata() const { return state_->contents.metadata; }
const TypedMetadata& TensorFile::typed_metadata() const { return state_->contents.typed_metadata; }

const std::vector<std::string>& TensorFile::columns() const {
  if (state_->contents.columns_fault) std::rethrow_exception(state_->contents.columns_fault);
  return state_->contents.columns;
}

Tensor TensorFile::load() const {
  if (entries().empty()) io::refuse(state_->path, "holds no tensors");
  if (entries().size() > 1) {
    io::refuse(state_->path,
               text("holds {} tensors; choose one of {}", entries().size(), state_->names()));
  }
  return load(entries().front().name);
}

Tensor TensorFile::load(std::string_view name) const { return values_of(load_weight(name)); }

Weight TensorFile::load_weight(std::string_view name) const {
  const auto found = state_->by_name.find(name);
  if (found != state_->by_name.end()) return state_->load(*found->second);
  const std::string instead = !has_names()        ? "its one tensor has no name"
                              : entries().empty() ? "it holds none"
                                                  : "there are " + state_->names();
  io::refuse(state_->path, text("has no tensor named {}; {}", io::quoted_excerpt(name), instead));
}

std::map<std::string, Tensor> TensorFile::load_all() const {
  std::map<std::string, Tensor> tensors;
  for (auto& [name, weight] : load_weights()) tensors.emplace(name, values_of(std::move(weight)));
  return tensors;
}

Weights TensorFile::load_weights(const FileProgress& progress) const {
  if (!has_names()) io::refuse(state_->path, "holds one tensor, with no name; use load");
  // A floating dtype is meant for a model's weights, and not for its indices, counters and masks.
  const bool keeps_integers =
      state_->dtype && is_floating(*state_->dtype) &&
      std::ranges::any_of(state_->contents.items, is_floating, &io::Item::dtype);
  // A fault in the last should not wait until the others have been read.
  for (const io::Item& item : state_->contents.items) state_->dtype_for(item, keeps_integers);
  Weights weights;
  for (const io::Item& item : state_->contents.items) {
    weights.emplace(item.name, state_->load(item, keeps_integers));
    if (progress) progress(std::ssize(weights), std::ssize(entries()));
  }
  return weights;
}

Tensor load(const std::string& path, const Options& options, const TableOptions& table) {
  return TensorFile(path, options, table).load();
}

std::map<std::string, Tensor> load_all(const std::string& path, const Options& options) {
  return TensorFile(path, options).load_all();
}

void save(const std::string& path, const Tensor& x, const SaveOptions& options) {
  io::write_file({.path = path, .tensors = {named("", x)}, .options = options});
}

void save(const std::string& path, const std::map<std::string, Tensor>& tensors,
          const SaveOptions& options) {
  save_weights(path, {tensors.begin(), tensors.end()}, options);
}

void save(const std::string& path, const Quantized& weights, const SaveOptions& options) {
  io::write_file({.path = path, .tensors = {named("", weights)}, .options = options});
}

void save_weights(const std::string& path, const Weights& weights, const SaveOptions& options) {
  io::Parcel parcel{.path = path, .has_names = true, .options = options};
  for (const auto& entry : weights)
    parcel.tensors.push_back(
        std::visit([&](const auto& x) { return named(entry.first, x); }, entry.second));
  io::write_file(parcel);
}

}  // namespace plait
