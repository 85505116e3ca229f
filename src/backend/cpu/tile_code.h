// A Program as steps for the tile interpreter.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "backend/cpu/jit/machine_code.h"
#include "backend/cpu/simd/simd.h"
#include "base/arithmetic.h"
#include "kernel/program.h"

namespace plait::cpu {

/// One loop over a tile. Values live in numbered registers, each with room for a tile.
struct Step {
  enum class Kind : std::uint8_t {
    scalar,
    index,
    load,
    gather,
    gather_rows,  // A gather by one index for each row.
    map,
    expand,
    reduce,
    second,
    store,
    loop  // Several of the others, in machine code.
  };
  static constexpr int kNone = -1;

  Kind kind;
  int itemsize = 0;  // Of the result; for a store or a reduction, of the argument.
  int out = kNone;
  int arity = 0;
  std::array<int, 4> in{};
  int slot = kNone;        // The operand, scalar, reduction or loop.
  int stored_to = kNone;   // For a map or a gather, an operand that it may write straight into.
  bool is_stored = false;  // For a load, whether a store takes the result as it is.
  int partner = kNone;  // For a load, the register of the next operand's, if that load comes next.
  Map map = nullptr;
  Choice choice = nullptr;  // In place of that, for a map of four arguments.
  CopyBox copy = nullptr;
  jit::Meaning meaning;  // Of a map or a reduction that does one thing.

  std::span<const int> inputs() const { return std::span(in).first(arity); }
};

/// What a port of a loop stands for.
struct Binding {
  enum class Kind : std::uint8_t {
    operand,     // Where it lies.
    ahead,       // What of an operand is read soon.
    partial,     // A reduction's.
    uniform,     // This and the others are registers.
    row_values,  // One for each row, in a pass.
    tile,
    result
  };

  Kind kind;
  int index;
  int itemsize;

  bool operator==(const Binding&) const = default;
};

struct FusedLoop {
  jit::Function function = nullptr;
  std::vector<Binding> bindings;
};

/// Runs a map on registers that have a `value` and a `home`. Unless the result is a splat, it goes
/// to the address that `find_place` gives, if that is not null.
template <class Register, class FindPlace>
void run_map(const Step& step, Register* registers, std::int64_t count,
             const FindPlace& find_place) {
  const Source& a = registers[step.in[0]].value;
  const Source& b = registers[step.in[1]].value;
  const Source& c = registers[step.in[2]].value;
  const Source& d = registers[step.in[3]].value;
  const bool is_splat = (a.step | b.step | c.step | d.step) == 0;
  std::byte* to = is_splat || step.stored_to == Step::kNone ? nullptr : find_place();
  if (to == nullptr) to = registers[step.out].home;
  const std::int64_t blocks = is_splat ? 1 : ceil_div(count, kBlock);
  step.map != nullptr ? step.map(to, a, b, c, blocks) : step.choice(to, a, b, c, d, blocks);
  registers[step.out].value = {to, is_splat ? 0 : kBlock};
}

/// Readies a register for a loop over runs of `length`, and `count` values in all.
template <class Register>
jit::Cursor bind_register(Register& reg, const Binding& binding, std::int64_t length,
                          std::int64_t count) {
  if (binding.kind == Binding::Kind::result) {
    reg.value = {reg.home, kBlock};
  } else if (binding.kind != Binding::Kind::uniform && reg.value.is_splat() && count > kBlock) {
    find_copy_box(binding.itemsize)(reg.home, reg.value.data, std::array{CopyAxis{count, 1, 0}});
    reg.value.data = reg.home;
  }
  return {reg.value.data,
          binding.itemsize * (binding.kind == Binding::Kind::row_values ? 1 : length)};
}

struct Reduction {
  Reducer reducer;
  bool gives_second;  // Whether the result is the second of the pair.
  int out;
};

struct Section {
  std::vector<Step> steps;
  std::vector<int> reductions;  // Those that a pass completes.
};

struct TileCode {
  Section uniform;
  std::vector<Section> row_sections;  // Before each pass, and after the last.
  std::vector<Section> passes;
  std::vector<Reduction> reductions;
  std::vector<FusedLoop> loops;
  std::unique_ptr<jit::MachineCode> machine_code;  // Theirs.
  bool holds_tiles = true;  // Whether any register takes a whole tile, or only its row values.
  int registers = 0;
  int widest = 1;  // The largest itemsize of any register.
  int cost = 0;    // Of one element, in additions.

  std::vector<Section*> sections();
};

/// Each result gets a register of its own. `resident` is as for kernel::find_stages, and `vertical`
/// as in Tiling. With `pairs`, one step does two operations where the interpreter has a loop for
/// both.
TileCode translate(const kernel::Program& program, bool resident, bool vertical, bool pairs);

}  // namespace plait::cpu
