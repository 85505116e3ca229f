// A block of threads spans k. Each thread takes a pack of the few rows, and multiplies it with that
// of several rows of weights. If it is to round the pack, that takes no other thread.
#include "backend/gpu/gemv_writer.h"

#include <ranges>
#include <utility>
#include <vector>

#include "backend/gpu/packed_prologue.h"
#include "backend/gpu/scaled_bytes.h"

namespace plait::gpu {
namespace {

class GemvWriter {
 public:
  explicit GemvWriter(TileWriter& tiles)
      : tiles_(tiles),
        out_(tiles.out()),
        product_(tiles.product()),
        x_(tiles.operands()[0].tensor),
        weights_(tiles.operands()[1].tensor),
        rows_(tiles.operands()[0].tile),
        columns_(tiles.operands()[1].tile),
        pack_(weights_.pack()),
        threads_(tiles.schedule().threads) {}

  void write() {
    locate();
    out_.line("f32 sum[{}];", rows_ * columns_);
    out_.open_unrolled("j", rows_ * columns_);
    out_.line("sum[j] = f32(0);");
    out_.close();
    out_.open("for (idx term = thread * {}; term < k_size; term += {})", pack_, threads_ * pack_);
    out_.coordinates("k_", 0, product_.k.rank(), "term");
    for (const auto& [tensor, count] : {std::pair(&weights_, columns_), std::pair(&x_, rows_)}) {
      out_.open_unrolled("g", count);
      tensor->load(out_, "");
      out_.close();
    }
    if (const auto pattern = ScaledBytes::find(weights_); pattern && product_.allows_int8) {
      round_rows(pattern->group);
      multiply_integers(*pattern);
    } else {
      multiply_floats();
    }
    out_.close();
    store();
  }

 private:
  void locate() {
    if (product_.batch.rank() > 0) {
      out_.line("const idx n_tiles = (n_size + {}) / {};", columns_ - 1, columns_);
      out_.coordinates("batch_", 0, product_.batch.rank(), "idx(block_index) / n_tiles");
    }
    out_.line("const idx m_first = 0, n_first = idx(block_index){} * {};",
              product_.batch.rank() > 0 ? " % n_tiles" : "", columns_);
    for (const TileWriter::Operand& operand : tiles_.operands()) {
      operand.tensor.declare(out_, operand.tile);
      out_.open_unrolled("g", operand.tile);
      out_.coordinates(text("{}_", operand.group), 0, operand.rank,
                       operand.is_ragged ? text("min({0}_first + g, {0}_size - 1)", operand.group)
                                         : text("{}_first + g", operand.group));
      operand.tensor.locate(out_);
      out_.close();
    }
  }

  /// Those of pack `g`.
  std::vector<std::string> elements_of(const ProductTensor& tensor) {
    std::vector<std::string> elements = tensor.elements(out_);
    for (std::string& each : elements) each = tensor.rounded(each);
    return elements;
  }

  void multiply_floats() {
    out_.line("f32 left[{}];", rows_ * pack_);
    out_.open_unrolled("g", rows_);
    const std::vector<std::string> x = elements_of(x_);
    for (int e = 0; e < pack_; ++e) out_.line("left[g * {} + {}] = {};", pack_, e, x[e]);
    out_.close();
    out_.open_unrolled("g", columns_);
    const std::vector<std::string> weights = elements_of(weights_);
    out_.open_unrolled("row", rows_);
    for (int e = 0; e < pack_; ++e) {
      out_.line("sum[row * {0} + g] = fma(left[row * {1} + {2}], {3}, sum[row * {0} + g]);",
                columns_, pack_, e, weights[e]);
    }
    out_.close(2);
  }

  /// Each `run` of terms gets a total. A block that is not finite gets NaN as its scale.
  void round_rows(int run) {
    const int groups = pack_ / run;
    out_.line("u32 rounded[{}];", rows_ * pack_ / 4);
    out_.line("f32 scale[{}], total[{}];", rows_, rows_ * groups);
    out_.open_unrolled("g", rows_);
    const std::vector<std::string> x = elements_of(x_);
    // As integers, magnitudes are in order, with NaN above them all. The least keeps `factor`
    // finite.
    out_.line("u32 peak = bits_f32(f32(1.5e-36));");
    for (const std::string& each : x) out_.line("peak = max(peak, bits_f32(abs_f32({})));", each);
    out_.line("const f32 factor = f32(127) / from_bits_f32(peak);");
    out_.line(
        "scale[g] = peak < 0x7f800000u ? from_bits_f32(peak) * f32(1.0 / 127.0) : "
        "from_bits_f32(peak | 0x400000u);");
    for (int group = 0; group < groups; ++group) {
      std::string total = "0";
      for (int e = group * run; e < (group + 1) * run; e += 4) {
        const std::string word = text("rounded[g * {} + {}]", pack_ / 4, e / 4);
        out_.line("{} = round_to_bytes({}, {}, {}, {}, factor);", word, x[e], x[e + 1], x[e + 2],
                  x[e + 3]);
        total = text("dot_int8(0x01010101u, {}, {})", word, total);
      }
      out_.line("total[g * {} + {}] = f32({});", groups, group, total);
    }
    out_.close();
  }

  /// What the prologue does to each weight of a group is done once, to their sum.
  void multiply_integers(const ScaledBytes& pattern) {
    const int groups = pack_ / pattern.group;
    const PackedPrologue prologue(weights_);
    out_.open_unrolled("g", columns_);
    for (int e = 0; e < pack_; e += 4) prologue.write(out_, e, PackedPrologue::Form::bytes);
    out_.open_unrolled("row", rows_);
    for (int group = 0; group < groups; ++group) {
      const int first = group * pattern.group;
      std::string part = "0";
      for (int e = first; e < first + pattern.group; e += 4) {
        part = text("dot_{}({}, rounded[row * {} + {}], {})",
                    weights_.formula().code[pattern.bytes].dtype, prologue.name(pattern.bytes, e),
                    pack_ / 4, e / 4, part);
      }
      part = text("f32({})", part);
      for (const auto [op, by] : std::views::reverse(pattern.steps)) {
        part = op == kernel::Op::multiply ? text("{} * {}", part, prologue.name(by, first))
                                          : text("fma({}{}, total[row * {} + {}], {})",
                                                 op == kernel::Op::subtract ? "-" : "",
                                                 prologue.name(by, first), groups, group, part);
      }
      out_.line("sum[row * {0} + g] = fma({1}, scale[row], sum[row * {0} + g]);", columns_, part);
    }
    out_.close(2);
  }

  /// Each thread adds up `columns_` of the threads' shares of a sum, and then one adds up those.
  void store() {
    const int pitch = threads_ + threads_ / columns_;
    out_.share("f32", "shares", rows_ * columns_ * pitch);
    out_.open_unrolled("j", rows_ * columns_);
    out_.line("shares[j * {} + thread] = sum[j];", pitch);
    out_.close();
    out_.line("barrier();");
    const int parts = threads_ / columns_;
    out_.open_unrolled("row", rows_);
    out_.line("const i32 at = (row * {} + thread / {}) * {} + thread % {};", columns_, parts, pitch,
              parts);
    add_up(columns_, parts);
    out_.line("shares[at + {}] = whole;", threads_);
    out_.close();
    out_.line("barrier();");
    out_.open("for (i32 point = thread; point < {}; point += {})", rows_ * columns_, threads_);
    out_.line("const i32 at = point * {} + {};", pitch, threads_);
    add_up(parts, 1);
    tiles_.store(1, text("point / {}", columns_), text("point % {}", columns_),
                 [&] { return tiles_.rounded({"whole"}); });
    out_.close();
  }

  void add_up(int count, int step) {
    out_.line("f32 whole = f32(0);");
    out_.open_unrolled("j", count);
    out_.line("whole += shares[at + j * {}];", step);
    out_.close();
  }

  TileWriter& tiles_;
  Source& out_;
  const kernel::Contraction& product_;
  const ProductTensor& x_;
  const ProductTensor& weights_;
  int rows_;
  int columns_;
  int pack_;
  int threads_;
};

}  // namespace

void write_gemv(TileWriter& tiles) { GemvWriter(tiles).write(); }

}  // namespace plait::gpu
