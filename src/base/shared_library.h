#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "plait/error.h"

// Declares a member that holds a library's function, for a struct with a member `library`. The name
// is expanded first, since NVIDIA's headers rename functions to their current versions.
#define PLAIT_QUOTED(name) #name
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define PLAIT_FUNCTION(member, name) \
  decltype(name)* member = library.function<decltype(name)>(PLAIT_QUOTED(name))
// NOLINTEND(bugprone-macro-parentheses)

namespace plait {

/// A library opened at run time. It stays loaded: drivers do not survive being unloaded.
class SharedLibrary {
 public:
  /// Opens the first of `candidates` that loads. Throws DeviceError, naming `what`, if none does.
  SharedLibrary(std::string what, std::span<const std::string> candidates);

  /// Throws DeviceError if the library lacks the function.
  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(address(name));
  }

  bool has(const char* name) const;

 private:
  void* address(const char* name) const;

  std::string what_;
  void* handle_ = nullptr;
};

/// The folder of Python's packages, if this library is a wheel's `plait/lib/libplait.so`.
std::filesystem::path packages_folder();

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
