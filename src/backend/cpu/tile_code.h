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
  std::array<int, 3> in{};
  int slot = kNone;  // The operand, scalar or reduction. For a map, an operand it is stored to.
  bool is_stored = false;  // For a load, whether a store takes the result as it is.
  int partner = kNone;  // For a load, the register of the next operand's, if that load comes next.
  Map map = nullptr;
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
  Register& out = registers[step.out];
  if ((a.step | b.step | c.step) == 0) {
    step.map(out.home, a, b, c, 1);
    out.value = {out.home, 0};
    return;
  }
  std::byte* to = step.slot == Step::kNone ? nullptr : find_place();
  if (to == nullptr) to = out.home;
  step.map(to, a, b, c, ceil_div(count, kBlock));
  out.value = {to, kBlock};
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
