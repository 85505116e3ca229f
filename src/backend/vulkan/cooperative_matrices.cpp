// Tiles lie in shared memory as they were read, bit for bit: the unit loads by rows or by columns.
#include "backend/vulkan/cooperative_matrices.h"

#include <string>
#include <vector>

namespace plait::vulkan {
namespace {

using gpu::Pack;
using gpu::TileWriter;
using Operand = TileWriter::Operand;

class MatrixWriter {
 public:
  explicit MatrixWriter(TileWriter& tiles)
      : tiles_(tiles),
        out_(tiles.out()),
        schedule_(tiles.schedule()),
        unit_(schedule_.unit),
        a_(tiles.operands()[0]),
        b_(tiles.operands()[1]),
        rows_(a_.own / unit_.m),
        columns_(b_.own / unit_.n),
        warps_(a_.tile / a_.own * (b_.tile / b_.own)) {}

  void write() {
    const int across = b_.tile / b_.own;
    out_.line("const i32 warp = thread / {};", schedule_.threads / warps_);
    out_.line("const i32 a_corner = warp / {0} * {1}, b_corner = warp % {0} * {2};", across, a_.own,
              b_.own);
    out_.line("MATRIX_SUM({}, {}) sum[{}];", unit_.m, unit_.n, rows_ * columns_);
    out_.open_unrolled("j", rows_ * columns_);
    out_.line("sum[j] = MATRIX_SUM({}, {})(0.0);", unit_.m, unit_.n);
    out_.close();
    tiles_.write_loop(
        {[&](const TileWriter::Arrival& arrival) { stash(arrival); }, [&] { multiply(); }});
    store();
  }

 private:
  /// In packs, which are the elements of the array.
  std::string place(const Operand& operand, std::string_view stage, std::string_view wide,
                    std::string_view deep) const {
    return text("({} * {} + {}) * {} + ({}) / {}", stage, schedule_.lines(operand),
                operand.along_k ? wide : deep, schedule_.pitch(operand) / operand.pack,
                operand.along_k ? deep : wide, operand.pack);
  }

  void stash(const TileWriter::Arrival& arrival) {
    const Operand& operand = arrival.operand;
    const std::string_view type =
        operand.pack == 1 ? "u16" : Pack{tiles_.dtype(), operand.pack}.type();
    out_.share(
        type, text("{}_tile", operand.name),
        schedule_.stages * schedule_.lines(operand) * schedule_.pitch(operand) / operand.pack);
    out_.line("{}_tile[{}] = {}({});", operand.name, place(operand, "to_stage", "wide", "deep"),
              type, arrival.bits);
  }

  void load(const Operand& operand, std::string_view matrix, std::string_view wide,
            bool is_by_columns) {
    out_.line("MATRIX_LOAD({}, {}_tile, {}, {}, {});", matrix, operand.name,
              place(operand, "stage", wide, text("step * {}", unit_.k)),
              schedule_.pitch(operand) / operand.pack, is_by_columns);
  }

  void multiply() {
    out_.open_unrolled("step", schedule_.depth / unit_.k);
    out_.line("MATRIX_B({}, {}, {}) right[{}];", tiles_.dtype(), unit_.k, unit_.n, columns_);
    out_.open_unrolled("j", columns_);
    load(b_, "right[j]", text("b_corner + j * {}", unit_.n), b_.along_k);
    out_.close();
    out_.open_unrolled("i", rows_);
    out_.line("MATRIX_A({}, {}, {}) left;", tiles_.dtype(), unit_.m, unit_.k);
    load(a_, "left", text("a_corner + i * {}", unit_.m), !a_.along_k);
    out_.open_unrolled("j", columns_);
    out_.line("sum[i * {0} + j] = MATRIX_MULTIPLY_ADD(left, right[j], sum[i * {0} + j]);",
              columns_);
    out_.close(3);
  }

  /// Which thread holds which element is not known, so each matrix goes through shared memory. A
  /// loop picks them, so that the epilogue is compiled once.
  void store() {
    const int size = unit_.m * unit_.n;
    const int warp = schedule_.threads / warps_;
    const int pack = schedule_.result_pack;
    out_.share("f32", "results", warps_ * size);
    out_.open("for (i32 turn = 0; turn < {}; ++turn)", rows_ * columns_);
    out_.open_unrolled("j", rows_ * columns_);
    out_.line("if (j == turn) MATRIX_STORE(sum[j], results, warp * {}, {});", size, unit_.n);
    out_.close();
    out_.line("warp_barrier();");
    out_.open("for (i32 first = (thread & {}) * {}; first < {}; first += {})", warp - 1, pack, size,
              warp * pack);
    tiles_.store(1, text("a_corner + turn / {} * {} + first / {}", columns_, unit_.m, unit_.n),
                 text("b_corner + turn % {} * {} + first % {}", columns_, unit_.n, unit_.n), [&] {
                   std::vector<std::string> sums(pack);
                   for (int e = 0; e < pack; ++e)
                     sums[e] = text("results[warp * {} + first + {}]", size, e);
                   return tiles_.rounded(sums);
                 });
    out_.close();
    out_.line("warp_barrier();");
    out_.close();
  }

  TileWriter& tiles_;
  gpu::Source& out_;
  const gpu::ContractionSchedule& schedule_;
  gpu::MatrixShape unit_;
  const Operand& a_;
  const Operand& b_;
  int rows_;  // Of the unit's matrices, in a warp's share.
  int columns_;
  int warps_;
};

}  // namespace

void write_cooperative_product(TileWriter& tiles) { MatrixWriter(tiles).write(); }

}  // namespace plait::vulkan
