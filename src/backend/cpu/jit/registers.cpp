#include "backend/cpu/jit/registers.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <span>
#include <utility>

namespace plait::cpu::jit {
namespace {

constexpr int kNever = std::numeric_limits<int>::max();
constexpr Variable kNobody = -1;

/// An instruction's arguments and its result must fit at once.
constexpr int kLeastTemporaries = 4;

/// However many temporaries spill, accumulators may take all but this many registers.
constexpr int kTemporariesBesideAccumulators = 8;

std::span<const Variable> arguments(const Instruction<Variable>& instruction) {
  return std::span(instruction.in).first(arity(instruction.code));
}

/// For each instruction, when its arguments and then its result are next read.
std::vector<std::array<int, 4>> find_next_uses(const Block& block, std::size_t variables) {
  std::vector<std::array<int, 4>> uses(block.size());
  std::vector<int> next(variables, kNever);
  for (int i = static_cast<int>(block.size()) - 1; i >= 0; --i) {
    if (has_result(block[i].code)) uses[i][3] = std::exchange(next[block[i].out], kNever);
    for (int k = 0; k < arity(block[i].code); ++k) uses[i][k] = next[block[i].in[k]];
    for (const Variable argument : arguments(block[i])) next[argument] = i;
  }
  return uses;
}

}  // namespace

/// One walk through a block. When registers run out, the value that is needed last gives way.
class Variables::Allocation {
 public:
  explicit Allocation(Variables& variables)
      : variables_(variables), memory_(variables.homes_), held_(variables.unpinned_) {}

  std::vector<Instruction<Place>> run(const Block& block) && {
    const auto uses = find_next_uses(block, memory_.size());
    result_.reserve(2 * block.size());
    for (std::size_t i = 0; i < block.size(); ++i) place(block[i], uses[i]);
    return std::move(result_);
  }

 private:
  struct Held {
    Variable variable = kNobody;
    int next_use = kNever;
    int width = 0;
    int lanes = 0;
  };

  Place place_of(Variable variable) const {
    const auto held = std::ranges::find(held_, variable, &Held::variable);
    if (held == held_.end()) return memory_[variable];
    return {Place::Kind::reg, static_cast<int>(held - held_.begin())};
  }

  Held* held_at(Place place) {
    return place.is_register() && place.index < std::ssize(held_) ? &held_[place.index] : nullptr;
  }

  void copy(Place to, Place from, int width, int lanes) {
    result_.push_back({Code::copy, width, width, lanes, 0, 0, to, {from}});
  }

  Place take_register() {
    const auto victim = std::ranges::max_element(held_, {}, &Held::next_use);
    const Place place{Place::Kind::reg, static_cast<int>(victim - held_.begin())};
    if (victim->variable != kNobody && memory_[victim->variable] == Place{}) {
      memory_[victim->variable] = {Place::Kind::stack, variables_.lasting_slots_ + spills_++};
      variables_.spill_slots_ = std::max(variables_.spill_slots_, spills_);
      copy(memory_[victim->variable], place, victim->width, victim->lanes);
    }
    return place;
  }

  void place(const Instruction<Variable>& given, const std::array<int, 4>& next_uses) {
    const int count = arity(given.code);
    Instruction<Place> placed{given.code,  given.width,     given.argument_width,
                              given.lanes, given.immediate, given.first_lane};
    // What is in a register is needed now, and so stays there while the rest are fetched.
    const int lanes = given.code == Code::upper_half ? 2 * given.lanes : given.lanes;
    for (int k = 0; k < count; ++k) {
      placed.in[k] = place_of(given.in[k]);
      if (placed.in[k].is_register() || (k > 0 && k == count - 1)) continue;
      const Place from = std::exchange(placed.in[k], take_register());
      copy(placed.in[k], from, given.argument_width, lanes);
      *held_at(placed.in[k]) = {given.in[k], -1, given.argument_width, lanes};
    }
    // Some instructions overwrite an argument, and need no copy if that is one which dies.
    for (int k = count - 1; k >= 0; --k) {
      Held* held = held_at(placed.in[k]);
      if (held == nullptr) continue;
      held->next_use = next_uses[k];
      if (next_uses[k] != kNever) continue;
      *held = {};
      placed.out = placed.in[k];
    }
    if (has_result(given.code)) {
      assign(placed, given.out, next_uses[3]);
    } else {
      result_.push_back(placed);
    }
  }

  void assign(Instruction<Place> placed, Variable variable, int next_use) {
    const Place home = variables_.homes_[variable];
    if (home.is_register()) {
      placed.out = home;
    } else if (placed.out == Place{}) {
      placed.out = take_register();
    }
    result_.push_back(placed);
    if (home.is_register()) return;
    if (home != Place{}) copy(home, placed.out, placed.width, placed.lanes);
    *held_at(placed.out) =
        next_use == kNever ? Held{} : Held{variable, next_use, placed.width, placed.lanes};
  }

  Variables& variables_;
  std::vector<Place> memory_;  // Each variable's home, or where it was spilled.
  std::vector<Held> held_;
  int spills_ = 0;
  std::vector<Instruction<Place>> result_;
};

int Variables::pressure(const Block& block) const {
  const auto uses = find_next_uses(block, homes_.size());
  std::vector<bool> is_alive(homes_.size());
  int alive = 0;
  int most = 0;
  for (std::size_t i = 0; i < block.size(); ++i) {
    for (int k = 0; k < arity(block[i].code); ++k) {
      if (uses[i][k] != kNever || !is_alive[block[i].in[k]]) continue;
      is_alive[block[i].in[k]] = false;
      --alive;
    }
    if (!has_result(block[i].code) || homes_[block[i].out] != Place{}) continue;
    is_alive[block[i].out] = true;
    most = std::max(most, ++alive);
  }
  return most;
}

std::vector<Instruction<Place>> Variables::pin(const Block& hot, int vector_bytes) {
  std::vector<std::pair<bool, int>> worth(homes_.size());  // Whether it is assigned, and its reads.
  for (const Instruction<Variable>& instruction : hot) {
    for (const Variable argument : arguments(instruction)) ++worth[argument].second;
    if (has_result(instruction.code)) worth[instruction.out].first = true;
  }
  std::vector<Variable> order(homes_.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](Variable v) { return homes_[v] == Place{} || worth[v].second == 0; });
  std::ranges::sort(order, std::greater(), [&](Variable v) { return std::pair(worth[v], -v); });

  const int wanted = std::max(pressure(hot) + 1, kLeastTemporaries);
  std::vector<Instruction<Place>> fills;
  for (const Variable variable : order) {
    const bool accumulates = worth[variable].first;
    if (unpinned_ <= (accumulates ? std::min(wanted, kTemporariesBesideAccumulators) : wanted))
      break;
    const Place home = std::exchange(homes_[variable], {Place::Kind::reg, --unpinned_});
    if (home.kind == Place::Kind::constant)
      fills.push_back({Code::copy, 1, 1, vector_bytes, 0, 0, homes_[variable], {home}});
  }
  return fills;
}

std::vector<Instruction<Place>> Variables::allocate(const Block& block) {
  return Allocation(*this).run(block);
}

}  // namespace plait::cpu::jit
