// What the plait command does. Failures are exceptions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace plait::cli {

void list_devices();
void show(const std::string& path);

struct EvalRequest {
  std::string expression;
  std::vector<std::string> bindings;  // Each is name=FILE.
  std::string output;                 // If empty, the result is printed.
  std::string device;
  bool explain = false;
};

void evaluate(const EvalRequest& request);

struct PlanRequest {
  std::string path;
  std::optional<double> seconds;
  std::optional<std::int64_t> memory_limit;
  std::uint64_t seed = 0;
  bool as_json = false;
};

void plan(const PlanRequest& request);

}  // namespace plait::cli
