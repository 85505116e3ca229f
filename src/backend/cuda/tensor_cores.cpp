// Each stage of shared memory holds a tile of `a` and then one of `b`, bit for bit as they were
// read. A tile's lines are cut into panels of 128 bytes, in which the pieces of 16 trade places by
// the line's number. `wgmma` reads that order by itself, and `ldmatrix` meets no conflict in it.
#include "backend/cuda/tensor_cores.h"

#include <algorithm>

#include "backend/cuda/attention.h"
#include "backend/cuda/attention_schedule.h"
#include "backend/cuda/few_rows.h"
#include "backend/cuda/tensor_core_prelude.h"
#include "backend/gpu/bulk_copies.h"
#include "backend/gpu/tensor_core_schedule.h"
#include "backend/gpu/tile_writer.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::cuda {
namespace {

using gpu::kPanelBytes;
using gpu::kWarpgroupRows;
using gpu::kWarpgroupThreads;
using gpu::Pack;
using gpu::TileWriter;
using Operand = TileWriter::Operand;

/// In bytes from the start of shared memory.
std::string place(const TileWriter& tiles, const Operand& operand, std::string_view stage,
                  std::string_view wide, std::string_view deep) {
  const gpu::ContractionSchedule& schedule = tiles.schedule();
  const int first = tile_bytes(schedule, tiles.operands()[0], tiles.dtype());
  return text("{} * {} + {} + swizzled({}, {}, ({}) * {})", stage,
              stage_bytes(schedule, tiles.dtype()), operand.name == "a" ? 0 : first,
              schedule.lines(operand), operand.along_k ? wide : deep, operand.along_k ? deep : wide,
              itemsize(tiles.dtype()));
}

std::string copy_target(const TileWriter& tiles, const Operand& operand) {
  return "base + " + place(tiles, operand, "to_stage", "wide", "deep");
}

/// A warp has rows of sums in blocks of 16. Of each 8 columns there, a thread has two neighbours in
/// one row, and then the two that are 8 rows down.
class TensorCoreWriter {
 public:
  explicit TensorCoreWriter(TileWriter& tiles)
      : tiles_(tiles),
        out_(tiles.out()),
        schedule_(tiles.schedule()),
        a_(tiles.operands()[0]),
        b_(tiles.operands()[1]),
        is_warpgroup_(schedule_.unit.m == kWarpgroupRows),
        row_blocks_(a_.own / schedule_.unit.m),
        sums_in_block_(b_.own / 2) {}

  void write() {
    const int across = b_.tile / b_.own;
    out_.line("const address memory = shared_memory();");
    out_.line("const u32 base = u32(__cvta_generic_to_shared(memory)), lane = thread & 31;");
    // Through a shuffle, the compiler knows that a whole warp has the same.
    out_.line("const u32 team = __shfl_sync(~0u, thread / {}, 0);",
              is_warpgroup_ ? kWarpgroupThreads : 32);
    out_.line("const u32 a_corner = team / {0} * {1}, b_corner = team % {0} * {2};", across, a_.own,
              b_.own);
    schedule_.is_specialised ? write_roles() : write_steps();
  }

 private:
  /// All threads load, multiply and store in turn.
  void write_steps() {
    declare_sums();
    const auto stash = [&](const TileWriter::Arrival& arrival) {
      const std::string at = place(tiles_, arrival.operand, "to_stage", "wide", "deep");
      out_.line("{}", Pack{tiles_.dtype(), arrival.operand.pack}.store_bits("memory + " + at,
                                                                            arrival.bits));
    };
    const auto multiply = [&] { is_warpgroup_ ? multiply_by_warpgroups() : multiply_by_warps(); };
    tiles_.write_loop({stash, multiply, copy_target, is_warpgroup_ ? wait_for(schedule_.lag) : ""});
    if (is_warpgroup_) finish_sums();
    out_.line("barrier();");
    lay_out_sums();
    out_.line("barrier();");
    store(schedule_.threads);
  }

  /// A block takes one tile after another. One warpgroup copies operands, as far ahead as there are
  /// stages, and another runs the epilogue of the last tile, while the rest only multiply.
  void write_roles() {
    const int multipliers = schedule_.threads - kWarpgroupThreads - schedule_.storing_threads;
    const bool has_bulk = a_.is_bulk || b_.is_bulk;
    const bool is_all_bulk = a_.is_bulk && b_.is_bulk;
    out_.line("const u32 filled = base + {}, emptied = filled + {};",
              schedule_.dynamic_bytes - gpu::kSignalBytes, 8 * schedule_.stages);
    out_.open("if (thread < {})", schedule_.stages);
    out_.line("start_signal(filled + 8 * thread, {});",
              (has_bulk ? 1 : 0) + (is_all_bulk ? 0 : kWarpgroupThreads));
    out_.line("start_signal(emptied + 8 * thread, {});", multipliers / 32);
    out_.close();
    out_.line("barrier();");
    out_.line("const u32 tile_is_free = 1, tile_is_ready = 2, sharers = {};",
              multipliers + schedule_.storing_threads);
    out_.line("i32 stage = 0, parity = 0;");

    open_role(text("if (team < {})", multipliers / kWarpgroupThreads), 160);
    write_multipliers();
    out_.close(2);

    open_role(text("else if (team == {})", multipliers / kWarpgroupThreads), is_all_bulk ? 32 : 96);
    write_loaders();
    out_.close();
    out_.line("commit_copies();");
    out_.line("AWAIT_COPIES(0);");
    out_.close();

    open_role("else", is_all_bulk ? 64 : 96);
    tiles_.locate_tile("block");
    out_.line("arrive_at(tile_is_free, sharers);");
    out_.line("meet_at(tile_is_ready, sharers);");
    store(schedule_.storing_threads);
    out_.close(2);
  }

  /// Opens a role, and its loop over tiles. The others give up registers for a large tile's sums.
  void open_role(const std::string& test, int registers) {
    out_.open("{}", test);
    if (row_blocks_ * sums_in_block_ >= 128)
      out_.line(R"(asm volatile("setmaxnreg.{}.sync.aligned.u32 {};");)",
                registers > 128 ? "inc" : "dec", registers);
    out_.open("for (idx block = block_index; block < tiles; block += gridDim.x)");
  }

  void write_multipliers() {
    declare_sums();
    out_.open("for (idx k_first = 0; k_first < k_size; k_first += {})", schedule_.depth);
    out_.line("await_signal(filled + 8 * stage, parity);");
    if (!a_.is_bulk || !b_.is_bulk) out_.line("fence_for_warpgroups();");
    multiply_by_warpgroups();
    out_.line("{}", wait_for(0));
    out_.line("if (lane == 0) raise_signal(emptied + 8 * stage);");
    next_stage();
    out_.close();
    finish_sums();
    out_.line("meet_at(tile_is_free, sharers);");
    lay_out_sums();
    out_.line("arrive_at(tile_is_ready, sharers);");
  }

  void write_loaders() {
    const bool is_all_bulk = a_.is_bulk && b_.is_bulk;
    out_.line("const bool leads = thread % {} == 0;", kWarpgroupThreads);
    if (is_all_bulk) out_.line("if (!leads) break;");
    tiles_.locate_tile("block");
    tiles_.locate_operands();
    out_.open("for (idx k_step = 0; k_step < k_size; k_step += {})", schedule_.depth);
    out_.line("await_signal(emptied + 8 * stage, parity ^ 1);");
    out_.line("const i32 to_stage = stage;");
    int bulk_bytes = 0;
    for (const Operand& operand : tiles_.operands())
      bulk_bytes += operand.is_bulk ? tile_bytes(schedule_, operand, tiles_.dtype()) : 0;
    if (bulk_bytes > 0)
      out_.line("if (leads) raise_signal_after_bytes(filled + 8 * stage, {});", bulk_bytes);
    for (const Operand& operand : tiles_.operands())
      operand.is_bulk ? copy_in_bulk(operand) : tiles_.copy(operand, copy_target);
    if (!is_all_bulk) out_.line("raise_signal_once_copied(filled + 8 * stage);");
    next_stage();
    out_.close();
  }

  void copy_in_bulk(const Operand& operand) {
    out_.open("if (leads)");
    out_.open_unrolled("g", operand.tile / gpu::kBulkSide);
    out_.line("const i32 wide = g * {}, deep = 0;", gpu::kBulkSide);
    const std::string first = text("{}_first + wide", operand.group);
    out_.line("copy_square({}, &{}_map, {}, {}, rest, filled + 8 * stage);",
              copy_target(tiles_, operand), operand.name, operand.along_k ? "k_step" : first,
              operand.along_k ? first : "k_step");
    out_.close(2);
  }

  void next_stage() {
    out_.line("stage = stage == {} ? 0 : stage + 1;", schedule_.stages - 1);
    out_.line("parity ^= stage == 0;");
  }

  void declare_sums() { out_.line("f32 sum[{}] = {{}};", row_blocks_ * sums_in_block_); }

  void finish_sums() {
    out_.line("{}", wait_for(0));
    // Nothing may read a sum before that wait.
    out_.open_unrolled("j", row_blocks_ * sums_in_block_);
    out_.line(R"(asm volatile("" : "+f"(sum[j]) :: "memory");)");
    out_.close();
  }

  static std::string wait_for(int lag) {
    return text(R"(asm volatile("wgmma.wait_group.sync.aligned {};" ::: "memory");)", lag);
  }

  std::string descriptor(const Operand& operand, int first, int step) const {
    const std::string wide = text("{}_corner + {}", operand.name, first);
    return text("tile_descriptor(base + {}, {})",
                place(tiles_, operand, "stage", wide, std::to_string(step * schedule_.unit.k)),
                operand.along_k ? 16 : schedule_.depth * kPanelBytes);
  }

  void multiply_by_warpgroups() {
    out_.line("{}", kBeginWarpgroupProducts);
    for (int step = 0; step < schedule_.depth / schedule_.unit.k; ++step) {
      for (int block = 0; block < row_blocks_; ++block) {
        out_.line("{}", warpgroup_product({.dtype = tiles_.dtype(),
                                           .columns = b_.own,
                                           .sums = "sum",
                                           .first_sum = block * sums_in_block_,
                                           .left = descriptor(a_, block * kWarpgroupRows, step),
                                           .turns_left = !a_.along_k,
                                           .right = descriptor(b_, 0, step),
                                           .turns_right = !b_.along_k}));
      }
    }
    out_.line("{}", kEndWarpgroupProducts);
  }

  /// Declares four of the unit's 8 x 16-byte matrices, from `first` along the group on. Those of
  /// `a` go down its 16 rows and then along k, and those of `b` the other way about.
  void load_fragment(const Operand& operand, std::string_view to, std::string_view first) {
    const int half_k = schedule_.unit.k / 2;
    const auto at = [&](std::string_view matrix, std::string_view wide, std::string_view deep) {
      const std::string odd = text("{} % 2", matrix);
      const std::string late = text("{} / 2", matrix);
      const bool is_a = &operand == &a_;
      return place(
          tiles_, operand, "stage",
          text("{}_corner + {} + {} * 8 + {}", operand.name, first, is_a ? odd : late, wide),
          text("step * {} + {} * {} + {}", schedule_.unit.k, is_a ? late : odd, half_k, deep));
    };
    if (operand.along_k) {
      out_.line("{} = load_matrices(base + {});", to, at("lane / 8", "lane % 8", "0"));
    } else if (is_half(tiles_.dtype())) {
      out_.line("{} = load_matrices_transposed(base + {});", to, at("lane / 8", "0", "lane % 8"));
    }
    if (is_half(tiles_.dtype())) return;
    out_.open_unrolled("q", 4);
    if (!operand.along_k)
      out_.line("{}[q] = load_u32(memory + {});", to, at("q", "lane / 4", "lane % 4"));
    out_.line("{0}[q] = tf32_bits({0}[q]);", to);
    out_.close();
  }

  void multiply_by_warps() {
    out_.open_unrolled("step", schedule_.depth / schedule_.unit.k);
    out_.line("u32x4 left, right[{}];", b_.own / 16);
    out_.open_unrolled("j", b_.own / 16);
    load_fragment(b_, "right[j]", "j * 16");
    out_.close();
    out_.open_unrolled("i", row_blocks_);
    load_fragment(a_, "left", "i * 16");
    out_.open_unrolled("j", b_.own / 16);
    out_.line("multiply_add_{}(sum + i * {} + j * 8, left, right[j].x, right[j].y);",
              tiles_.dtype(), sums_in_block_);
    out_.line("multiply_add_{}(sum + i * {} + j * 8 + 4, left, right[j].z, right[j].w);",
              tiles_.dtype(), sums_in_block_);
    out_.close(3);
  }

  std::string in_result(std::string_view row, std::string_view column) const {
    const int start =
        schedule_.is_specialised ? schedule_.stages * stage_bytes(schedule_, tiles_.dtype()) : 0;
    return text("memory + {} + ({}) * {} + ({}) * {}", start, row,
                result_pitch_bytes(schedule_, tiles_.result_type()), column,
                itemsize(tiles_.result_type()));
  }

  /// The tile goes through shared memory, rounded, so that the epilogue takes whole runs of a row.
  void lay_out_sums() {
    out_.line("const u32 own_row = a_corner + lane / 4{};",
              is_warpgroup_ ? " + thread / 32 % 4 * 16" : "");
    out_.line("const address own_sums = {};", in_result("own_row", "b_corner + lane % 4 * 2"));
    out_.open_unrolled("j", row_blocks_ * sums_in_block_ / 2);
    const std::string at =
        text("own_sums + (j / {0} * {1} + j % 2 * 8) * {2} + j % {0} / 2 * {3}", sums_in_block_ / 2,
             schedule_.unit.m, result_pitch_bytes(schedule_, tiles_.result_type()),
             8 * itemsize(tiles_.result_type()));
    const std::array<std::string, 2> pair{"sum[2 * j]", "sum[2 * j + 1]"};
    out_.line("{}", Pack{tiles_.result_type(), 2}.store(at, pair));
    out_.close();
  }

  void store(int threads) {
    // More keep more of an epilogue's loads in flight, and take longer to compile.
    const int most_at_once = tiles_.product().fused[2].formula.code.size() <= 8 ? 4 : 2;
    const Pack pack{tiles_.result_type(), schedule_.result_pack};
    const int run = b_.tile / pack.count;
    const int packs = a_.tile * run / threads;
    const int at_once = std::min(packs, most_at_once);
    const std::string row = text("((turn + g) * {0} / {1} + thread % {0} / {1})", threads, run);
    const std::string column = text("((turn + g) * {} % {} + thread % {}) * {}", threads, run,
                                    std::min(run, threads), pack.count);
    out_.open("_Pragma(\"unroll 1\") for (i32 turn = 0; turn < {}; turn += {})", packs, at_once);
    tiles_.store(at_once, row, column, [&] {
      out_.line("const {} sums = {};", pack.type(), pack.load(in_result(row, column)));
      std::vector<std::string> elements(pack.count);
      for (int e = 0; e < pack.count; ++e) elements[e] = pack.element("sums", e);
      return elements;
    });
    out_.close();
  }

  TileWriter& tiles_;
  gpu::Source& out_;
  const gpu::ContractionSchedule& schedule_;
  const Operand& a_;
  const Operand& b_;
  bool is_warpgroup_;
  int row_blocks_;
  int sums_in_block_;
};

}  // namespace

gpu::MatrixUnits tensor_cores(int architecture, int processors, int shared_bytes) {
  if (architecture < 80) return {};
  return {.float16 = {16, 8, 16},
          .bfloat16 = {16, 8, 16},
          .tf32 = {16, 8, 8},
          .write_product =
              [](TileWriter& tiles) {
                tiles.schedule().weights_side >= 0 ? write_few_rows(tiles)
                                                   : TensorCoreWriter(tiles).write();
              },
          .schedule_attention = schedule_attention,
          .write_attention = write_attention,
          .shared_bytes = shared_bytes,
          .processors = processors,
          .has_warpgroups = architecture == 90};
}

}  // namespace plait::cuda
