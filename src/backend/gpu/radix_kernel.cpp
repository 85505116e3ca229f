#include "backend/gpu/radix_kernel.h"

#include "backend/gpu/sort_key.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::gpu {
namespace {

constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;

/// Each has counters of its own in shared memory.
constexpr int kWarps = 8;

/// In a shorter row a digit's elements are too few to fill a line of memory.
constexpr std::int64_t kLeastLength = 4096;

/// A thread's elements. More make each digit's writes longer, and take registers and shared memory.
int items_for(const kernel::Sort& sort, const Limits& limits) {
  const int room = limits.shared_bytes - (kWarps + 2) * kDigits * 4;
  return std::min(limits.is_software ? 2 : 16,
                  room / (kWarps * limits.warp * register_bytes(sort.dtype)));
}

class Writer {
 public:
  Writer(Source& out, const kernel::Sort& sort, const Limits& limits)
      : out_(out),
        sort_(sort),
        limits_(limits),
        word_(word_of(sort.dtype)),
        type_(type_name(word_)),
        threads_(kWarps * limits.warp),
        items_(items_for(sort, limits)) {
    out_.line("const idx row = block_index / tiles, own = block_index % tiles;");
    out_.line("const idx first = own * {}, start = row * length;", threads_ * items_);
    out_.line("const i32 count = i32(min(length - first, idx({})));", threads_ * items_);
    out_.line("const i32 lane = thread % {0}, warp = thread / {0};", limits.warp);
    out_.line("{} words[{}];", type_, items_);
    for_loaded();
    out_.line("words[j] = {};", load(word_, "from", "start + first + min(slot, count - 1)"));
    out_.close();
  }

  void write_count() {
    clear_counters(kDigits);
    for_loaded();
    declare_digit("words[j]");
    out_.line("if (slot < count) SHARED_INCREMENT(counters[digit]);");
    out_.close();
    out_.line("barrier();");
    for_digits();
    out_.line("{}", store(uint32, "counts", "line + own", "counters[digit]"));
    out_.close();
  }

  void write_move() {
    rank_within_warps();
    find_starts();
    // In shared memory the tile is put in order, so that neighbouring threads write neighbours.
    out_.share(type_, "tile", threads_ * items_);
    for_loaded();
    out_.line("const i32 digit = ranks[j] >> 16;");
    out_.line("ranks[j] = (ranks[j] & 0xffff) + i32(counters[warp * {} + digit] + starts[digit]);",
              kDigits);
    out_.line("tile[ranks[j]] = words[j];");
    if (sort_.indices != nullptr) {
      out_.line("words[j] = {}(shift == 0 ? u32(first + slot) : {});", type_,
                load(uint32, "from_positions", "start + first + min(slot, count - 1)"));
    }
    out_.close();
    out_.line("barrier();");
    out_.line("u32 places[{}];", items_);
    for_sorted();
    declare_digit("tile[slot]");
    out_.line("places[j] = starts[{} + digit] + u32(slot);", kDigits);
    out_.line("if (slot < count) {}", store(word_, "to", "start + idx(places[j])", "tile[slot]"));
    out_.close();
    if (sort_.indices != nullptr) move_positions();
  }

 private:
  /// A warp's elements are one run, so that the order of its steps is theirs.
  void for_loaded() {
    out_.open_unrolled("j", items_);
    out_.line("const i32 slot = (warp * {} + j) * {} + lane;", items_, limits_.warp);
  }

  void for_sorted() {
    out_.open_unrolled("j", items_);
    out_.line("const i32 slot = j * {} + thread;", threads_);
  }

  void for_digits() {
    out_.open("for (i32 digit = thread; digit < {}; digit += {})", kDigits, threads_);
    out_.line("const idx line = (row * {} + digit) * tiles;", kDigits);
  }

  void clear_counters(int count) {
    out_.share("u32", "counters", count);
    out_.line("for (i32 i = thread; i < {}; i += {}) counters[i] = 0u;", count, threads_);
    out_.line("barrier();");
  }

  void declare_digit(std::string_view word) {
    declare_key(out_, sort_, word);
    out_.line("const i32 digit = i32(key >> shift) & {};", kDigits - 1);
  }

  /// `ranks` get each element's digit, over the count of that digit's earlier elements in the warp.
  void rank_within_warps() {
    clear_counters(kWarps * kDigits);
    out_.line("i32 ranks[{}];", items_);
    for_loaded();
    declare_digit("words[j]");
    out_.line("const i32 bin = slot < count ? digit : {};", kDigits - 1);
    out_.line("u32 peers = {:#x}u;", ~0U >> (32 - limits_.warp));
    out_.open_unrolled("bit", kDigitBits);
    out_.line("const bool is_set = (bin & (1 << bit)) != 0;");
    out_.line("const u32 votes = ballot(is_set);");
    out_.line("peers &= is_set ? votes : ~votes;");
    out_.close();
    out_.line("const u32 earlier = counters[warp * {} + bin];", kDigits);
    out_.line("const u32 before = count_bits(peers & ((1u << lane) - 1u));");
    out_.line("warp_barrier();");
    out_.line("if (before == 0u) counters[warp * {} + bin] = earlier + count_bits(peers);",
              kDigits);
    out_.line("warp_barrier();");
    out_.line("ranks[j] = i32(earlier + before) | (bin << 16);");
    out_.close();
    out_.line("barrier();");
  }

  /// `starts` get where each digit begins in the tile, and then how far its elements move from
  /// there.
  void find_starts() {
    const int each = kDigits / limits_.warp;
    out_.share("u32", "starts", 2 * kDigits);
    for_digits();
    out_.line("u32 total = 0u;");
    out_.open_unrolled("other", kWarps);
    out_.line("const u32 more = counters[other * {} + digit];", kDigits);
    out_.line("counters[other * {} + digit] = total;", kDigits);
    out_.line("total += more;");
    out_.close();
    out_.line("starts[digit] = total;");
    out_.line("starts[{} + digit] = {};", kDigits, load(uint32, "counts", "line + tiles - 1"));
    out_.close();
    out_.line("barrier();");

    // One warp turns the tile's counts into starts, and another the row's.
    out_.open("if (warp < 2)");
    out_.line("u32 total = 0u, before = 0u;");
    out_.line("for (i32 i = 0; i < {0}; ++i) total += starts[thread * {0} + i];", each);
    out_.open("for (i32 distance = 1; distance < {}; distance *= 2)", limits_.warp);
    out_.line("const u32 more = shuffle_xor_u32(total, distance);");
    out_.line("before += (lane & distance) != 0 ? more : 0u;");
    out_.line("total += more;");
    out_.close();
    out_.open("for (i32 i = 0; i < {}; ++i)", each);
    out_.line("const u32 more = starts[thread * {} + i];", each);
    out_.line("starts[thread * {} + i] = before;", each);
    out_.line("before += more;");
    out_.close(2);
    out_.line("barrier();");

    for_digits();
    out_.line("const u32 earlier = {};", load(uint32, "counts", "line + max(own - 1, idx(0))"));
    out_.line("starts[{} + digit] += (own > 0 ? earlier : 0u) - starts[digit];", kDigits);
    out_.close();
  }

  void move_positions() {
    out_.line("barrier();");
    out_.open_unrolled("j", items_);
    out_.line("tile[ranks[j]] = words[j];");
    out_.close();
    out_.line("barrier();");
    for_sorted();
    out_.open("if (slot < count)");
    out_.line("const idx at = start + idx(places[j]);");
    out_.line("if (shift == last_shift) {}",
              store(limits_.index_dtype, "to_positions", "at", "tile[slot]"));
    out_.line("else {}", store(uint32, "to_positions", "at", "tile[slot]"));
    out_.close(2);
  }

  Source& out_;
  const kernel::Sort& sort_;
  const Limits& limits_;
  DType word_;
  std::string_view type_;
  int threads_;
  int items_;
};

}  // namespace

bool RadixKernel::suits(const kernel::Sort& sort, const Limits& limits) {
  // Each byte takes three launches, which only enough elements pay for.
  const int bytes = sort.key_bytes();
  return limits.has_ballots && kWarps * limits.warp <= limits.max_threads &&
         items_for(sort, limits) > 0 && sort.length >= kLeastLength && sort.length <= UINT32_MAX &&
         sort.rows * sort.length >= kLeastLength * bytes * bytes;
}

RadixKernel::RadixKernel(const kernel::Sort& sort, const Limits& limits,
                         kernel::Workspace workspace)
    : sort_(sort),
      limits_(limits),
      tiles_(ceil_div(sort.length, std::int64_t{threads()} * items_for(sort, limits))),
      counts_(workspace(sort.rows * kDigits * tiles_ * 4)),
      totals_(workspace(sort.rows * kDigits * tiles_ * 4)) {
  if (passes() == 1) return;
  spare_values_ = workspace(size() * itemsize(sort.dtype));
  if (sort.indices != nullptr) spare_positions_ = workspace(size() * 4);
}

RadixKernel RadixKernel::mover() const {
  RadixKernel other = *this;
  other.phase_ = Phase::move;
  return other;
}

kernel::Scan RadixKernel::scan_of_counts() const {
  return {kernel::Op::sum, uint32, sort_.rows * kDigits, tiles_, 1, {counts_}, totals_};
}

int RadixKernel::threads() const { return kWarps * limits_.warp; }

void RadixKernel::add_to(kernel::Key& key) const {
  key.add(phase_, sort_.dtype, sort_.descending, phase_ == Phase::move && sort_.indices != nullptr);
}

void RadixKernel::collect(Arguments& arguments, int pass) const {
  // The passes take turns between the results and the spare buffers, and end in the results.
  const bool to_results = (passes() - pass) % 2 == 1;
  const kernel::Origin from =
      pass == 0 ? sort_.from : kernel::Origin{to_results ? spare_values_ : sort_.values, 0};
  arguments.input("from", from.memory, sort_.dtype, from.offset);
  if (phase_ == Phase::count) {
    arguments.output("counts", counts_, uint32, 0);
  } else {
    arguments.input("counts", totals_, uint32, 0);
    arguments.output("to", to_results ? sort_.values : spare_values_, sort_.dtype, 0);
    // A driver may load what the first pass does not use, so that address is good too.
    const bool has_spare = spare_positions_ != nullptr;
    arguments.input("from_positions", to_results && has_spare ? spare_positions_ : sort_.indices,
                    uint32, 0);
    arguments.output("to_positions", to_results ? sort_.indices : spare_positions_, uint32, 0);
  }
  arguments.scalar("shift", int32, std::int64_t{pass} * kDigitBits);
  arguments.scalar("last_shift", int32, std::int64_t{passes() - 1} * kDigitBits);
  arguments.index("length", sort_.length);
  arguments.index("tiles", tiles_);
}

void RadixKernel::write(Source& out) const {
  Writer writer(out, sort_, limits_);
  if (phase_ == Phase::count) {
    writer.write_count();
  } else {
    writer.write_move();
  }
}

}  // namespace plait::gpu
