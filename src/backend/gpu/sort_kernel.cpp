#include "backend/gpu/sort_kernel.h"

#include <algorithm>
#include <bit>

#include "backend/gpu/source.h"
#include "base/arithmetic.h"

namespace plait::gpu {
namespace {

/// What a block sorts in shared memory. A larger tile saves a merge, and takes longer for each
/// element.
constexpr int kTile = 1024;

/// The results that a thread merges after one binary search.
constexpr int kItems = 8;

class Writer {
 public:
  Writer(Source& out, const kernel::Sort& sort)
      : out_(out), sort_(sort), type_(type_name(sort.dtype)) {}

  /// Short rows share a tile. A place of kTile or more marks padding, which goes last.
  void write_first_pass() {
    out_.line("{} {} tile[{}];", out_.dialect().shared, type_, kTile);
    out_.line("{} i32 place[{}];", out_.dialect().shared, kTile);
    for_slots();
    out_.line("tile[slot] = from[inside ? at : 0];");
    out_.line("place[slot] = inside ? slot : slot + {};", kTile);
    out_.close();
    out_.line("barrier();");

    out_.open("for (i32 size = 2; size <= width; size *= 2)");
    out_.open("for (i32 gap = size / 2; gap > 0; gap /= 2)");
    out_.open_unrolled("j", kTile / 2 / SortKernel::kThreads);
    out_.line("const i32 pair = j * {} + thread, low = 2 * pair - (pair & (gap - 1));",
              SortKernel::kThreads);
    out_.line("const i32 high = gap == size / 2 ? low ^ (size - 1) : low + gap;");
    out_.line("const {} a = tile[low], b = tile[high];", type_);
    out_.line("const i32 p = place[low], q = place[high];");
    out_.open("if (max(p, q) < {} && ({} || {}) ? {} : q < p)", kTile, before("a", "b"),
              before("b", "a"), before("b", "a"));
    out_.line("tile[low] = b; tile[high] = a; place[low] = q; place[high] = p;");
    out_.close();
    out_.close();
    out_.line("barrier();");
    out_.close();
    out_.close();

    for_slots();
    out_.line("if (inside) to[at] = tile[slot];");
    if (sort_.indices != nullptr)
      out_.line("if (inside) to_indices[at] = column - slot + place[slot];");
    out_.close();
  }

  void write_merge() {
    out_.line("const idx own = idx(block_index()) * {} + thread;", SortKernel::kThreads);
    out_.line("const idx groups = (length + {}) / {};", kItems - 1, kItems);
    out_.line("if (own / groups >= rows) return;");
    out_.line("const idx row = own / groups * length, first = own % groups * {};", kItems);
    out_.line("const idx done = first & (2 * width - 1), left = row + first - done;");
    out_.line(
        "const idx right = min(left + width, row + length), end = min(right + width, row + "
        "length);");

    // How many of the results before this thread's came from the left run.
    out_.line("idx low = max(done - (end - right), idx(0)), high = min(done, right - left);");
    out_.open("while (low < high)");
    out_.line("const idx middle = (low + high) / 2;");
    out_.line("const {} a = from[left + middle], b = from[right + done - 1 - middle];", type_);
    out_.line("if ({}) high = middle; else low = middle + 1;", before("b", "a"));
    out_.close();

    out_.line("idx i = left + low, k = right + done - low;");
    out_.open_unrolled("j", kItems);
    out_.line("if (first + j >= length) return;");
    out_.line("const {} a = from[min(i, right - 1)], b = from[min(k, end - 1)];", type_);
    out_.line("const bool is_right = k < end && (i == right || {});", before("b", "a"));
    out_.line("to[row + first + j] = is_right ? b : a;");
    if (sort_.indices != nullptr)
      out_.line("to_indices[row + first + j] = from_indices[is_right ? k : i];");
    out_.line("if (is_right) ++k; else ++i;");
    out_.close();
  }

 private:
  std::string before(std::string_view a, std::string_view b) const {
    if (sort_.descending) std::swap(a, b);
    return text("({0} < {1} || ({1} != {1} && {0} == {0}))", a, b);
  }

  void for_slots() {
    out_.open_unrolled("j", kTile / SortKernel::kThreads);
    out_.line("const i32 slot = j * {} + thread;", SortKernel::kThreads);
    out_.line("const idx runs = (length + width - 1) / width;");
    out_.line("const idx run = (idx(block_index()) * {} + slot) / width;", kTile);
    out_.line("const idx column = run % runs * width + (slot & (width - 1));");
    out_.line("const idx at = run / runs * length + column;");
    out_.line("const bool inside = run / runs < rows && column < length;");
  }

  Source& out_;
  const kernel::Sort& sort_;
  std::string_view type_;
};

}  // namespace

SortKernel::SortKernel(const kernel::Sort& sort)
    : sort_(sort),
      first_width_(std::min<std::int64_t>(std::bit_ceil<std::uint64_t>(sort.length), kTile)),
      passes_(1 + std::bit_width<std::uint64_t>((sort.length - 1) / kTile)) {}

std::int64_t SortKernel::blocks(int pass) const {
  if (pass == 0) return ceil_div(sort_.rows * round_up(sort_.length, first_width_), kTile);
  return ceil_div(sort_.rows * ceil_div(sort_.length, kItems), kThreads);
}

void SortKernel::add_to(kernel::Key& key) const {
  key.add(sort_.dtype, sort_.descending, sort_.indices != nullptr, is_wide());
}

void SortKernel::collect(Arguments& arguments, int pass, Buffers spare) const {
  Buffers to{sort_.values, sort_.indices};
  if ((passes_ - pass) % 2 == 0) std::swap(to, spare);
  const kernel::Origin from = pass == 0 ? sort_.from : kernel::Origin{spare.values, 0};
  arguments.pointer("from", from.memory, sort_.dtype, from.offset);
  arguments.pointer("from_indices", spare.indices, int64, 0);
  arguments.pointer("to", to.values, sort_.dtype, 0);
  arguments.pointer("to_indices", to.indices, int64, 0);
  arguments.scalar("pass", int32, pass);
  arguments.index("rows", sort_.rows);
  arguments.index("length", sort_.length);
  arguments.index("width", first_width_ << std::max(pass - 1, 0));
}

std::string SortKernel::emit(const Dialect& dialect, const Arguments& arguments) const {
  Source out(dialect, arguments, kThreads);
  Writer writer(out, sort_);
  out.open("if (pass == 0)");
  writer.write_first_pass();
  out.line("return;");
  out.close();
  writer.write_merge();
  return std::move(out).finish();
}

}  // namespace plait::gpu
