#include "backend/cpu/tile_registers.h"

#include <span>
#include <vector>

namespace plait::cpu {
namespace {

using Kind = Step::Kind;

/// The numbers of the registers that a step reads, or that it writes.
std::vector<int*> registers_of(TileCode& code, Step& step, bool written) {
  std::vector<int*> numbers;
  if (step.kind == Kind::loop) {
    for (Binding& binding : code.loops[step.slot].bindings) {
      if (binding.kind >= Binding::Kind::uniform &&
          (binding.kind == Binding::Kind::result) == written) {
        numbers.push_back(&binding.index);
      }
    }
  } else if (!written) {
    for (int& input : std::span(step.in).first(step.arity)) numbers.push_back(&input);
  } else if (step.out != Step::kNone) {
    numbers.push_back(&step.out);
  }
  return numbers;
}

/// Where a value is made and last used, and the register that it ends up in.
struct Life {
  const Section* section = nullptr;
  const Step* last_use = nullptr;
  bool shares = false;
  int reg = Step::kNone;
};

/// A value may share its register unless it outlives its section, or is kept from tile to tile.
std::vector<Life> find_lives(TileCode& code) {
  std::vector<Life> lives(code.registers);
  for (Section* section : code.sections()) {
    for (Step& step : section->steps) {
      const bool computes = step.kind == Kind::map || step.kind == Kind::loop;
      for (const int* out : registers_of(code, step, true))
        lives[*out] = {section, nullptr, computes && section != &code.uniform};
    }
  }
  for (Section* section : code.sections()) {
    for (Step& step : section->steps) {
      for (const int* input : registers_of(code, step, false)) {
        lives[*input].last_use = &step;
        lives[*input].shares &= lives[*input].section == section;
      }
    }
  }
  return lives;
}

class Allocator {
 public:
  explicit Allocator(TileCode& code) : code_(code), lives_(find_lives(code)) {}

  void allocate() && {
    code_.registers = 0;
    for (Section* section : code_.sections()) {
      for (Step& step : section->steps) assign(step);
    }
    for (Reduction& reduction : code_.reductions) reduction.out = register_of(reduction.out);
  }

 private:
  int register_of(int value) {
    int& reg = lives_[value].reg;
    if (reg != Step::kNone) return reg;
    if (!lives_[value].shares || spare_.empty()) return reg = code_.registers++;
    reg = spare_.back();
    spare_.pop_back();
    return reg;
  }

  /// Gives the step's results registers, and then frees those of the values that die with it.
  void assign(Step& step) {
    for (int* out : registers_of(code_, step, true)) *out = register_of(*out);
    for (int* input : registers_of(code_, step, false)) {
      Life& life = lives_[*input];
      *input = register_of(*input);
      if (life.shares && life.last_use == &step) {
        spare_.push_back(life.reg);
        life.last_use = nullptr;
      }
    }
    std::fill(step.in.begin() + step.arity, step.in.end(), step.in[0]);
  }

  TileCode& code_;
  std::vector<Life> lives_;
  std::vector<int> spare_;
};

void find_partners(Section& section) {
  for (std::size_t i = 1; i < section.steps.size(); ++i) {
    Step& first = section.steps[i - 1];
    const Step& second = section.steps[i];
    if (first.kind == Kind::load && second.kind == Kind::load && first.slot + 1 == second.slot)
      first.partner = second.out;
  }
}

}  // namespace

void allocate_registers(TileCode& code) {
  Allocator(code).allocate();
  for (Section* section : code.sections()) {
    if (section != &code.uniform) find_partners(*section);
  }
}

}  // namespace plait::cpu
