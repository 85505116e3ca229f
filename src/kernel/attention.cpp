#include "kernel/attention.h"

#include <algorithm>

namespace plait::kernel {

const Attention::Dot* Attention::dot_at(const Instruction& instruction) const {
  if (instruction.op != Op::load) return nullptr;
  const auto dot = std::ranges::find(dots, instruction.slot(), &Dot::operand);
  return dot == dots.end() ? nullptr : &*dot;
}

}  // namespace plait::kernel
