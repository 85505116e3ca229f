#include "commands.h"

#include <fmt/core.h>
#include <plait/plait.h>

#include <algorithm>
#include <cctype>
#include <utility>

namespace plait::cli {
namespace {

bool is_name(std::string_view name) {
  const auto is_letter = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c >= 0x80;
  };
  return !name.empty() && (name[0] < '0' || name[0] > '9') && std::ranges::all_of(name, is_letter);
}

Variables load_variables(const std::vector<std::string>& bindings) {
  Variables variables;
  for (const std::string& binding : bindings) {
    const std::size_t equals = binding.find('=');
    const std::string name = binding.substr(0, equals);
    if (equals == std::string::npos || !is_name(name)) {
      throw ParseError(fmt::format("eval: '{}' is not of the form name=FILE", binding));
    }
    if (variables.contains(name)) throw ParseError(fmt::format("eval: '{}' is given twice", name));
    variables.emplace(name, load(binding.substr(equals + 1)));
  }
  return variables;
}

}  // namespace

void list_devices() {
  const Device chosen = default_device();
  for (const Device device : devices()) {
    const DeviceInfo info = device_info(device);
    fmt::print("{:<10}{}, {:.1f} GiB", to_string(device), info.name,
               static_cast<double>(info.memory) / 0x1p30);
    if (device == Device("cpu"))
      fmt::print(", {} thread{}", num_threads(), num_threads() == 1 ? "" : "s");
    fmt::print("{}\n{:<9}", device == chosen ? " (default)" : "", "");
    for (const DType dtype : info.dtypes) fmt::print(" {}", to_string(dtype));
    const char* label = "; lacks";
    for (const DType dtype : all_dtypes) {
      if (std::ranges::count(info.dtypes, dtype) > 0) continue;
      fmt::print("{} {}", std::exchange(label, ""), to_string(dtype));
    }
    fmt::print("\n");
  }
  for (const auto& [backend, reason] : unavailable_backends())
    fmt::print("{:<10}unavailable: {}\n", backend, reason);
}

void show(const std::string& path) {
  const Tensor x = load(path, "cpu");
  fmt::print("{} {}\n{}\n", to_string(x.dtype()), to_string(x.shape()), to_string(x));
}

void evaluate(const EvalRequest& request) {
  if (!request.device.empty()) set_default_device(request.device);
  const Variables variables = load_variables(request.bindings);
  Tensor result;
  const auto compute = [&] { return result = evaluate_expression(request.expression, variables); };
  if (request.explain) {
    fmt::print("{}", explain(compute));
  } else {
    compute();
  }
  if (request.output.empty()) {
    fmt::print("{}\n", to_string(result));
  } else {
    save(request.output, result);
  }
}

}  // namespace plait::cli
