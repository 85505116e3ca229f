#include "nn/loading.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/dtypes.h"
#include "base/fail.h"
#include "plait/io.h"
#include "tensor/access.h"

namespace plait::nn {
namespace {

std::string some_of(const std::vector<std::string>& names) {
  constexpr std::size_t kShown = 4;
  std::string list;
  for (std::size_t i = 0; i < std::min(names.size(), kShown); ++i)
    list += text("{}'{}'", i == 0 ? "" : ", ", names[i]);
  return names.size() > kShown ? text("{} and {} more", list, names.size() - kShown) : list;
}

Mismatch mismatch_of(const State& state, const UnreadValues& values) {
  Mismatch mismatch;
  std::set<const Tensor*> given;
  for (const auto& [name, value] : values) {
    if (const auto found = state.find(name); found != state.end()) {
      given.insert(&*found->second);
    } else {
      mismatch.unexpected.push_back(name);
    }
  }
  for (const auto& [name, parameter] : state) {
    if (!given.contains(&*parameter)) mismatch.missing.push_back(name);
  }
  return mismatch;
}

void check_names(std::string_view name, const Mismatch& mismatch) {
  if (mismatch.missing.empty() && mismatch.unexpected.empty()) return;
  const auto clause = [](std::string_view what, const std::vector<std::string>& names) {
    return names.empty() ? "" : text("{} {}; ", what, some_of(names));
  };
  fail<ValueError>("{}: {}{}with strict off, load_state_dict and load_weights load the rest", name,
                   clause("there are no values for", mismatch.missing),
                   clause("the module has no", mismatch.unexpected));
}

}  // namespace

UnreadValues contents_of(const std::string& path) {
  const TensorFile file(path, "cpu");
  if (!file.has_names()) fail<FileError>("load: {} holds one tensor, with no name", path);
  UnreadValues values;
  for (const TensorFile::Entry& entry : file.entries()) {
    auto read = [file, name = entry.name] { return file.load(name); };
    // One with no dtype cannot be read, and trying to tells why.
    const DType dtype = entry.dtype ? *entry.dtype : read().dtype();
    values[entry.name] = {entry.shape, dtype, std::move(read)};
  }
  return values;
}

std::int64_t stored_bytes(const Tensor& x) {
  const graph::Lock lock(node_of(x));
  return node_of(x)->is_pending() ? 0 : node_of(x)->bytes();
}

void irreversibly(FunctionRef<void()> work) {
  const auto told = [](const Error& error) {
    return text(
        "{}. The old values were too large to keep beside the new ones, and some are gone: load "
        "again before going on",
        error.what());
  };
  try {
    work();
  } catch (const FileError& error) {
    throw FileError(told(error), error.code());
  } catch (const OutOfMemoryError& error) {
    throw OutOfMemoryError(told(error));
  } catch (const DeviceError& error) {
    throw DeviceError(told(error));
  } catch (const Error& error) {
    throw Error(told(error));
  }
}

Load::Load(std::string_view name, const State& state, const UnreadValues& values, bool strict)
    : mismatch_(mismatch_of(state, values)) {
  if (strict) check_names(name, mismatch_);
  std::set<const Tensor*> seen;
  // Of a tied weight's names, the last counts.
  for (const auto& [key, value] : values | std::views::reverse) {
    if (!state.contains(key)) continue;
    const Parameter& member = state.at(key);
    if (value.shape != member->shape()) {
      fail<ShapeError>("{}: '{}' has shape {} in the module, but the values have {}", name, key,
                       member->shape(), value.shape);
    }
    if (is_complex(value.dtype) && !is_complex(member->dtype())) {
      fail<DTypeError>("{}: '{}' is {} in the module, but the values are {}", name, key,
                       member->dtype(), value.dtype);
    }
    if (value.read && seen.insert(&*member).second) reads_.emplace_back(member, value.read);
  }
  std::ranges::reverse(reads_);  // Files are laid out by name.
}

std::int64_t Load::replaced_bytes() const {
  std::int64_t bytes = 0;
  for (const auto& [member, read] : reads_) bytes += stored_bytes(*member);
  return bytes;
}

void Load::run_whole() const {
  std::vector<Parameter> staged;
  for (const auto& [member, read] : reads_)
    staged.emplace_back(std::make_shared<Tensor>(zeros_like(*member))).assign(read());
  for (std::size_t i = 0; i < staged.size(); ++i) reads_[i].first.assign(*staged[i]);
}

void Load::run_in_turn() const {
  for (const auto& [member, read] : reads_) member.assign(read());
}

Mismatch load_state(const State& state, const std::map<std::string, Tensor>& values, bool strict) {
  UnreadValues given;
  for (const auto& [name, x] : values)
    given[name] = {x.shape(), x.dtype(), [value = x] { return value; }};
  const Load load("load_state_dict", state, given, strict);
  load.run_whole();
  return load.mismatch();
}

Mismatch load_weights(const State& state, const std::string& path, bool strict) {
  const Load load("load_weights", state, contents_of(path), strict);
  if (load.replaced_bytes() <= kMaxKeptBytes) {
    load.run_whole();
  } else {
    irreversibly([&] { load.run_in_turn(); });
  }
  return load.mismatch();
}

}  // namespace plait::nn
