// Equations, and saved plans.
#include <algorithm>
#include <cstdlib>

#include "fuzz.h"

namespace plait::fuzz {
namespace {

/// Past this many bytes an equation may ask for more work than a run has time for.
constexpr std::size_t kLongestToRun = 24;

void try_plan(std::string_view json) {
  const Plan plan = Plan::from_json(json);
  if (Plan::from_json(plan.to_json()).path != plan.path) std::abort();
  const Tensor x = ones({2, 2});
  synchronize(einsum("ab,bc,cd->ad", {x, x, x}, {.plan = plan}));
}

/// Each operand gets an axis for each letter of its term, so that many equations fit.
void try_equation(std::string_view equation) {
  std::vector<Shape> shapes(1);
  for (const char byte : equation.substr(0, std::min(equation.find('-'), kLongestToRun))) {
    if (byte == ',') shapes.emplace_back();
    if (byte >= 'A' || (byte & 0xc0) == 0xc0) shapes.back().push_back(1 + (byte & 1));
  }
  std::vector<Tensor> operands;
  for (const Shape& shape : shapes) operands.push_back(ones(shape));
  const Tensor result = einsum(equation, std::move(operands));
  if (result.size() < 1000) synchronize(result);
}

}  // namespace

void consume(std::string_view input) {
  if (input.starts_with('{')) {
    try_plan(input);
  } else {
    try_equation(input);
  }
}

}  // namespace plait::fuzz
