// Four threads read neighbouring packs of one row. The unit expects other positions of k in their
// registers, but a sum may take its terms in any order, as long as both operands have the same.
// Each warp has its own stretches of k, so none waits for another until the end.
#include "backend/cuda/few_rows.h"

#include "backend/gpu/packed_prologue.h"

namespace plait::cuda {
namespace {

using Operand = gpu::TileWriter::Operand;

/// The words of pack `g` of an operand of 16-bit floats.
std::vector<std::string> words_of_pack(gpu::Source& out, const gpu::ProductTensor& tensor) {
  using enum gpu::PackedPrologue::Form;
  std::vector<std::string> words;
  if (!tensor.has_formula() && tensor.has_words(0)) {
    for (int e = 0; e < tensor.pack(); e += 2) words.push_back(tensor.word(0, e));
    return words;
  }
  if (tensor.has_formula()) {
    const gpu::PackedPrologue prologue(tensor);
    const gpu::PackedPrologue::Form form = prologue.form(prologue.result());
    for (int e = 0; (form == halves || form == unrounded) && e < tensor.pack(); e += 4) {
      prologue.write(out, e, unrounded);
      const std::string four = prologue.name(prologue.result(), e);
      words.insert(words.end(), {four + ".x", four + ".y"});
    }
    if (!words.empty()) return words;
  }
  const std::vector<std::string> elements = tensor.elements(out);
  for (int e = 0; e < tensor.pack(); e += 2)
    words.push_back(gpu::Pack{tensor.dtype(), 2}.bits(std::span(elements).subspan(e)));
  return words;
}

class FewRowsWriter {
 public:
  explicit FewRowsWriter(gpu::TileWriter& tiles)
      : tiles_(tiles),
        out_(tiles.out()),
        schedule_(tiles.schedule()),
        weights_(tiles.operands()[schedule_.weights_side]),
        rows_(tiles.operands()[1 - schedule_.weights_side]),
        warps_(schedule_.threads / 32),
        turns_(schedule_.depth / (4 * weights_.pack)),
        sums_(weights_.tile * rows_.tile / 32) {}

  void write() {
    out_.line("const i32 lane = thread & 31, warp = thread / 32;");
    tiles_.locate_tile("block_index");
    locate(weights_);
    locate(rows_);
    out_.line("f32 sum[{}] = {{}};", sums_);
    out_.open("for (idx k_first = k_begin + warp * {}; k_first < k_end; k_first += {})",
              schedule_.depth, warps_ * schedule_.depth);
    load(weights_);
    load(rows_);
    out_.open_unrolled("turn", turns_);
    unpack(weights_);
    unpack(rows_);
    multiply();
    out_.close(2);
    store();
  }

 private:
  /// A thread has one in each 8 of an operand's rows.
  static int lines(const Operand& operand) { return operand.tile / 8; }

  static std::string row_of(const Operand& operand) {
    return text("{}_first + g % {} * 8 + lane / 4", operand.group, lines(operand));
  }

  static std::string term_of(const Operand& operand) {
    return text("k_first + (g / {} * 4 + lane % 4) * {}", lines(operand), operand.pack);
  }

  void locate(const Operand& operand) {
    operand.tensor.declare(out_, turns_ * lines(operand));
    out_.open_unrolled("g", turns_ * lines(operand));
    out_.coordinates(text("{}_", operand.group), 0, operand.rank,
                     text("min({}, {}_size - 1)", row_of(operand), operand.group));
    operand.tensor.locate(out_);
    out_.close();
  }

  void load(const Operand& operand) {
    out_.open_unrolled("g", turns_ * lines(operand));
    out_.coordinates("k_", 0, tiles_.product().k.rank(), term_of(operand));
    operand.tensor.load(out_, schedule_.has_whole_steps ? "" : term_of(operand) + " < k_end");
    out_.close();
  }

  /// Past the end of k there are zeros, which a formula would turn into something else.
  void unpack(const Operand& operand) {
    const bool clears = operand.tensor.has_formula() && !schedule_.has_whole_steps;
    out_.line("u32 {}_words[{}][{}];", operand.name, lines(operand), operand.pack / 2);
    out_.open_unrolled("line", lines(operand));
    out_.line("const i32 g = turn * {} + line;", lines(operand));
    const std::vector<std::string> words = words_of_pack(out_, operand.tensor);
    for (std::size_t i = 0; i < words.size(); ++i) {
      out_.line("{}_words[line][{}] = {}{};", operand.name, i,
                clears ? term_of(operand) + " >= k_end ? 0u : " : "", words[i]);
    }
    out_.close();
  }

  void multiply() {
    out_.open_unrolled("j", weights_.pack / 4);
    out_.open_unrolled("block", sums_ / 4);
    out_.line("const u32* upper = {}_words[block / {} * 2] + 2 * j;", weights_.name, lines(rows_));
    out_.line("const u32* lower = {}_words[block / {} * 2 + 1] + 2 * j;", weights_.name,
              lines(rows_));
    out_.line("const u32* right = {}_words[block % {}] + 2 * j;", rows_.name, lines(rows_));
    out_.line(
        "multiply_add_{}(sum + 4 * block, u32x4(upper[0], lower[0], upper[1], lower[1]), right[0], "
        "right[1]);",
        tiles_.dtype());
    out_.close(2);
  }

  /// In shared memory each warp's sums lie with the weights' rows side by side.
  void store() {
    const int area = weights_.tile * rows_.tile;
    out_.share("f32", "shares", warps_ * area);
    out_.open_unrolled("j", sums_);
    out_.line("const i32 wide = j / 4 / {} * 16 + j % 4 / 2 * 8 + lane / 4;", lines(rows_));
    out_.line("const i32 row = j / 4 % {} * 8 + lane % 4 * 2 + j % 2;", lines(rows_));
    out_.line("shares[warp * {} + row * {} + wide] = sum[j];", area, weights_.tile);
    out_.close();
    out_.line("barrier();");
    out_.open("for (i32 point = thread; point < {}; point += {})", area, schedule_.threads);
    out_.line("f32 total = shares[point];");
    out_.open_unrolled("j", warps_ - 1);
    out_.line("total += shares[(j + 1) * {} + point];", area);
    out_.close();
    const std::array place{text("point % {}", weights_.tile), text("point / {}", weights_.tile)};
    tiles_.store(1, place[schedule_.weights_side], place[1 - schedule_.weights_side],
                 [&] { return tiles_.rounded({"total"}); });
    out_.close();
  }

  gpu::TileWriter& tiles_;
  gpu::Source& out_;
  const gpu::ContractionSchedule& schedule_;
  const Operand& weights_;
  const Operand& rows_;
  int warps_;
  int turns_;  // The packs of a row that a thread has in flight.
  int sums_;
};

}  // namespace

void write_few_rows(gpu::TileWriter& tiles) { FewRowsWriter(tiles).write(); }

}  // namespace plait::cuda
