// Gives the values of straight-line code their vector registers.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "backend/cpu/jit/vector_code.h"

namespace plait::cpu::jit {

/// Where a vector is. Slots of the stack and of the constants each have room for the widest.
struct Place {
  enum class Kind : std::uint8_t { nowhere, reg, stack, constant };

  Kind kind = Kind::nowhere;
  int index = 0;

  bool is_register() const { return kind == Kind::reg; }
  bool operator==(const Place&) const = default;
};

/// A node applied to some lanes, whose values are variables or, after allocation, places.
template <class Value>
struct Instruction {
  Code code;
  int width;
  int argument_width;
  int lanes;
  std::uint64_t immediate = 0;
  int first_lane = 0;  // For an access to a port: how far it is past the loop's position.
  Value out{};
  std::array<Value, 3> in{};
};

using Variable = int;
using Block = std::vector<Instruction<Variable>>;

/// The variables of one function. Those with a home keep their values from block to block, and may
/// be assigned again. The others are assigned once, and live within their block.
class Variables {
 public:
  explicit Variables(int registers) : unpinned_(registers) {}

  Variable temporary() { return add({}); }
  Variable lasting() { return add({Place::Kind::stack, lasting_slots_++}); }
  Variable constant(int slot) { return add({Place::Kind::constant, slot}); }

  /// Moves into registers those homes that `hot` uses most, as far as its temporaries leave room.
  /// Returns the instructions that fill those of constants.
  std::vector<Instruction<Place>> pin(const Block& hot, int vector_bytes);

  /// Of the arguments, only the last of an instruction with several may be left in memory, and
  /// only a copy may have either side there. Every lasting variable must exist by now.
  std::vector<Instruction<Place>> allocate(const Block& block);

  int stack_slots() const { return lasting_slots_ + spill_slots_; }

 private:
  class Allocation;

  /// The most temporaries that are alive at once in `block`.
  int pressure(const Block& block) const;

  Variable add(Place home) {
    homes_.push_back(home);
    return static_cast<Variable>(homes_.size() - 1);
  }

  int unpinned_;  // The registers below this one are for temporaries.
  int lasting_slots_ = 0;
  int spill_slots_ = 0;
  std::vector<Place> homes_;
};

}  // namespace plait::cpu::jit
