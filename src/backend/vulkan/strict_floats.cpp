#include "backend/vulkan/strict_floats.h"

#include <initializer_list>

namespace plait::vulkan {
namespace {

using Words = std::vector<std::uint32_t>;

// Numbers from the SPIR-V specification.
constexpr std::size_t kHeaderWords = 5;
constexpr std::uint32_t kOpExtInst = 12;
constexpr std::uint32_t kOpEntryPoint = 15;
constexpr std::uint32_t kOpExecutionMode = 16;
constexpr std::uint32_t kOpCapability = 17;
constexpr std::uint32_t kOpDecorate = 71;
constexpr std::uint32_t kOpFConvert = 115;
constexpr std::uint32_t kOpFNegate = 127;
constexpr std::uint32_t kOpFAdd = 129;
constexpr std::uint32_t kOpFSub = 131;
constexpr std::uint32_t kOpFMul = 133;
constexpr std::uint32_t kOpFDiv = 136;
constexpr std::uint32_t kGlslFma = 50;
constexpr std::uint32_t kNoContraction = 42;

struct Control {
  bool FloatControls::* is_offered;
  std::uint32_t mode;
  std::uint32_t capability;
};

constexpr std::array<Control, 3> kControls{{{&FloatControls::keeps_subnormals, 4459, 4464},
                                            {&FloatControls::keeps_specials, 4461, 4466},
                                            {&FloatControls::rounds_to_even, 4462, 4467}}};

void append(Words& words, std::uint32_t op, std::initializer_list<std::uint32_t> operands) {
  words.push_back(static_cast<std::uint32_t>(operands.size() + 1) << 16U | op);
  words.insert(words.end(), operands);
}

bool is_float_arithmetic(std::uint32_t op, std::span<const std::uint32_t> instruction) {
  return op == kOpFConvert || op == kOpFNegate || op == kOpFAdd || op == kOpFSub || op == kOpFMul ||
         op == kOpFDiv || (op == kOpExtInst && instruction[4] == kGlslFma);
}

}  // namespace

Words with_strict_floats(std::span<const std::uint32_t> spirv, const Capabilities& capabilities) {
  std::uint32_t entry_point = 0;
  std::size_t modes_at = 0;
  std::size_t decorations_at = 0;
  Words decorations;
  for (std::size_t at = kHeaderWords; at < spirv.size(); at += spirv[at] >> 16U) {
    const std::uint32_t op = spirv[at] & 0xffffU;
    if (op == kOpEntryPoint) entry_point = spirv[at + 2];
    if (op == kOpExecutionMode) modes_at = at;
    if (op == kOpDecorate) decorations_at = at;
    if (is_float_arithmetic(op, spirv.subspan(at))) {
      append(decorations, kOpDecorate, {spirv[at + 2], kNoContraction});
    }
  }

  Words modes;
  Words needs;
  for (const auto& [is_offered, mode, capability] : kControls) {
    const bool for_float = capabilities.float32_controls.*is_offered;
    const bool for_double = capabilities.has_float64 && capabilities.float64_controls.*is_offered;
    if (for_float) append(modes, kOpExecutionMode, {entry_point, mode, 32});
    if (for_double) append(modes, kOpExecutionMode, {entry_point, mode, 64});
    if (for_float || for_double) append(needs, kOpCapability, {capability});
  }

  // Each goes among those of its kind, the last first so that the places hold.
  Words words(spirv.begin(), spirv.end());
  words.insert(words.begin() + decorations_at, decorations.begin(), decorations.end());
  words.insert(words.begin() + modes_at, modes.begin(), modes.end());
  words.insert(words.begin() + kHeaderWords, needs.begin(), needs.end());
  return words;
}

}  // namespace plait::vulkan
