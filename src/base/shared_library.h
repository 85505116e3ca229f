#pragma once

#include <span>
#include <string>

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

 private:
  void* address(const char* name) const;

  std::string what_;
  void* handle_ = nullptr;
};

}  // namespace plait
