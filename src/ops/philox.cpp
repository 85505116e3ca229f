#include "ops/philox.h"

#include "plait/creation.h"
#include "plait/elementwise.h"
#include "runtime/registry.h"
#include "tensor/primitives.h"

namespace plait::random {
namespace {

using kernel::Op;

std::uint32_t low_word(std::uint64_t x) { return static_cast<std::uint32_t>(x); }
std::uint32_t high_word(std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); }

Words product(const Tensor& x, std::uint32_t factor) {
  return {primitive::map("philox", Op::multiply_high, x, full_like(x, factor)), x * factor};
}

/// What Op::philox does, round by round.
Words philox_in_words(std::uint64_t key, std::uint64_t first, Tensor steps) {
  Tensor x0 = astype(std::move(steps), uint32) + low_word(first);
  Tensor x1 = astype(x0 < low_word(first), uint32) + high_word(first);
  Tensor x2 = zeros_like(x0);
  Tensor x3 = x2;
  for (std::uint32_t round = 0; round < 10; ++round) {
    Words p = product(x0, 0xD2511F53U);
    Words q = product(x2, 0xCD9E8D57U);
    x0 = q.high ^ x1 ^ (low_word(key) + round * 0x9E3779B9U);
    x2 = p.high ^ x3 ^ (high_word(key) + round * 0xBB67AE85U);
    x1 = std::move(q.low);
    x3 = std::move(p.low);
  }
  return {x1, x0};
}

}  // namespace

Tensor Words::joined() const { return astype(high, uint64) << 32 | astype(low, uint64); }

Words philox(std::uint64_t key, std::uint64_t first, const Shape& shape, Device device) {
  Tensor steps = primitive::iota(device, shape);
  if (!runtime::context_of(device).has(uint64))
    return philox_in_words(key, first, std::move(steps));
  const Tensor bits = primitive::map("philox", Op::philox, astype(std::move(steps), uint64) + first,
                                     primitive::constant(device, uint64, {}, key));
  return {astype(bits >> 32, uint32), astype(bits, uint32)};
}

}  // namespace plait::random
