#pragma once

#include <span>
#include <string>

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
