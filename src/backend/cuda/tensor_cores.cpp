// Each stage of shared memory holds a tile of `a` and then one of `b`, bit for bit as they were
// read. A tile's lines are cut into panels of 128 bytes, in which the pieces of 16 trade places by
// the line's number. `wgmma` reads that order by itself, and `ldmatrix` meets no conflict in it.
#include "backend/cuda/tensor_cores.h"

#include <algorithm>

#include "backend/gpu/tensor_core_schedule.h"
#include "backend/gpu/tile_writer.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::cuda {
namespace {

using gpu::kPanelBytes;
using gpu::kWarpgroupRows;
using gpu::Pack;
using gpu::TileWriter;
using Operand = TileWriter::Operand;

constexpr std::string_view kPrelude = R"cuda(
address shared_memory() {
  extern __shared__ __align__(1024) char memory[];
  return memory;
}

u32 swizzled(u32 lines, u32 line, u32 byte) {
  return (byte >> 7) * lines * 128 + line * 128 + ((byte & 127) ^ ((line & 7) << 4));
}

void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

void barrier_for_warpgroups() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
}

u64 tile_descriptor(u32 at, u32 panel_bytes) {
  const u32 groups_of_eight = 1024 >> 4, swizzle_128 = 1u << 30;
  return join_words(((at & 0x3ffff) >> 4) | (panel_bytes >> 4) << 16, groups_of_eight | swizzle_128);
}

u32 tf32_bits(u32 bits) {
  u32 rounded;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(__uint_as_float(bits)));
  return rounded;
}
)cuda";

/// Zeros come instead unless `is_inside`.
std::string copy_definition(int bytes) {
  return text(
      "void copy_{0}_bytes(u32 to, address from, bool is_inside) {{\n"
      "  asm volatile(\"cp.async.{1}.shared.global [%0], [%1], {0}, %2;\"\n"
      "      :: \"r\"(to), \"l\"(from), \"r\"(is_inside ? {0} : 0) : \"memory\");\n}}\n",
      bytes, bytes == 16 ? "cg" : "ca");
}

std::string load_definition(bool is_transposed) {
  return text(
      "u32x4 load_matrices{}(u32 at) {{\n  u32x4 r;\n"
      "  asm volatile(\"ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{%0, %1, %2, %3}}, [%4];\"\n"
      "      : \"=r\"(r.x), \"=r\"(r.y), \"=r\"(r.z), \"=r\"(r.w) : \"r\"(at));\n  return r;\n}}\n",
      is_transposed ? "_transposed" : "", is_transposed ? ".trans" : "");
}

std::string_view ptx_name(DType dtype) {
  return dtype == float16 ? "f16" : dtype == bfloat16 ? "bf16" : "tf32";
}

std::string multiply_definition(DType dtype) {
  return text(
      "void multiply_add_{0}(f32* sum, u32x4 a, u32 b0, u32 b1) {{\n"
      "  asm volatile(\"mma.sync.aligned.m16n8k{1}.row.col.f32.{2}.{2}.f32 \"\n"
      "      \"{{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};\"\n"
      "      : \"+f\"(sum[0]), \"+f\"(sum[1]), \"+f\"(sum[2]), \"+f\"(sum[3])\n"
      "      : \"r\"(a.x), \"r\"(a.y), \"r\"(a.z), \"r\"(a.w), \"r\"(b0), \"r\"(b1));\n}}\n",
      dtype, 32 / itemsize(dtype), ptx_name(dtype));
}

/// In bytes from the start of shared memory.
std::string place(const TileWriter& tiles, const Operand& operand, std::string_view stage,
                  std::string_view wide, std::string_view deep) {
  const gpu::ContractionSchedule& schedule = tiles.schedule();
  const int first = tile_bytes(schedule, tiles.operands()[0], tiles.dtype());
  const int second = tile_bytes(schedule, tiles.operands()[1], tiles.dtype());
  return text("{} * {} + {} + swizzled({}, {}, ({}) * {})", stage, first + second,
              operand.name == "a" ? 0 : first, schedule.lines(operand),
              operand.along_k ? wide : deep, operand.along_k ? deep : wide,
              itemsize(tiles.dtype()));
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
              is_warpgroup_ ? gpu::kWarpgroupThreads : 32);
    out_.line("const u32 a_corner = team / {0} * {1}, b_corner = team % {0} * {2};", across, a_.own,
              b_.own);
    out_.line("f32 sum[{}] = {{}};", row_blocks_ * sums_in_block_);
    const auto stash = [&](const TileWriter::Arrival& arrival) {
      const std::string at = place(tiles_, arrival.operand, "to_stage", "wide", "deep");
      out_.line("{}", Pack{tiles_.dtype(), arrival.operand.pack}.store_bits("memory + " + at,
                                                                            arrival.bits));
    };
    const auto multiply = [&] { is_warpgroup_ ? multiply_by_warpgroups() : multiply_by_warps(); };
    const auto copy_target = [](const TileWriter& tiles, const Operand& operand) {
      return "base + " + place(tiles, operand, "to_stage", "wide", "deep");
    };
    tiles_.write_loop({stash, multiply, copy_target, is_warpgroup_ ? wait_for(schedule_.lag) : ""});
    if (is_warpgroup_) {
      out_.line("{}", wait_for(0));
      // Nothing may read a sum before that wait.
      out_.open_unrolled("j", row_blocks_ * sums_in_block_);
      out_.line(R"(asm volatile("" : "+f"(sum[j]) :: "memory");)");
      out_.close();
    }
    out_.line("barrier();");
    lay_out_sums();
    out_.line("barrier();");
    store();
  }

 private:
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
    out_.line(R"(asm volatile("wgmma.fence.sync.aligned;" ::: "memory");)");
    for (int step = 0; step < schedule_.depth / schedule_.unit.k; ++step) {
      for (int block = 0; block < row_blocks_; ++block) {
        std::string numbers;
        std::string sums;
        for (int j = 0; j < sums_in_block_; ++j) {
          numbers += text("{}%{}", j == 0 ? "" : ", ", j);
          sums += text("{}\"+f\"(sum[{}])", j == 0 ? "" : ", ", block * sums_in_block_ + j);
        }
        out_.line(
            "asm volatile(\"wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {{{2}}}, %{3}, "
            "%{4}, "
            "1, 1, 1, {5:d}, {6:d};\" : {7} : \"l\"({8}), \"l\"({9}));",
            b_.own, ptx_name(tiles_.dtype()), numbers, sums_in_block_, sums_in_block_ + 1,
            !a_.along_k, !b_.along_k, sums, descriptor(a_, block * kWarpgroupRows, step),
            descriptor(b_, 0, step));
      }
    }
    out_.line(R"(asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");)");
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
    return text("memory + ({}) * {} + ({}) * {}", row,
                result_pitch_bytes(schedule_, tiles_.result_type()), column,
                itemsize(tiles_.result_type()));
  }

  /// The tile goes through shared memory, rounded, so that the epilogue takes whole runs of a row.
  void lay_out_sums() {
    out_.line("const u32 own_row = a_corner + lane / 4{};",
              is_warpgroup_ ? " + thread / 32 % 4 * 16" : "");
    out_.open_unrolled("j", row_blocks_ * sums_in_block_ / 2);
    const std::string row =
        text("own_row + j / {} * {} + j % 2 * 8", sums_in_block_ / 2, schedule_.unit.m);
    const std::string column = text("b_corner + j % {} / 2 * 8 + lane % 4 * 2", sums_in_block_ / 2);
    const std::array<std::string, 2> pair{"sum[2 * j]", "sum[2 * j + 1]"};
    out_.line("{}", Pack{tiles_.result_type(), 2}.store(in_result(row, column), pair));
    out_.close();
  }

  void store() {
    /// More keep more of an epilogue's loads in flight, and take longer to compile.
    const int most_at_once = tiles_.product().fused[2].formula.code.size() > 16 ? 2 : 4;
    const Pack pack{tiles_.result_type(), schedule_.result_pack};
    const int run = b_.tile / pack.count;
    const int packs = a_.tile * run / schedule_.threads;
    const int at_once = std::min(packs, most_at_once);
    const std::string row =
        text("((turn + g) * {} / {} + thread / {})", schedule_.threads, run, run);
    const std::string column =
        run <= schedule_.threads
            ? text("thread % {} * {}", run, pack.count)
            : text("((turn + g) * {} % {} + thread) * {}", schedule_.threads, run, pack.count);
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
          .write_product = [](TileWriter& tiles) { TensorCoreWriter(tiles).write(); },
          .shared_bytes = shared_bytes,
          .processors = processors,
          .has_warpgroups = architecture == 90};
}

std::string tensor_core_prelude() {
  std::string all(kPrelude);
  for (const int bytes : {4, 8, 16}) all += copy_definition(bytes);
  for (const DType dtype : {float16, bfloat16, float32}) all += multiply_definition(dtype);
  return all + load_definition(false) + load_definition(true);
}

}  // namespace plait::cuda
