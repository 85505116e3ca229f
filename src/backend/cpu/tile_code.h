// A Program as steps for the tile interpreter.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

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
    store
  };
  static constexpr int kNone = -1;

  Kind kind;
  int itemsize = 0;  // Of the result; for a store or a reduction, of the argument.
  int out = kNone;
  int arity = 0;
  std::array<int, 4> in{};
  int slot = kNone;  // The operand, scalar or reduction. For a map, an operand it is stored to.
  bool is_stored = false;  // For a load, whether a store takes the result as it is.
  int partner = kNone;  // For a load, the register of the next operand's, if that load comes next.
  Map map = nullptr;
  Choice choice = nullptr;  // In place of that, for a map of four arguments.
  CopyBox copy = nullptr;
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
  std::byte* to = is_splat || step.slot == Step::kNone ? nullptr : find_place();
  if (to == nullptr) to = registers[step.out].home;
  const std::int64_t blocks = is_splat ? 1 : ceil_div(count, kBlock);
  step.map != nullptr ? step.map(to, a, b, c, blocks) : step.choice(to, a, b, c, d, blocks);
  registers[step.out].value = {to, is_splat ? 0 : kBlock};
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
  int registers = 0;
  int widest = 1;  // The largest itemsize of any register.
  int cost = 0;    // Of one element, in additions.
};

/// `resident` is as for kernel::find_stages, and `vertical` as in Tiling.
TileCode compile(const kernel::Program& program, bool resident, bool vertical);

}  // namespace plait::cpu
