#include "kernel/kernel_cache.h"

#include <xxhash.h>

#include <bit>

#include "kernel/stages.h"

namespace plait::kernel {

void Key::add_code(const Program& program) {
  add(program.code.size(), program.stores.size(), program.operands.size());
  for (const Instruction& instruction : program.code)
    add(std::bit_cast<std::uint64_t>(instruction));
  for (const Store& store : program.stores) add(std::bit_cast<std::uint32_t>(store));
}

void Key::add_structure(const Program& program) {
  add_code(program);
  for (const Operand& operand : program.operands) add(operand.dtype, level_of(program, operand));
}

std::size_t Key::Hash::operator()(const Key& key) const {
  return XXH3_64bits(key.words_.data(), key.words_.size() * sizeof(std::uint64_t));
}

std::atomic<std::int64_t>& kernels_compiled() {
  static std::atomic<std::int64_t> count;
  return count;
}

}  // namespace plait::kernel
