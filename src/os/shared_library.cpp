#include "os/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include <utility>

#include "base/environment.h"
#include "base/fail.h"

namespace plait {
namespace {

namespace fs = std::filesystem;

int flags_for(SharedLibrary::Scope scope) {
  return RTLD_NOW | (scope == SharedLibrary::Scope::global ? RTLD_GLOBAL : RTLD_LOCAL);
}

}  // namespace

SharedLibrary::SharedLibrary(std::string what, std::span<const std::string> candidates, Scope scope)
    : what_(std::move(what)) {
  std::string absent;  // The first name that is nowhere,
  std::string fault;   // and what is wrong with the first file that is there, which says more.
  for (const fs::path candidate : candidates) {
    if (candidate.empty()) continue;
    std::vector<fs::path> places{candidate};
    for (const fs::path& folder : environment_folders()) {
      if (!candidate.has_parent_path()) places.push_back(folder / candidate);
    }
    for (const fs::path& place : places) {
      handle_ = ::dlopen(place.c_str(), flags_for(scope));
      if (handle_ != nullptr) return;
      const std::string error = ::dlerror();
      const bool is_absent = error.starts_with(place.string() + ": cannot open shared object");
      if (is_absent && absent.empty()) absent = error;
      if (!is_absent && fault.empty()) fault = error;
    }
  }
  fail<DeviceError>("cannot load {} ({})", what_, fault.empty() ? absent : fault);
}

bool SharedLibrary::is_loaded(const std::string& name, Scope scope) {
  return ::dlopen(name.c_str(), flags_for(scope) | RTLD_NOLOAD) != nullptr;
}

bool SharedLibrary::has(const char* name) const { return ::dlsym(handle_, name) != nullptr; }

fs::path SharedLibrary::path() const {
  const link_map* map = nullptr;
  return ::dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

void* SharedLibrary::address(const char* name) const {
  void* found = ::dlsym(handle_, name);
  if (found == nullptr) fail<DeviceError>("{} is too old: it lacks {}", what_, name);
  return found;
}

void* global_symbol(const char* name) { return ::dlsym(RTLD_DEFAULT, name); }

fs::path in_packages(const fs::path& relative) {
  Dl_info self{};
  if (::dladdr(reinterpret_cast<void*>(&in_packages), &self) == 0) return {};
  std::error_code absent;
  // A wheel has it as plait/lib/libplait.so. Anywhere else, the folders above may be anyone's.
  const fs::path package = fs::canonical(self.dli_fname, absent).parent_path().parent_path();
  if (absent || !fs::exists(package / "__init__.py", absent)) return {};
  return (package.parent_path() / relative).lexically_normal();
}

std::vector<fs::path> environment_folders() {
  std::vector<fs::path> folders;
  if (fs::path own = in_packages("../.."); !own.empty()) folders.push_back(std::move(own));
  if (const auto prefix = environment("CONDA_PREFIX")) folders.push_back(fs::path(*prefix) / "lib");
  return folders;
}

}  // namespace plait
