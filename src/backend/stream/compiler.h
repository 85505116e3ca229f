#pragma once

#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "base/fail.h"

namespace plait::stream {

/// Runs NVRTC or hiprtc, whose calls `api` holds under the same names. Throws DeviceError, with the
/// compiler's log.
template <class Api>
std::string compile(const Api& api, const std::string& source,
                    std::span<const std::string> options) {
  const auto check = [&](auto result) {
    if (result != Api::kSuccess) fail<DeviceError>("{}: {}", Api::kName, api.error_string(result));
  };
  typename Api::Program program = nullptr;
  check(api.create(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const auto destroy = [&](typename Api::Program done) { api.destroy(&done); };
  const std::unique_ptr<std::remove_pointer_t<typename Api::Program>, decltype(destroy)> owner(
      program, destroy);
  const auto read = [&](auto measure, auto get) {
    std::size_t size = 0;
    check(measure(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  };

  std::vector<const char*> pointers;
  pointers.reserve(options.size());
  for (const std::string& option : options) pointers.push_back(option.c_str());
  const auto result = api.compile(program, static_cast<int>(pointers.size()), pointers.data());
  if (result != Api::kSuccess) {
    fail<DeviceError>("{}: {}: {}", Api::kName, api.error_string(result),
                      read(api.log_size, api.log).c_str());
  }
  return read(api.binary_size, api.binary);
}

}  // namespace plait::stream
