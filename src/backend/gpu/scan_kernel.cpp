#include "backend/gpu/scan_kernel.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"

namespace plait::gpu {
namespace {

/// The neighbours that each thread of a block scans by itself.
constexpr int kItems = 8;

/// A thread's chunk. Short ones fill the device when columns are few; long ones need fewer levels.
constexpr std::int64_t kShortChunk = 32;
constexpr std::int64_t kLongChunk = 1024;

/// Variables are named by patterns, with {0} for the real or imaginary part's number.
class Writer {
 public:
  Writer(Source& out, const kernel::Scan& scan, int threads)
      : out_(out), scan_(scan), threads_(threads), type_(type_name(scan.dtype)) {}

  void write_by_threads() {
    out_.line("const idx own = idx(block_index) * {} + thread;", threads_);
    out_.line("if (own >= outer * chunks * inner) return;");
    out_.line("const idx first = own / inner % chunks * chunk;");
    out_.line("const idx start = own / inner / chunks * length * inner + own % inner;");
    declare_carry("own - inner");
    declare("run");
    out_.open("for (idx step = first; step < min(first + chunk, length); ++step)");
    out_.line("const idx at = start + step * inner;");
    declare("next");
    read("next{0}", source_type(), "from", "at");
    fold("run{0}", "next{0}");
    out_.line("if (only_totals != 0) continue;");
    write_result("at", "run{0}");
    out_.close();
    out_.open("if (only_totals != 0)");
    write("totals", "own", "run{0}");
    out_.close();
  }

  void write_by_blocks() {
    for (int part = 0; part < scan_.parts(); ++part) {
      out_.share(type_, text("tile{}", part), threads_ * (kItems + 1));
      out_.share(type_, text("sums{}", part), threads_);
    }
    // The padding puts the first items of neighbouring threads in different banks.
    const std::string slot = text("tile{{0}}[slot + slot / {}]", kItems);
    const std::string interleaved = text("j * {} + thread", threads_);
    out_.line("const idx own = block_index, first = own % chunks * chunk;");
    out_.line("const idx start = own / chunks * length + first;");
    out_.line("const idx count = min(chunk, length - first);");
    for_items(interleaved);
    read(slot, source_type(), "from", "start + slot");
    out_.close(2);
    out_.line("barrier();");
    declare("run");
    for_items(text("thread * {} + j", kItems));
    fold("run{0}", slot);
    assign(slot, "run{0}");
    out_.close(2);
    scan_across_threads();
    out_.open("if (only_totals != 0)");
    out_.line("if (thread != {}) return;", threads_ - 1);
    write("totals", "own", "run{0}");
    out_.line("return;");
    out_.close();
    declare_carry("own - 1");
    for_items(interleaved);
    out_.open("if (slot >= {})", kItems);
    fold(slot, text("sums{{0}}[slot / {} - 1]", kItems));
    out_.close();
    write_result("start + slot", slot);
    out_.close(2);
  }

 private:
  static std::string part_of(std::string_view pattern, int part) {
    return fmt::format(fmt::runtime(pattern), part);
  }

  DType source_type() const { return scan_.set_count > 0 ? bool_ : scan_.dtype; }

  /// As the identity. That of a sum is the negative zero, which changes no sign.
  void declare(std::string_view name) {
    const std::string identity = scan_.op != kernel::Op::sum ? "1"
                                 : is_integer(scan_.dtype)   ? "0"
                                                             : "from_bits_f32(0x80000000u)";
    out_.line("{0} {1}0 = {0}({2}), {1}1 = {0}(0);", type_, name, identity);
  }

  void assign(std::string_view to, std::string_view from) {
    for (int part = 0; part < scan_.parts(); ++part) {
      out_.line("{} = {};", part_of(to, part), part_of(from, part));
    }
  }

  void read(std::string_view to, DType dtype, std::string_view array, std::string_view at) {
    assign(to, load(dtype, array, text("({}) * {} + {{0}}", at, scan_.parts())));
  }

  void write(std::string_view array, std::string_view at, std::string_view from) {
    for (int part = 0; part < scan_.parts(); ++part) {
      out_.line("{}", store(scan_.dtype, array, text("({}) * {} + {}", at, scan_.parts(), part),
                            part_of(from, part)));
    }
  }

  void fold(std::string_view into, std::string_view other) {
    if (scan_.parts() == 1) {
      out_.line("{} {}= {};", part_of(into, 0), scan_.op == kernel::Op::sum ? '+' : '*',
                part_of(other, 0));
      return;
    }
    out_.open("");
    out_.line("const {} a = {}, b = {}, c = {}, d = {};", type_, part_of(into, 0), part_of(into, 1),
              part_of(other, 0), part_of(other, 1));
    out_.line("{} = a * c - b * d;", part_of(into, 0));
    out_.line("{} = a * d + b * c;", part_of(into, 1));
    out_.close();
  }

  /// The address is good whatever the condition: lavapipe loads from one that a whole block shares
  /// even where no thread asks it to. A second test of the condition would be optimised away.
  void declare_carry(std::string_view previous) {
    declare("carry");
    out_.open("if (first > 0 && only_totals == 0)");
    read("carry{0}", scan_.dtype, "totals", text("max({}, idx(0))", previous));
    out_.close();
  }

  void write_result(std::string_view at, std::string_view within_chunk) {
    declare("result");
    assign("result{0}", within_chunk);
    fold("result{0}", "carry{0}");
    if (scan_.set_count > 0) {
      out_.line("if ({} != 0u) {}", load(bool_, "from", at),
                store(scan_.dtype, "to", "idx(result0) - 1", std::string(at)));
    } else {
      write("to", at, "result{0}");
    }
  }

  /// Opens two levels.
  void for_items(std::string_view slot) {
    out_.open_unrolled("j", kItems);
    out_.line("const i32 slot = {};", slot);
    out_.open("if (slot < count)");
  }

  void scan_across_threads() {
    out_.open("for (i32 step = 1; step < {}; step *= 2)", threads_);
    assign("sums{0}[thread]", "run{0}");
    out_.line("barrier();");
    out_.open("if (thread >= step)");
    fold("run{0}", "sums{0}[thread - step]");
    out_.close();
    out_.line("barrier();");
    out_.close();
    assign("sums{0}[thread]", "run{0}");
    out_.line("barrier();");
  }

  Source& out_;
  const kernel::Scan& scan_;
  int threads_;
  std::string_view type_;
};

}  // namespace

ScanKernel::ScanKernel(const kernel::Scan& scan, const Limits& limits, kernel::Workspace workspace)
    : scan_(scan),
      by_blocks_(scan.inner == 1 && scan.length > kShortChunk),
      threads_(limits.usual_threads()) {
  const int bytes = scan.parts() * itemsize(scan.dtype);
  if (by_blocks_) {
    while (threads_ > limits.warp && (threads_ / 2 >= ceil_div(scan.length, kItems) ||
                                      threads_ * (kItems + 2) * bytes > limits.shared_bytes)) {
      threads_ /= 2;
    }
    chunk_ = std::int64_t{threads_} * kItems;
  } else {
    chunk_ = scan.outer * scan.inner >= limits.resident_threads ? kLongChunk : kShortChunk;
  }
  chunks_ = ceil_div(scan.length, chunk_);
  if (chunks_ > 1) totals_ = workspace(scan.outer * chunks_ * scan.inner * bytes);
}

std::optional<kernel::Scan> ScanKernel::scan_of_totals() const {
  if (chunks_ == 1) return std::nullopt;
  return kernel::Scan{scan_.op, scan_.dtype, scan_.outer, chunks_, scan_.inner, {totals_}, totals_};
}

std::int64_t ScanKernel::blocks(Phase /*phase*/) const {
  return ceil_div(scan_.outer * chunks_ * scan_.inner, by_blocks_ ? 1 : threads_);
}

void ScanKernel::add_to(kernel::Key& key) const {
  key.add(scan_.op, scan_.dtype, scan_.set_count > 0, by_blocks_);
}

void ScanKernel::collect(Arguments& arguments, Phase phase) const {
  arguments.input("from", scan_.from.memory, scan_.set_count > 0 ? bool_ : scan_.dtype,
                  scan_.from.offset * scan_.parts());
  arguments.output("to", scan_.to, scan_.dtype, 0);
  arguments.output("totals", chunks_ > 1 ? totals_ : scan_.to, scan_.dtype, 0);
  arguments.scalar("only_totals", int32, phase == Phase::totals ? 1 : 0);
  arguments.index("outer", scan_.outer);
  arguments.index("length", scan_.length);
  arguments.index("inner", scan_.inner);
  arguments.index("chunk", chunk_);
  arguments.index("chunks", chunks_);
}

void ScanKernel::write(Source& out) const {
  Writer writer(out, scan_, threads_);
  if (by_blocks_) {
    writer.write_by_blocks();
  } else {
    writer.write_by_threads();
  }
}

}  // namespace plait::gpu
