#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plait/error.h"

// Declares a member that holds a library's function, for a struct with a member `library`.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define PLAIT_FUNCTION(member, name) \
  decltype(name)* member = library.function<decltype(name)>(#name)
// NOLINTEND(bugprone-macro-parentheses)

namespace plait {

/// A library opened at run time. It stays loaded: drivers do not survive being unloaded.
class SharedLibrary {
 public:
  /// Whether libraries that are loaded later, and `global_symbol`, see its functions.
  enum class Scope : bool { own, global };

  /// Opens the first of `candidates` that loads. One with no folder is looked for on the loader's
  /// path, and then in `environment_folders`. Throws DeviceError, naming `what`, if none does.
  SharedLibrary(std::string what, std::span<const std::string> candidates,
                Scope scope = Scope::own);

  /// Whether the process has it already. If so, it can be made global.
  static bool is_loaded(const std::string& name, Scope scope = Scope::own);

  /// Throws DeviceError if the library lacks the function.
  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(address(name));
  }

  bool has(const char* name) const;
  std::filesystem::path path() const;

 private:
  void* address(const char* name) const;

  std::string what_;
  void* handle_ = nullptr;
};

/// Null unless the program, or a global library, has it.
void* global_symbol(const char* name);

/// A path among Python's packages, if this library is a wheel's. Otherwise it is empty, and as a
/// candidate is passed over.
std::filesystem::path in_packages(const std::filesystem::path& relative);

/// The `lib` folders of the Python environment that plait is installed in, and of conda's active
/// one. The loader looks in neither.
std::vector<std::filesystem::path> environment_folders();

/// A library that is loaded on first use, and that may be missing.
template <class Library>
class OnDemand {
 public:
  /// Why it cannot be made from these arguments, unless it can.
  template <class... Arguments>
  const std::optional<std::string>& lack(const Arguments&... arguments) {
    try {
      if (!library_ && !lack_) library_.emplace(arguments...);
    } catch (const DeviceError& error) {
      lack_ = error.what();
    }
    return lack_;
  }

  /// `lack` must have found nothing.
  Library* operator->() { return &*library_; }  // NOLINT(bugprone-unchecked-optional-access)

 private:
  std::optional<Library> library_;
  std::optional<std::string> lack_;
};

}  // namespace plait
