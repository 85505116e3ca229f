#include "graph/host_mirrors.h"

#include <algorithm>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/arithmetic.h"

namespace plait::graph {
namespace {

/// A larger page serves more reads for its wait; a smaller one is cheaper to send back.
constexpr std::int64_t kPageBytes = 16 * kKiB;

/// Of one buffer. More would serve a walk down a longer column, and take more of the host's memory.
constexpr std::size_t kMaxPages = 256;

/// A fetch makes the host wait for all that is queued, which a program that only records with its
/// elements need not do. So it is paid for with credit: a miss earns one, and a hit several. Pages
/// that turn out useless then cost one wait in `kCostOfFetch` misses.
constexpr int kCostOfFetch = 16;
constexpr int kCreditOfHit = 4;
constexpr int kMaxCredit = 64 * kCostOfFetch;

/// Other code could change the memory unseen, or the value may be of a failure.
bool may_mirror(const Node& node) {
  return !node.is_pending() && node.checks == nullptr && !node.storage->is_exposed &&
         !node.storage->lost && !node.storage->buffer.is_borrowed();
}

}  // namespace

struct HostMirrors::Page : Pinned {
  Page(Storage& of, std::int64_t at, std::vector<std::byte> contents)
      : storage(of), start(at), bytes(std::move(contents)) {}
  ~Page() { forget_writes(); }

  bool is_written() const { return decltype(written_)::is_listed(written); }
  void forget_writes() {
    if (is_written()) decltype(written_)::remove(written);
  }

  Storage& storage;
  std::int64_t start;
  std::vector<std::byte> bytes;
  Written written{this, {}};
};

/// It lives in the place of a packed form, which GPUs do not use, and which each write empties.
class HostMirrors::Mirror : public kernel::PackedForm {
 public:
  std::unordered_map<std::int64_t, Page> pages;  // By their first bytes.
};

auto HostMirrors::page_at(const Node& stored, std::int64_t offset) -> Page* {
  auto* const mirror = dynamic_cast<Mirror*>(stored.storage->packed.get());
  if (mirror == nullptr) return nullptr;
  const auto found = mirror->pages.find(offset * itemsize(stored.dtype) / kPageBytes * kPageBytes);
  return found == mirror->pages.end() ? nullptr : &found->second;
}

std::byte* HostMirrors::find(const Node& stored, std::int64_t offset, Access access) {
  Page* const page = may_mirror(stored) ? page_at(stored, offset) : nullptr;
  if (page == nullptr) return nullptr;
  credit_ = std::min(credit_ + kCreditOfHit, kMaxCredit);
  if (access == Access::write && !page->is_written()) written_.push(page->written);
  return &page->bytes[offset * itemsize(stored.dtype) - page->start];
}

bool HostMirrors::should_fetch(const Node& stored, std::int64_t offset) {
  if (!may_mirror(stored) || stored.storage->buffer.bytes() == itemsize(stored.dtype) ||
      page_at(stored, offset) != nullptr || ++credit_ < kCostOfFetch)
    return false;
  credit_ -= kCostOfFetch;
  return true;
}

void HostMirrors::fetch(const Ref& stored, std::int64_t offset) {
  Graph& graph = *stored->graph;
  const int size = itemsize(stored->dtype);
  const std::int64_t start = offset * size / kPageBytes * kPageBytes;
  Ref lease;
  {
    const Lock lock(graph);
    // Another thread may have moved it to a smaller buffer.
    if (!may_mirror(*stored) || start >= stored->storage->buffer.bytes()) return;
    flush();
    const std::int64_t count = std::min(kPageBytes, stored->storage->buffer.bytes() - start) / size;
    lease = graph.make(Kind::stored, stored->dtype, {count});
    lease->leased = true;
    graph.store(*lease, *stored->storage, row_major({count}), start / size);
  }
  Storage& storage = *lease->storage;
  std::vector<std::byte> bytes(lease->bytes());
  graph.context().download(bytes, storage.buffer.memory(), start);

  const Lock lock(graph);
  if (!may_mirror(*lease)) return;
  auto* mirror = dynamic_cast<Mirror*>(storage.packed.get());
  if (mirror == nullptr || mirror->pages.size() == kMaxPages) {
    flush();
    auto fresh = std::make_unique<Mirror>();
    mirror = fresh.get();
    storage.packed = std::move(fresh);
  }
  mirror->pages.try_emplace(start, storage, start, std::move(bytes));
}

void HostMirrors::upload_written() {
  while (!written_.empty()) {
    Page& page = *(*written_.begin()).page;
    context_.upload(page.storage.buffer, page.start, page.bytes);
    page.forget_writes();
  }
}

}  // namespace plait::graph
