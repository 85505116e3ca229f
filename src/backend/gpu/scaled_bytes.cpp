#include "backend/gpu/scaled_bytes.h"

#include <algorithm>
#include <utility>

#include "backend/gpu/packed_prologue.h"

namespace plait::gpu {

std::optional<ScaledBytes> ScaledBytes::find(const ProductTensor& weights) {
  using kernel::Op;
  using Form = PackedPrologue::Form;
  if (!weights.has_formula() || weights.pack() != kRoundedBlock) return std::nullopt;
  const PackedPrologue prologue(weights);
  ScaledBytes found{prologue.result()};
  while (prologue.form(found.bytes) != Form::bytes) {
    const auto [op, dtype, args] = weights.formula().code[found.bytes];
    if (compute_type(dtype) != float32) return std::nullopt;
    found.bytes = args[0];
    if (op == Op::cast) continue;
    if (op != Op::add && op != Op::subtract && op != Op::multiply) return std::nullopt;
    kernel::Value by = args[1];
    if (op != Op::subtract && prologue.form(args[0]) == Form::uniform) std::swap(by, found.bytes);
    found.group = std::min(found.group, prologue.uniform_run(by));
    found.steps.push_back({op, by});
  }
  return found.group >= kRoundedBlock / 2 ? std::optional(found) : std::nullopt;
}

}  // namespace plait::gpu
