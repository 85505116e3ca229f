#include "backend/cpu/code_cache.h"

#include <algorithm>
#include <utility>

#include "backend/cpu/tile_registers.h"

namespace plait::cpu {
namespace {

/// The time that assembling takes, in additions: at the least, and for each of an element's.
constexpr double kWorkOfAssembling = 2'000'000;
constexpr double kWorkOfAssemblingEach = 100'000;

/// An entry keeps code for so many ways in which its operands have lain.
constexpr std::size_t kMostVariants = 16;

double price_of(const TileCode& code) {
  return kWorkOfAssembling + code.cost * kWorkOfAssemblingEach;
}

/// Code without loops counts for its steps.
std::int64_t bytes_of(const TileCode& code) {
  return code.machine_code ? code.machine_code->bytes() : 4 * kKiB;
}

}  // namespace

bool CodeCache::Entry::can_pay() const {
  return credit_ >= price_of(*interpreted_) || jit::policy() == jit::Policy::always;
}

bool CodeCache::Entry::is_warm() const {
  return jit::policy() != jit::Policy::never && (!variants_.empty() || can_pay());
}

CodeCache::Entry& CodeCache::find(const kernel::Program& program, bool resident, bool vertical) {
  key_.clear();
  key_.add_structure(program);
  key_.add(resident, vertical);
  const auto make = [&] {
    TileCode code = translate(program, resident, vertical, true);
    allocate_registers(code);
    auto entry = std::make_unique<Entry>();
    entry->interpreted_ = std::make_shared<const TileCode>(std::move(code));
    entry->resident_ = resident;
    entry->vertical_ = vertical;
    return entry;
  };
  return *entries_.find(key_, make, [] {});
}

CodeCache::Code CodeCache::assembled(Entry& entry, const kernel::Program& program,
                                     const Addressing& addressing) {
  std::vector<Entry::Variant>& variants = entry.variants_;
  if (const auto found = std::ranges::find(variants, addressing, &Entry::Variant::addressing);
      found != variants.end()) {
    if (Code code = found->code.lock()) return code;
    variants.erase(found);
  }
  if (!entry.can_pay()) return nullptr;
  entry.credit_ -= std::min(entry.credit_, price_of(*entry.interpreted_));

  auto code =
      std::make_shared<TileCode>(translate(program, entry.resident_, entry.vertical_, false));
  if (const auto loops = fuse_loops(*code, addressing, entry.resident_, entry.vertical_);
      !loops.empty()) {
    code->machine_code = jit::MachineCode::assemble(loops);
    if (!code->machine_code) return nullptr;
    for (std::size_t i = 0; i < loops.size(); ++i)
      code->loops[i].function = code->machine_code->function(i);
  }
  allocate_registers(*code);
  keep(code);
  if (variants.size() == kMostVariants) variants.erase(variants.begin());
  variants.push_back({addressing, code});
  return code;
}

void CodeCache::keep(Code code) {
  kept_.push_back(std::move(code));
  for (kept_bytes_ += bytes_of(*kept_.back()); kept_bytes_ > most_bytes_; kept_.pop_front())
    kept_bytes_ -= bytes_of(*kept_.front());
}

}  // namespace plait::cpu
