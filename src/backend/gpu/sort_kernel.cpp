#include "backend/gpu/sort_kernel.h"

#include <algorithm>
#include <bit>

#include "backend/gpu/sort_key.h"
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
  Writer(Source& out, const kernel::Sort& sort, const Limits& limits)
      : out_(out),
        sort_(sort),
        threads_(limits.usual_threads()),
        index_dtype_(limits.index_dtype),
        type_(type_name(sort.dtype)) {}

  /// Short rows share a tile. Equal keys go by their places in it, so padding ends up last.
  void write_first_pass() {
    const DType word = word_of(sort_.dtype);
    const bool is_packed = itemsize(word) <= 2;  // Whether a key has its place in its low bits.
    out_.share(type_name(word), "tile", kTile);
    if (!is_packed) out_.share("i32", "place", kTile);
    for_slots();
    declare_key(out_, sort_, load(word, "from", "inside ? at : 0"));
    out_.line("if (!inside) key = {};", extreme(word, true));
    if (is_packed) {
      out_.line("tile[slot] = key * {}u + u32(slot);", kTile);
    } else {
      out_.line("tile[slot] = key; place[slot] = slot;");
    }
    out_.close();
    write_network(type_name(word), is_packed);
    for_slots();
    out_.open("if (inside)");
    out_.line("const idx moved = {} - slot;",
              is_packed ? text("i32(tile[slot] % {}u)", kTile) : "place[slot]");
    write_result("at", value("at + moved"), "column + moved");
    out_.close(2);
  }

  void write_merge() {
    out_.line("const idx own = idx(block_index) * {} + thread;", threads_);
    out_.line("const idx groups = (length + {}) / {};", kItems - 1, kItems);
    out_.line("if (own / groups >= rows) return;");
    out_.line("const idx row = own / groups * length, first = own % groups * {};", kItems);
    out_.line("const idx done = first & (2 * width - 1), left = row + first - done;");
    out_.line("const idx right = min(left + width, row + length);");
    out_.line("const idx end = min(right + width, row + length);");
    // How many of the results before this thread's came from the left run.
    out_.line("idx low = max(done - (end - right), idx(0)), high = min(done, right - left);");
    out_.open("while (low < high)");
    out_.line("const idx middle = (low + high) / 2;");
    out_.line("const {} a = {}, b = {};", type_, value("left + middle"),
              value("right + done - 1 - middle"));
    out_.line("if ({}) high = middle; else low = middle + 1;", before("b", "a"));
    out_.close();
    out_.line("idx i = left + low, k = right + done - low;");
    out_.open_unrolled("j", kItems);
    out_.open("if (first + j < length)");
    out_.line("const {} a = {}, b = {};", type_, value("min(i, right - 1)"),
              value("min(k, end - 1)"));
    out_.line("const bool is_right = k < end && (i == right || {});", before("b", "a"));
    write_result("row + first + j", "is_right ? b : a",
                 load(index_dtype_, "from_indices", "is_right ? k : i"));
    out_.line("if (is_right) ++k; else ++i;");
    out_.close(2);
  }

 private:
  void write_network(std::string_view type, bool is_packed) {
    out_.line("barrier();");
    out_.open("for (i32 size = 2; size <= width; size *= 2)");
    out_.open("for (i32 gap = size / 2; gap > 0; gap /= 2)");
    out_.line("const i32 flip = gap == size / 2 ? size - 1 : gap;");
    out_.open_unrolled("j", kTile / 2 / threads_);
    out_.line("const i32 pair = j * {} + thread, low = 2 * pair - (pair & (gap - 1));", threads_);
    out_.line("const i32 high = low ^ flip;");
    out_.line("const {} a = tile[low], b = tile[high];", type);
    if (is_packed) {
      out_.line("tile[low] = min(a, b); tile[high] = max(a, b);");
    } else {
      out_.line("const i32 p = place[low], q = place[high];");
      out_.open("if (b < a || (b == a && q < p))");
      out_.line("tile[low] = b; tile[high] = a; place[low] = q; place[high] = p;");
      out_.close();
    }
    out_.close();
    out_.line("barrier();");
    out_.close(2);
  }

  std::string value(std::string_view at) const { return load(sort_.dtype, "from", at); }

  std::string before(std::string_view a, std::string_view b) const {
    if (sort_.descending) std::swap(a, b);
    return text("({0} < {1} || ({1} != {1} && {0} == {0}))", a, b);
  }

  void write_result(std::string_view at, std::string value, std::string index) {
    out_.line("{}", store(sort_.dtype, "to", at, std::move(value)));
    if (sort_.indices == nullptr) return;
    out_.line("{}", store(index_dtype_, "to_indices", at, std::move(index)));
  }

  void for_slots() {
    out_.open_unrolled("j", kTile / threads_);
    out_.line("const i32 slot = j * {} + thread;", threads_);
    out_.line("const idx runs = (length + width - 1) >> width_bits;");
    out_.line("const idx run = (idx(block_index) * {} + slot) >> width_bits;", kTile);
    out_.line("const idx column = run % runs * width + (slot & i32(width - 1));");
    out_.line("const idx at = run / runs * length + column;");
    out_.line("const bool inside = run / runs < rows && column < length;");
  }

  Source& out_;
  const kernel::Sort& sort_;
  int threads_;
  DType index_dtype_;
  std::string_view type_;
};

}  // namespace

SortKernel::SortKernel(const kernel::Sort& sort, const Limits& limits, kernel::Workspace workspace)
    : sort_(sort),
      limits_(limits),
      first_width_(std::min<std::int64_t>(std::bit_ceil<std::uint64_t>(sort.length), kTile)),
      passes_(1 + std::bit_width<std::uint64_t>((sort.length - 1) / kTile)) {
  if (passes_ == 1) return;
  spare_.values = workspace(size() * itemsize(sort.dtype));
  if (sort.indices != nullptr) spare_.indices = workspace(size() * itemsize(limits.index_dtype));
}

std::int64_t SortKernel::blocks(int pass) const {
  if (pass == 0) return ceil_div(sort_.rows * round_up(sort_.length, first_width_), kTile);
  return ceil_div(sort_.rows * ceil_div(sort_.length, kItems), threads());
}

void SortKernel::add_to(kernel::Key& key) const {
  key.add(sort_.dtype, sort_.descending, sort_.indices != nullptr);
}

void SortKernel::collect(Arguments& arguments, int pass) const {
  Buffers to{sort_.values, sort_.indices};
  Buffers other = spare_;
  if ((passes_ - pass) % 2 == 0) std::swap(to, other);
  const kernel::Origin from = pass == 0 ? sort_.from : kernel::Origin{other.values, 0};
  arguments.input("from", from.memory, sort_.dtype, from.offset);
  arguments.input("from_indices", other.indices, limits_.index_dtype, 0);
  arguments.output("to", to.values, sort_.dtype, 0);
  arguments.output("to_indices", to.indices, limits_.index_dtype, 0);
  arguments.scalar("pass", int32, pass);
  arguments.index("rows", sort_.rows);
  arguments.index("length", sort_.length);
  arguments.index("width", first_width_ << std::max(pass - 1, 0));
  arguments.scalar("width_bits", int32, std::countr_zero(static_cast<unsigned>(first_width_)));
}

void SortKernel::write(Source& out) const {
  Writer writer(out, sort_, limits_);
  out.open("if (pass == 0)");
  writer.write_first_pass();
  out.line("return;");
  out.close();
  writer.write_merge();
}

}  // namespace plait::gpu
