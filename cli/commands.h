// What the plait command does. Failures are exceptions.
#pragma once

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

}  // namespace plait::cli
