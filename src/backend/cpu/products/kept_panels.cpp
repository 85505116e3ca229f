#include "backend/cpu/products/kept_panels.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>

#include "backend/cpu/thread_pool.h"
#include "base/interrupt.h"
#include "os/machine.h"
#include "os/memory.h"

namespace plait::cpu {
namespace {

/// Panels are made at this use. A value that is only used twice would gain nothing.
constexpr int kUsesToKeep = 3;

/// Of one buffer, such as the slices of a weight that serves several products.
constexpr std::size_t kMaxViews = 8;

/// All kept panels together take no more than the machine's memory over this.
constexpr std::int64_t kMemoryDivisor = 16;

/// The panels that a thread packs at one go.
constexpr std::int64_t kPanelsPerTask = 8;

std::atomic<std::int64_t> kept_bytes = 0;

/// All that the panels depend on, besides the buffer's values.
struct View {
  Positions positions;
  bool runs_along_k;
  DType dtype;
  std::string_view kernel;
  int columns;
  std::int64_t depth;

  bool operator==(const View&) const = default;
};

struct Views final : kernel::PackedForm {
  struct Entry {
    View view;
    int uses = 0;
    std::unique_ptr<KeptPanels> panels;
  };
  std::vector<Entry> entries;  // The last used comes last.

  Entry& use(View view) {
    auto found = std::ranges::find(entries, view, &Entry::view);
    if (found != entries.end()) {
      std::rotate(found, found + 1, entries.end());
    } else {
      if (entries.size() == kMaxViews) entries.erase(entries.begin());
      entries.push_back({std::move(view)});
    }
    entries.back().uses = std::min(entries.back().uses + 1, kUsesToKeep);
    return entries.back();
  }
};

}  // namespace

const KeptPanels* KeptPanels::find(const kernel::Contraction& product, const PanelPacker& packer,
                                   const Microkernel& kernel, std::int64_t depth) {
  std::unique_ptr<kernel::PackedForm>& slot = *product.b.packed;
  if (slot == nullptr) slot = std::make_unique<Views>();
  Views::Entry& entry =
      static_cast<Views&>(*slot).use({packer.reader().plain()->positions(), packer.runs_along_k(),
                                      product.dtype, kernel.name, kernel.columns, depth});
  if (entry.uses == kUsesToKeep && entry.panels == nullptr) {
    auto panels = std::make_unique<KeptPanels>(product, packer, depth);
    if (panels->try_fill(product, packer, kernel.columns)) entry.panels = std::move(panels);
  }
  return entry.panels.get();
}

std::int64_t KeptPanels::total_bytes() { return kept_bytes; }

KeptPanels::KeptPanels(const kernel::Contraction& product, const PanelPacker& packer,
                       std::int64_t depth)
    : k_(product.k.size()),
      depth_(depth),
      blocks_(ceil_div(k_, depth)),
      block_bytes_(packer.bytes(depth, product.n.size())),
      bytes_(product.batch.size() * blocks_ * block_bytes_) {}

KeptPanels::~KeptPanels() {
  if (memory_ == nullptr) return;
  os::deallocate(memory_, bytes_);
  kept_bytes -= bytes_;
}

bool KeptPanels::try_fill(const kernel::Contraction& product, const PanelPacker& packer,
                          std::int64_t panel) {
  static const std::int64_t limit = os::usable_memory() / kMemoryDivisor;
  if (kept_bytes + bytes_ > limit) return false;
  memory_ = static_cast<std::byte*>(os::allocate(bytes_));
  if (memory_ == nullptr) return false;
  kept_bytes += bytes_;
  column_bytes_ = packer.bytes(depth_, panel) / panel;
  last_column_bytes_ = packer.bytes(k_ - (blocks_ - 1) * depth_, panel) / panel;

  const Interval k{0, k_};
  const Interval n{0, product.n.size()};
  const std::int64_t width = kPanelsPerTask * panel;
  const std::int64_t across = ceil_div(n.count, width);
  const Interrupt interrupt = Interrupt::current();
  std::atomic<std::uint16_t> least = kNoMagnitude;
  parallel_for(product.batch.size() * blocks_ * across, [&](std::int64_t task) {
    interrupt.check();
    const Block block{task / across / blocks_, k.part(task / across % blocks_ * depth_, depth_),
                      n.part(task % across * width, width)};
    lower(least, packer.pack(block, at(block)));
  });
  least_magnitude_ = least;
  return true;
}

}  // namespace plait::cpu
