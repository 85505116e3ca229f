#include "backend/gpu/scan_kernel.h"

#include <algorithm>
#include <bit>

#include "backend/gpu/source.h"
#include "base/arithmetic.h"

namespace plait::gpu {
namespace {

constexpr int kThreads = 256;

/// The neighbours that each thread of a block scans by itself.
constexpr int kItems = 8;

/// A thread's chunk. Short ones fill the device when columns are few; long ones need fewer levels.
constexpr std::int64_t kShortChunk = 32;
constexpr std::int64_t kLongChunk = 1024;

/// Values are named by patterns, with {0} for the real or imaginary part's number.
class Writer {
 public:
  Writer(Source& out, const kernel::Scan& scan)
      : out_(out), scan_(scan), type_(type_name(scan.dtype)) {}

  void write_by_threads() {
    out_.line("const idx own = idx(block_index()) * threads + thread;");
    out_.line("if (own >= outer * chunks * inner) return;");
    out_.line("const idx first = own / inner % chunks * chunk;");
    out_.line("const idx start = own / inner / chunks * length * inner + own % inner;");
    declare_carry("own - inner");
    declare("run");
    out_.open("for (idx step = first; step < min(first + chunk, length); ++step)");
    out_.line("const idx at = start + step * inner;");
    fold("run{0}", element("from", "at"));
    out_.line("if (only_totals) continue;");
    store("at", "run{0}");
    out_.close();
    out_.open("if (only_totals)");
    assign(element("totals", "own"), "run{0}");
    out_.close();
  }

  void write_by_blocks() {
    // The padding puts the first items of neighbouring threads in different banks.
    const std::string slot = text("tile[{{0}}][slot + slot / {}]", kItems);
    out_.line("{} {} tile[{}][{}];", out_.dialect().shared, type_, scan_.parts(),
              kThreads * (kItems + 1));
    out_.line("{} {} sums[{}][{}];", out_.dialect().shared, type_, scan_.parts(), kThreads);
    out_.line("const idx own = block_index(), first = own % chunks * chunk;");
    out_.line(
        "const idx start = own / chunks * length + first, count = min(chunk, length - first);");
    for_items("j * threads + thread");
    assign(slot, element("from", "start + slot"));
    end_items();
    out_.line("barrier();");

    declare("run");
    for_items(text("thread * {} + j", kItems));
    fold("run{0}", slot);
    assign(slot, "run{0}");
    end_items();
    scan_across_threads();
    out_.open("if (only_totals)");
    out_.line("if (thread != threads - 1) return;");
    assign(element("totals", "own"), "run{0}");
    out_.line("return;");
    out_.close();

    declare_carry("own - 1");
    for_items("j * threads + thread");
    out_.open("if (slot >= {})", kItems);
    fold(slot, text("sums[{{0}}][slot / {} - 1]", kItems));
    out_.close();
    store("start + slot", slot);
    end_items();
  }

 private:
  static std::string part_of(std::string_view pattern, int part) {
    return fmt::format(fmt::runtime(pattern), part);
  }
  std::string element(std::string_view array, std::string_view at) const {
    return text("{}[({}) * {} + {{0}}]", array, at, scan_.parts());
  }

  /// As the identity. That of a sum is the negative zero, which changes no sign.
  void declare(std::string_view name) {
    const char* identity = scan_.op != kernel::Op::sum ? "1" : scan_.dtype == uint64 ? "0" : "-0.0";
    out_.line("{0} {1}0 = {0}({2}), {1}1 = 0;", type_, name, identity);
  }

  void assign(std::string_view to, std::string_view from) {
    for (int part = 0; part < scan_.parts(); ++part) {
      out_.line("{} = {};", part_of(to, part), part_of(from, part));
    }
  }

  void fold(std::string_view into, std::string_view other) {
    if (scan_.parts() == 1) {
      out_.line("{} {}= {};", part_of(into, 0), scan_.op == kernel::Op::sum ? '+' : '*',
                part_of(other, 0));
      return;
    }
    out_.line(
        "{{ const {0} a = {1}, b = {2}, c = {3}, d = {4}; {1} = a * c - b * d; {2} = a * d + b * "
        "c; }}",
        type_, part_of(into, 0), part_of(into, 1), part_of(other, 0), part_of(other, 1));
  }

  void declare_carry(std::string_view previous) {
    declare("carry");
    out_.open("if (first > 0 && !only_totals)");
    assign("carry{0}", element("totals", previous));
    out_.close();
  }

  void store(std::string_view at, std::string_view within_chunk) {
    declare("result");
    assign("result{0}", within_chunk);
    fold("result{0}", "carry{0}");
    if (scan_.set_count > 0) {
      out_.line("if (from[{0}] != 0) to[result0 - 1] = {0};", at);
    } else {
      assign(element("to", at), "result{0}");
    }
  }

  void for_items(std::string_view slot) {
    out_.open_unrolled("j", kItems);
    out_.line("const i32 slot = {};", slot);
    out_.open("if (slot < count)");
  }
  void end_items() {
    out_.close();
    out_.close();
  }

  void scan_across_threads() {
    out_.open("for (i32 step = 1; true; step *= 2)");
    assign("sums[{0}][thread]", "run{0}");
    out_.line("barrier();");
    out_.line("if (step >= threads) break;");
    out_.open("if (thread >= step)");
    fold("run{0}", "sums[{0}][thread - step]");
    out_.close();
    out_.line("barrier();");
    out_.close();
  }

  Source& out_;
  const kernel::Scan& scan_;
  std::string_view type_;
};

}  // namespace

ScanKernel::ScanKernel(const kernel::Scan& scan, const Limits& limits)
    : scan_(scan), by_blocks_(scan.inner == 1 && scan.length > kShortChunk), threads_(kThreads) {
  if (by_blocks_) {
    const auto wanted =
        std::clamp<std::int64_t>(ceil_div(scan.length, kItems), limits.warp, kThreads);
    threads_ = static_cast<int>(std::bit_ceil(static_cast<unsigned>(wanted)));
    chunk_ = std::int64_t{threads_} * kItems;
  } else {
    chunk_ = scan.outer * scan.inner >= limits.resident_threads ? kLongChunk : kShortChunk;
  }
  chunks_ = ceil_div(scan.length, chunk_);
}

std::int64_t ScanKernel::blocks() const {
  return ceil_div(scan_.outer * chunks_ * scan_.inner, by_blocks_ ? 1 : threads_);
}

void ScanKernel::add_to(kernel::Key& key) const {
  key.add(scan_.op, scan_.dtype, scan_.set_count > 0, by_blocks_, is_wide());
}

void ScanKernel::collect(Arguments& arguments, kernel::Memory totals, bool only_totals) const {
  arguments.pointer("from", scan_.from.memory, scan_.set_count > 0 ? bool_ : scan_.dtype,
                    scan_.from.offset * scan_.parts());
  arguments.pointer("to", scan_.to, scan_.dtype, 0);
  arguments.pointer("totals", totals, scan_.dtype, 0);
  arguments.scalar("only_totals", int32, only_totals ? 1 : 0);
  arguments.scalar("threads", int32, threads_);
  arguments.index("outer", scan_.outer);
  arguments.index("length", scan_.length);
  arguments.index("inner", scan_.inner);
  arguments.index("chunk", chunk_);
  arguments.index("chunks", chunks_);
}

std::string ScanKernel::emit(const Dialect& dialect, const Arguments& arguments) const {
  Source out(dialect, arguments, kThreads);
  Writer writer(out, scan_);
  if (by_blocks_) {
    writer.write_by_blocks();
  } else {
    writer.write_by_threads();
  }
  return std::move(out).finish();
}

}  // namespace plait::gpu
