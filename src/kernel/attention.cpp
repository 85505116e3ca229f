#include "kernel/attention.h"

#include <algorithm>
#include <ranges>

#include "kernel/masks.h"

namespace plait::kernel {

DType Attention::widest_float() const {
  const auto is_double = [&](const Dot& dot) { return operand(dot.key).dtype == float64; };
  return dtype() == float64 || std::ranges::any_of(dots, is_double) ? float64 : float32;
}

std::vector<Attention::Sum> Attention::sums() const {
  std::vector<Sum> all{{score, values, result}};
  if (second) all.push_back(*second);
  return all;
}

std::vector<Attention> Attention::apart() const {
  if (!second) return {*this};
  std::vector<Attention> kernels;
  for (const Sum& sum : sums()) {
    Attention& own = kernels.emplace_back(*this);
    own.score = sum.score;
    own.values = sum.values;
    own.result = sum.result;
    own.second.reset();
    const std::vector<bool> is_needed = needed_for(formula, {&sum.score, 1});
    own.dots.clear();
    for (const Dot& dot : dots) {
      const auto loads_it = [&](Value value) {
        return is_needed[value] && dot_at(formula.code[value]) == &dot;
      };
      if (std::ranges::any_of(std::views::iota(Value{0}, formula.end()), loads_it))
        own.dots.push_back(dot);
    }
  }
  return kernels;
}

std::optional<int> Attention::dot_with(const Vectors& some_values) const {
  const Operand& own = operand(some_values);
  const auto twin = std::ranges::find_if(dots, [&](const Dot& dot) {
    const Operand& key = operand(dot.key);
    return key.memory == own.memory && key.offset == own.offset && key.strides == own.strides &&
           key.dtype == own.dtype && dot.key.step == some_values.step && dot.depth == width;
  });
  return twin == dots.end() ? std::nullopt : std::optional(static_cast<int>(twin - dots.begin()));
}

std::vector<bool> Attention::values_after_dots() const {
  std::vector<bool> follows;
  follows.reserve(formula.code.size());
  for (const Instruction& each : formula.code) {
    follows.push_back(
        dot_at(each) != nullptr ||
        std::ranges::any_of(each.inputs(), [&](Value input) { return follows[input]; }));
  }
  return follows;
}

const Attention::Dot* Attention::dot_at(const Instruction& instruction) const {
  if (instruction.op != Op::load) return nullptr;
  const auto dot = std::ranges::find(dots, instruction.slot(), &Dot::operand);
  return dot == dots.end() ? nullptr : &*dot;
}

}  // namespace plait::kernel
