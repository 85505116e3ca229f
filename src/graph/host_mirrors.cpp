#include "graph/host_mirrors.h"

#include <algorithm>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/words.h"

namespace plait::graph {
namespace {

/// A larger page serves more reads for its wait; a smaller one is cheaper to send back.
constexpr std::int64_t kPageBytes = 16 * kKiB;

/// Of one buffer. More would serve a walk down a longer column, and take more of the host's memory.
constexpr std::int64_t kMaxPages = 256;

/// A fetch makes the host wait for all that is queued, which a program that only records with its
/// elements need not do. So it is paid for with credit: a miss earns one, and a hit several. Those
/// of a hit go to its own buffer, lest one that is read well pay for useless pages of another.
constexpr int kCostOfFetch = 16;
constexpr int kCreditOfHit = 4;
constexpr int kMaxCredit = 64 * kCostOfFetch;
/// A program that waits for single numbers loses little by more waits.
constexpr int kCreditOfWait = 2 * kCostOfFetch;

/// Pages are idle if they have served no more elements than this, each or between two kernels.
constexpr int kIdleHits = 3;
/// What is forfeited when such pages go, or any that have not repaid a wait.
constexpr int kCostOfIdling = 8 * kCostOfFetch;
/// A page that has been sent back idle so often in a row is dropped: a kernel writes as cheaply.
constexpr int kMostIdleUploads = 4;

/// The pages of a dot product are fetched on credit, so that it stays on the host as the elements
/// around it do. This is the most at once.
constexpr std::int64_t kMaxPagesOwed = 128;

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
  std::int64_t all_hits = 0;
  std::int64_t hits = 0;  // Since it was last sent.
  int idle_uploads = 0;
};

/// It lives in the place of a packed form, which GPUs do not use, and which each write empties.
class HostMirrors::Mirror : public kernel::PackedForm {
 public:
  explicit Mirror(int& common_credit) : common_credit_(common_credit) {}
  ~Mirror() override {
    const int left = credit - (is_idle() || hits < kCostOfFetch ? kCostOfIdling : 0);
    common_credit_ = std::clamp(common_credit_ + left, -kMaxCredit, kMaxCredit);
  }

  bool is_idle() const { return hits <= kIdleHits * std::ssize(pages); }

  std::unordered_map<std::int64_t, Page> pages;  // By their numbers.
  std::int64_t hits = 0;
  std::int64_t busy_pages = 0;  // Those that have not been idle since they were fetched.
  int credit = 0;

 private:
  int& common_credit_;
};

auto HostMirrors::mirror_of(const Node& stored) -> Mirror* {
  return static_cast<Mirror*>(stored.storage->packed.get());  // NOLINT(*-static-cast-downcast)
}

auto HostMirrors::page_at(const Node& stored, std::int64_t offset) -> Page* {
  Mirror* const mirror = mirror_of(stored);
  if (mirror == nullptr) return nullptr;
  const auto found = mirror->pages.find(offset * itemsize(stored.dtype) / kPageBytes);
  return found == mirror->pages.end() ? nullptr : &found->second;
}

/// The numbers from the first that is missing to the last.
Range HostMirrors::missing_pages(const Node& stored, Range offsets) {
  const std::int64_t page_size = kPageBytes / itemsize(stored.dtype);
  const std::int64_t other_end = offsets.start + (offsets.count - 1) * offsets.step;
  std::int64_t first = std::min(offsets.start, other_end) / page_size;
  std::int64_t last = std::max(offsets.start, other_end) / page_size;
  while (first <= last && page_at(stored, first * page_size) != nullptr) ++first;
  while (first <= last && page_at(stored, last * page_size) != nullptr) --last;
  return {first, last - first + 1};
}

std::byte* HostMirrors::find(const Node& stored, std::int64_t offset, Access access) {
  Page* const page = may_mirror(stored) ? page_at(stored, offset) : nullptr;
  if (page == nullptr) return nullptr;
  Mirror& mirror = *mirror_of(stored);
  mirror.credit = std::min(mirror.credit + kCreditOfHit, kMaxCredit);
  ++mirror.hits;
  ++page->hits;
  if (page->all_hits++ == kIdleHits) ++mirror.busy_pages;
  if (access == Access::write && !page->is_written()) written_.push(page->written);
  return &page->bytes[offset * itemsize(stored.dtype) - page->start];
}

bool HostMirrors::try_gather(const Node& stored, Range offsets, std::byte* out) {
  if (!may_mirror(stored)) return false;
  const int size = itemsize(stored.dtype);
  const Page* page = nullptr;
  for (std::int64_t i = 0; i < offsets.count; ++i) {
    const std::int64_t offset = offsets.start + i * offsets.step;
    const std::int64_t byte = offset * size;
    if (page == nullptr || byte < page->start || byte >= page->start + kPageBytes) {
      page = page_at(stored, offset);
      if (page == nullptr) return false;
    }
    store_word(out + i * size, load_word(&page->bytes[byte - page->start], size), size);
  }
  return true;
}

bool HostMirrors::should_fetch(const Node& a, Range in_a, const Node& b, Range in_b) const {
  if (!may_mirror(a) || !may_mirror(b)) return false;
  const auto can_pay = [&](const Mirror* mirror) {
    return mirror != nullptr && mirror->hits > 0 && mirror->credit + credit_ >= 0;
  };
  Mirror* const payer = can_pay(mirror_of(a)) ? mirror_of(a) : mirror_of(b);
  if (!can_pay(payer)) return false;
  const std::int64_t pages = missing_pages(a, in_a).count + missing_pages(b, in_b).count;
  if (pages > kMaxPagesOwed) return false;
  payer->credit -= static_cast<int>(pages) * kCostOfFetch;
  return true;
}

bool HostMirrors::should_fetch(const Node& stored, std::int64_t offset) {
  if (!may_mirror(stored) || stored.storage->buffer.bytes() == itemsize(stored.dtype) ||
      page_at(stored, offset) != nullptr)
    return false;
  Mirror* const mirror = mirror_of(stored);
  const int idle_pages =
      mirror == nullptr ? 0 : static_cast<int>(std::ssize(mirror->pages) - mirror->busy_pages);
  const int cost = kCostOfFetch + idle_pages * kCreditOfHit;
  const int own = mirror == nullptr ? 0 : std::min(mirror->credit, cost);
  if (++credit_ + own < cost) return false;
  credit_ -= cost - own;
  if (mirror != nullptr) mirror->credit -= own;
  return true;
}

void HostMirrors::note_wait() { credit_ = std::min(credit_ + kCreditOfWait, kMaxCredit); }

void HostMirrors::fetch(const Ref& stored, Range offsets) {
  Graph& graph = *stored->graph;
  const int size = itemsize(stored->dtype);
  Range pages;
  Ref lease;
  {
    const Lock lock(graph);
    if (!may_mirror(*stored)) return;
    pages = missing_pages(*stored, offsets);
    const std::int64_t start = pages.start * kPageBytes;
    const std::int64_t count =
        std::min(pages.count * kPageBytes, stored->storage->buffer.bytes() - start) / size;
    // Another thread may have fetched them, or moved it to a smaller buffer.
    if (count <= 0) return;
    flush();
    lease = graph.make(Kind::stored, stored->dtype, {count});
    lease->leased = true;
    graph.store(*lease, *stored->storage, row_major({count}), start / size);
  }
  Storage& storage = *lease->storage;
  std::vector<std::byte> bytes(lease->bytes());
  graph.context().download(bytes, storage.buffer.memory(), pages.start * kPageBytes);

  const Lock lock(graph);
  if (!may_mirror(*lease)) return;
  if (const Mirror* old = mirror_of(*lease);
      old == nullptr || std::ssize(old->pages) + pages.count > kMaxPages) {
    flush();
    storage.packed = std::make_unique<Mirror>(credit_);
  }
  std::int64_t number = pages.start;
  for (std::span<const std::byte> rest = bytes; !rest.empty(); ++number) {
    const auto own = rest.first(std::min<std::size_t>(kPageBytes, rest.size()));
    mirror_of(*lease)->pages.try_emplace(number, storage, number * kPageBytes,
                                         std::vector(own.begin(), own.end()));
    rest = rest.subspan(own.size());
  }
}

void HostMirrors::upload_written() {
  while (!written_.empty()) {
    Page& page = *(*written_.begin()).page;
    context_.upload(page.storage.buffer, page.start, page.bytes);
    page.forget_writes();
    page.idle_uploads = std::exchange(page.hits, 0) <= kIdleHits ? page.idle_uploads + 1 : 0;
    if (page.idle_uploads < kMostIdleUploads) continue;
    credit_ = std::max(credit_ - kCostOfIdling, -kMaxCredit);
    auto& mirror = dynamic_cast<Mirror&>(*page.storage.packed);
    mirror.credit = std::min(mirror.credit, 0);
    if (page.all_hits > kIdleHits) --mirror.busy_pages;
    mirror.pages.erase(page.start / kPageBytes);
  }
}

}  // namespace plait::graph
