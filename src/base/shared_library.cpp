#include "base/shared_library.h"

#include <dlfcn.h>

#include <utility>

#include "base/fail.h"

namespace plait {

SharedLibrary::SharedLibrary(std::string what, std::span<const std::string> candidates)
    : what_(std::move(what)) {
  std::string first_error;
  for (const std::string& candidate : candidates) {
    handle_ = ::dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    if (first_error.empty()) first_error = ::dlerror();
  }
  fail<DeviceError>("cannot load {} ({})", what_, first_error);
}

bool SharedLibrary::has(const char* name) const { return ::dlsym(handle_, name) != nullptr; }

void* SharedLibrary::address(const char* name) const {
  void* found = ::dlsym(handle_, name);
  if (found == nullptr) fail<DeviceError>("{} is too old: it lacks {}", what_, name);
  return found;
}

std::filesystem::path packages_folder() {
  Dl_info self{};
  if (::dladdr(reinterpret_cast<void*>(&packages_folder), &self) == 0) return "/";
  return std::filesystem::path(self.dli_fname).parent_path() / "../..";
}

}  // namespace plait
