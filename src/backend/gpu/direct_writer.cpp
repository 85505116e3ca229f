// Neighbouring threads take neighbouring packs of the batch, then columns, and then parts of k. So
// their loads are side by side in a depthwise convolution, in a filter of one channel, and in the
// gradients of both.
#include "backend/gpu/direct_writer.h"

#include <algorithm>

#include "base/dtypes.h"

namespace plait::gpu {
namespace {

class DirectWriter {
 public:
  explicit DirectWriter(TileWriter& tiles)
      : tiles_(tiles),
        out_(tiles.out()),
        product_(tiles.product()),
        a_(tiles.operands()[0].tensor),
        b_(tiles.operands()[1].tensor),
        pack_(tiles.schedule().result_pack),
        columns_(tiles.operands()[1].own),
        taps_(std::max(tiles.schedule().taps, 1)),
        step_(tiles.schedule().column_step),
        loads_(step_ == 0 ? columns_ : (columns_ - 1) * step_ + taps_),
        type_(type_name(sum_type(tiles.dtype()))) {}

  void write() {
    locate();
    out_.line("{} sum[{}];", type_, columns_ * pack_);
    out_.open_unrolled("j", columns_ * pack_);
    out_.line("sum[j] = {}(0);", type_);
    out_.close();
    out_.open("for (idx term = part; term < k_size; term += parts * {})", taps_);
    multiply();
    out_.close();
    store();
  }

 private:
  void locate() {
    out_.line("const idx packs = batch_size / {}, n_tiles = (n_size + {}) / {};", pack_,
              columns_ - 1, columns_);
    out_.line("const idx point = idx(block_index) * {} + thread;", tiles_.schedule().threads);
    out_.line("const idx tile = point / packs, row = tile / n_tiles, part = row / m_size;");
    out_.line("if (part >= parts) return;");
    out_.coordinates("batch_", 0, product_.batch.rank(),
                     text("(point - tile * packs) * {}", pack_));
    out_.coordinates("m_", 0, product_.m.rank(), "row - part * m_size");
    if (product_.batch.rank() > 0) {
      out_.line("const idx n_first = (tile - row * n_tiles) * {}, n_step = 1;", columns_);
    } else {
      out_.line("const idx n_first = tile - row * n_tiles, n_step = n_tiles;");
    }
    a_.declare(out_, taps_);
    out_.open_unrolled("g", taps_);
    a_.locate(out_);
    out_.close();
    b_.declare(out_, loads_);
    out_.open_unrolled("g", loads_);
    out_.coordinates("n_", 0, product_.n.rank(),
                     step_ == 0 ? "min(n_first + g * n_step, n_size - 1)" : "n_first");
    b_.locate(out_);
    out_.close();
  }

  /// Leaves the pack in an array.
  void unpack(const ProductTensor& tensor, std::string_view array, std::string_view first) {
    const std::vector<std::string> elements = tensor.elements(out_);
    for (int e = 0; e < pack_; ++e)
      out_.line("{}[{} + {}] = {}({});", array, first, e, type_, tensor.rounded(elements[e]));
  }

  /// With shared taps, load `g` is of that step along k's last axis, which may be past its end.
  void load(const ProductTensor& tensor, int count) {
    const int last = product_.k.rank() - 1;
    out_.open_unrolled("g", count);
    out_.coordinates("k_", 0, product_.k.rank(), "term");
    out_.open("");
    if (step_ != 0)
      out_.line("const idx k_c{} = {};", last,
                tiles_.schedule().taps_run_backwards ? text("{} - g", taps_ - 1) : "g");
    tensor.load(out_, "");
    out_.close(2);
  }

  void multiply() {
    load(b_, loads_);
    load(a_, taps_);
    out_.line("{} left[{}], right[{}];", type_, taps_ * pack_, pack_);
    out_.open_unrolled("g", taps_);
    unpack(a_, "left", text("g * {}", pack_));
    out_.close();
    const int step = std::max(step_, 1);
    for (int load = 0; load < loads_; ++load) {
      out_.open("");
      out_.line("const i32 g = {};", load);
      unpack(b_, "right", "0");
      for (int tap = load % step; tap < taps_ && tap <= load; tap += step) {
        if ((load - tap) / step < columns_) add_products((load - tap) / step, tap);
      }
      out_.close();
    }
  }

  void add_products(int column, int tap) {
    const std::string sum = text("sum[{} + e]", column * pack_);
    const std::string left = text("left[{} + e]", tap * pack_);
    out_.open_unrolled("e", pack_);
    if (is_floating(tiles_.dtype())) {
      out_.line("{0} = fma({1}, right[e], {0});", sum, left);
    } else {
      out_.line("{} += {} * right[e];", sum, left);
    }
    out_.close();
  }

  /// The sums move down a column each turn, so that the epilogue is compiled once.
  void store() {
    const ProductTensor& results = tiles_.results();
    out_.open(
        "for (idx column = n_first; column < min(n_first + {} * n_step, n_size); column += n_step)",
        columns_);
    out_.coordinates("n_", 0, product_.n.rank(), "column");
    results.declare(out_, 1);
    out_.open_unrolled("g", 1);
    results.locate(out_, tiles_.schedule().parts > 1 ? "part * part_in_c" : "0");
    results.load(out_, "");
    std::vector<std::string> sums(pack_);
    for (int e = 0; e < pack_; ++e) sums[e] = text("sum[{}]", e);
    results.store(out_, tiles_.rounded(sums));
    out_.close();
    if (columns_ > 1) {
      out_.open_unrolled("j", (columns_ - 1) * pack_);
      out_.line("sum[j] = sum[j + {}];", pack_);
      out_.close();
    }
    out_.close();
  }

  TileWriter& tiles_;
  Source& out_;
  const kernel::Contraction& product_;
  const ProductTensor& a_;
  const ProductTensor& b_;
  int pack_;
  int columns_;
  int taps_;
  int step_;
  int loads_;  // Of `b`, in one turn.
  std::string_view type_;
};

}  // namespace

void write_direct_product(TileWriter& tiles) { DirectWriter(tiles).write(); }

}  // namespace plait::gpu
