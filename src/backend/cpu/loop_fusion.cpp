#include "backend/cpu/loop_fusion.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "backend/cpu/jit/lowering.h"

namespace plait::cpu {
namespace {

using Kind = Step::Kind;

constexpr int kNever = std::numeric_limits<int>::max();

/// One value of eight bytes halves a loop's lanes. Such steps stay out of one whose others cost
/// this many times as much.
constexpr int kNarrowPerWide = 3;

int width_of(const Step& step) { return std::max(itemsize(step.meaning.from), step.itemsize); }

class Fusion {
 public:
  Fusion(TileCode& code, const Addressing& addressing, bool resident, bool vertical)
      : code_(code),
        addressing_(addressing),
        is_resident_(resident),
        is_vertical_(vertical),
        values_(code.registers) {
    for (const Section* section : code.sections()) {
      for (const Step& step : section->steps) {
        if (step.out != Step::kNone) values_[step.out] = {.maker = step, .section = section};
      }
    }
  }

  std::vector<jit::Loop> fuse() && {
    const std::vector<Section*> sections = code_.sections();
    std::vector<std::vector<Placed>> placed;
    placed.reserve(sections.size());
    for (const Section* section : sections) placed.push_back(place(*section));
    for (const Placed& reader : placed | std::views::join) note_reads(reader);
    code_.holds_tiles = false;
    for (std::size_t i = 1; i < sections.size(); ++i) rewrite(*sections[i], placed[i]);
    add_prefetches();
    return std::move(loops_);
  }

 private:
  /// A section runs as phases, each of some steps and then a loop.
  struct Placed {
    Step step;
    const Section* section;
    bool is_fused = false;
    int phase = 0;
  };

  struct ValueState {
    Step maker;
    const Section* section = nullptr;
    bool is_fused = false;
    int phase = 0;
    int needed_by = kNever;       // The last phase whose loop may compute it.
    bool needs_register = false;  // Whether it is read where it is neither computed nor in reach.
    int operation = Step::kNone;  // In the loop that is being made.
  };

  bool is_pass(const Section& section) const {
    return std::ranges::any_of(code_.passes,
                               [&](const Section& pass) { return &pass == &section; });
  }

  /// Whether loops can read the value without the step that makes it.
  bool is_in_reach(const ValueState& value) const {
    if (value.maker.kind == Kind::expand) return !addressing_.is_flat;
    return value.maker.kind == Kind::load && value.section != &code_.uniform &&
           addressing_.operands[value.maker.slot].direct;
  }

  bool can_fuse(const Step& step, bool takes_wide) const {
    const auto is_fused = [&](int input) { return values_[input].is_fused; };
    if (step.kind == Kind::store)
      return addressing_.operands[step.slot].direct && is_fused(step.in[0]);
    if (step.kind != Kind::map && (step.kind != Kind::reduce || addressing_.is_flat)) return false;
    // The interpreter has more lanes for narrow values.
    if (width_of(step) < 4 && std::ranges::none_of(step.inputs(), is_fused)) return false;
    return (takes_wide || width_of(step) < 8) && jit::can_lower(step.meaning);
  }

  static bool takes_wide(const Section& section) {
    int balance = 0;
    for (const Step& step : section.steps) {
      if (step.kind == Kind::map || step.kind == Kind::reduce)
        balance += info(step.meaning.op).cost * (width_of(step) == 8 ? kNarrowPerWide : -1);
    }
    return balance >= -kNarrowPerWide;
  }

  /// Steps run as early as they can, and what is fused as late, so that few values wait in tiles.
  std::vector<Placed> place(const Section& section) {
    const bool wide = takes_wide(section);
    std::vector<Placed> steps;
    int last = 0;
    for (const Step& step : section.steps) {
      Placed& placed = steps.emplace_back(Placed{step, &section});
      placed.is_fused = &section != &code_.uniform && can_fuse(step, wide);
      for (const int input : step.inputs()) {
        const ValueState& value = values_[input];
        if (value.section != &section) continue;
        placed.phase =
            std::max(placed.phase, value.phase + (value.is_fused && !placed.is_fused ? 1 : 0));
      }
      if (step.kind == Kind::store) continue;
      if (placed.is_fused || addressing_.is_in_place) last = std::max(last, placed.phase);
      values_[step.out].is_fused = placed.is_fused && step.kind == Kind::map;
      values_[step.out].phase = placed.phase;
    }
    for (Placed& placed : steps | std::views::reverse) delay(placed, last);
    return steps;
  }

  /// Stores come last, so that no step reads what they have overwritten.
  void delay(Placed& placed, int last) {
    if (placed.step.kind == Kind::store) {
      placed.phase = placed.is_fused ? last : last + 1;
    } else if (placed.is_fused) {
      ValueState& value = values_[placed.step.out];
      value.phase = placed.phase = std::min(value.needed_by, last);
    }
    for (const int input : placed.step.inputs()) {
      if (values_[input].section != placed.section) continue;
      int& needed_by = values_[input].needed_by;
      needed_by = std::min(needed_by, placed.phase - (placed.is_fused ? 0 : 1));
    }
  }

  void note_reads(const Placed& reader) {
    for (const int input : reader.step.inputs()) {
      ValueState& value = values_[input];
      const bool is_beside =
          value.is_fused && value.section == reader.section && value.phase == reader.phase;
      value.needs_register |= !reader.is_fused || !(is_beside || is_in_reach(value));
    }
  }

  void rewrite(Section& section, const std::vector<Placed>& steps) {
    const bool has_tiles = code_.passes.empty() || is_pass(section);
    section.steps.clear();
    const int phases = steps.empty() ? 0 : std::ranges::max(steps, {}, &Placed::phase).phase + 1;
    for (int phase = 0; phase < phases; ++phase) {
      std::vector<Step> fused;
      for (const auto& [step, owner, is_fused, its_phase] : steps) {
        if (its_phase != phase) continue;
        const ValueState* value = step.out == Step::kNone ? nullptr : &values_[step.out];
        if (is_fused) {
          fused.push_back(step);
          code_.holds_tiles |=
              has_tiles && value != nullptr && value->is_fused && value->needs_register;
        } else if (value == nullptr || value->needs_register || !is_in_reach(*value)) {
          section.steps.push_back(step);
          code_.holds_tiles |= has_tiles || step.kind == Kind::expand;
        }
      }
      if (fused.empty()) continue;
      section.steps.push_back({.kind = Kind::loop, .slot = static_cast<int>(loops_.size())});
      add_loop(fused, has_tiles && !addressing_.is_flat);
      if (has_tiles) tile_loops_.push_back(section.steps.back().slot);
    }
  }

  void add_loop(const std::vector<Step>& steps, bool has_runs) {
    has_runs_ = has_runs;
    code_.loops.emplace_back();
    jit::Loop& loop = loops_.emplace_back(jit::Loop{.is_in_place = addressing_.is_in_place});
    for (ValueState& value : values_) value.operation = Step::kNone;
    for (const Step& step : steps) {
      std::array<int, 3> args{};
      for (int k = 0; k < step.arity; ++k) args[k] = operation_of(step.in[k]);
      if (step.kind == Kind::store) {
        loop.writes.push_back({args[0], bind({Binding::Kind::operand, step.slot, step.itemsize})});
      } else if (step.kind == Kind::reduce) {
        loop.is_vertical = is_vertical_;
        loop.folds.push_back(
            {step.meaning, args[0], bind({Binding::Kind::partial, step.slot, step.itemsize})});
      } else {
        ValueState& value = values_[step.out];
        value.operation = static_cast<int>(loop.operations.size());
        loop.operations.push_back({step.meaning, args});
        if (!value.needs_register) continue;
        loop.writes.push_back(
            {value.operation, bind({Binding::Kind::result, step.out, step.itemsize})});
      }
    }
  }

  int operation_of(int reg) {
    ValueState& value = values_[reg];
    if (value.operation != Step::kNone) return value.operation;
    const Step& maker = value.maker;
    // A reduction's step has the size of its argument.
    const int size = maker.kind == Kind::reduce ? itemsize(maker.meaning.to) : maker.itemsize;
    Binding binding{value.section == &code_.uniform ? Binding::Kind::uniform : Binding::Kind::tile,
                    reg, size};
    if (is_in_reach(value)) {
      binding = maker.kind == Kind::load ? Binding{Binding::Kind::operand, maker.slot, size}
                                         : Binding{Binding::Kind::row_values, maker.in[0], size};
    }
    const int port = bind(binding);
    loops_.back().operations.push_back({{}, {port}});
    return value.operation = static_cast<int>(loops_.back().operations.size() - 1);
  }

  jit::Port port_for(const Binding& binding) const {
    const int size = binding.itemsize;
    switch (binding.kind) {
      case Binding::Kind::operand:
      case Binding::Kind::ahead: {
        const Reach& reach = addressing_.operands[binding.index];
        return {size, reach.along, reach.across, reach.streams};
      }
      case Binding::Kind::partial:
      case Binding::Kind::row_values: return {size, is_vertical_, !is_vertical_};
      case Binding::Kind::uniform: return {size, false, false};
      default: return {size, true, has_runs_};
    }
  }

  int bind(const Binding& binding, std::size_t loop) {
    code_.loops[loop].bindings.push_back(binding);
    loops_[loop].ports.push_back(port_for(binding));
    return static_cast<int>(loops_[loop].ports.size() - 1);
  }
  int bind(const Binding& binding) { return bind(binding, loops_.size() - 1); }

  /// Where a row is read once and then worked on in the cache, the longest loop fetches the next.
  void add_prefetches() {
    const auto costliest = std::ranges::max_element(tile_loops_, {}, [&](int loop) {
      int cost = 0;
      for (const auto& operation : loops_[loop].operations) cost += info(operation.meaning.op).cost;
      return cost;
    });
    for (const int loop : tile_loops_) {
      for (const auto& [kind, index, size] : std::vector(code_.loops[loop].bindings)) {
        if (kind != Binding::Kind::operand || !addressing_.operands[index].prefetched) continue;
        const int fetcher = is_resident_ ? *costliest : loop;
        const Binding ahead{Binding::Kind::ahead, index, size};
        if (std::ranges::count(code_.loops[fetcher].bindings, ahead) == 0)
          loops_[fetcher].prefetches.push_back(bind(ahead, fetcher));
      }
    }
  }

  TileCode& code_;
  const Addressing& addressing_;
  bool is_resident_;
  bool is_vertical_;
  std::vector<ValueState> values_;
  std::vector<jit::Loop> loops_;
  std::vector<int> tile_loops_;  // Those that are not over row values.
  bool has_runs_ = false;        // Whether the loop that is being made has more than one.
};

}  // namespace

std::vector<jit::Loop> fuse_loops(TileCode& code, const Addressing& addressing, bool resident,
                                  bool vertical) {
  return Fusion(code, addressing, resident, vertical).fuse();
}

}  // namespace plait::cpu
