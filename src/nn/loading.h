// Giving a model's members new values. Whatever can be checked is, before any of them changes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/function_ref.h"
#include "plait/nn/module.h"

namespace plait::nn {

/// Up to this much of old values is kept beside the new ones, so that a read that fails changes
/// nothing. Past it, memory matters more.
inline constexpr std::int64_t kMaxKeptBytes = 64 * kMiB;

/// A tensor whose values may still be in a file.
struct Unread {
  Shape shape;
  DType dtype = float32;
  std::function<Tensor()> read = {};  // Empty if the member is to stay as it is.
};
using UnreadValues = std::map<std::string, Unread>;

/// They are read to the CPU.
UnreadValues contents_of(const std::string& path);

/// None for a value that is pending.
std::int64_t stored_bytes(const Tensor& x);

/// Runs work that cannot be undone. If it throws, the message says so too.
void irreversibly(FunctionRef<void()> work);

class Load {
 public:
  /// Throws if a value does not fit its member or, when `strict`, a name is missing or unexpected.
  Load(std::string_view name, const State& state, const UnreadValues& values, bool strict);

  const Mismatch& mismatch() const { return mismatch_; }
  /// The memory of the values that it replaces.
  std::int64_t replaced_bytes() const;

  /// Reads all, and only then changes the members.
  void run_whole() const;
  /// Frees each old value as soon as the new one has been read.
  void run_in_turn() const;

 private:
  Mismatch mismatch_;
  std::vector<std::pair<Parameter, std::function<Tensor()>>> reads_;
};

}  // namespace plait::nn
