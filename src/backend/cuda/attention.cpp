// One warpgroup copies tiles of keys and values, as far ahead as there are stages. The others each
// have their own queries and never wait for one another, so one's softmax runs beside another's
// products. Scores stay in registers, in the order in which the second product takes its weights.
#include "backend/cuda/attention.h"

#include <algorithm>

#include "backend/cuda/attention_schedule.h"
#include "backend/cuda/tensor_core_prelude.h"
#include "backend/gpu/held_scores.h"
#include "backend/gpu/tensor_core_schedule.h"
#include "base/arithmetic.h"

namespace plait::cuda {
namespace {

using gpu::AttentionJob;
using gpu::AttentionSource;
using gpu::kWarpgroupRows;
using gpu::kWarpgroupThreads;
using gpu::Pack;
using kernel::Attention;

/// A warp has 16 queries. Of each 8 keys, or elements of the width, a thread has two neighbours for
/// one query, and then the same two for the query that is 8 further on.
gpu::Holding holding() {
  return {.rows = 2,
          .query = "own_queries + 8 * r",
          .column = "c / 2 * 8 + lane % 4 * 2 + c % 2",
          .subscript = "[c / 2 * 4 + r * 2 + c % 2]",
          .distances = {1, 2},
          .has_neighbours = true};
}

class AttentionWriter {
 public:
  AttentionWriter(gpu::Source& out, const AttentionJob& job)
      : source_(out, job, true),
        out_(out),
        held_(source_, out, holding()),
        job_(job),
        attention_(job.attention),
        schedule_(job.schedule),
        memory_(attention_, schedule_),
        is_warpgroup_(schedule_.team_queries == kWarpgroupRows),
        multipliers_(schedule_.threads - kWarpgroupThreads),
        scores_(schedule_.keys / 2),
        own_width_(schedule_.width / 2),
        sums_(static_cast<int>(memory_.values.size())) {}

  void write() {
    out_.expect_resident(schedule_.resident);
    locate();
    out_.open("if (team == {})", multipliers_ / kWarpgroupThreads);
    share_out_registers("dec", kRegistersToLoad);
    write_loaders();
    out_.close();
    out_.open("else");
    share_out_registers("inc", registers_to_multiply(schedule_));
    write_multipliers();
    out_.close();
  }

 private:
  void locate() {
    source_.declare_sizes();
    out_.line("const address memory = shared_memory();");
    out_.line("const u32 base = u32(__cvta_generic_to_shared(memory)), lane = thread & 31;");
    out_.line("const u32 team = __shfl_sync(~0u, thread / {}, 0);", kWarpgroupThreads);
    out_.line("const u32 filled = base + {}, emptied = filled + {};", memory_.signals,
              8 * schedule_.stages);
    out_.open("if (thread < {})", schedule_.stages);
    out_.line("start_signal(filled + 8 * thread, {});", kWarpgroupThreads);
    out_.line("start_signal(emptied + 8 * thread, {});", multipliers_ / 32);
    out_.close();
    source_.locate_tile();
    out_.line("barrier();");
    out_.line("i32 stage = 0, parity = 0;");
  }

  void share_out_registers(std::string_view how, int count) {
    if (is_warpgroup_ && schedule_.resident * multipliers_ > kWarpgroupThreads)
      out_.line(R"(asm volatile("setmaxnreg.{}.sync.aligned.u32 {};");)", how, count);
  }

  /// Opens the loop over the tiles of keys that are not hidden. A warp looks at 32 at a time.
  void open_steps() {
    out_.open("for (idx some = 0; some < key_tiles; some += 32)");
    out_.line("const u32 seen = some + lane < key_tiles ? {} : 0u;",
              job_.masks.empty() ? text("{}u", AttentionJob::kSomeVisible)
                                 : source_.visibility("query_tile", "some + lane"));
    out_.line("const u32 partly = ballot((seen & {}u) != 0u);", AttentionJob::kSomeHidden);
    out_.open("for (u32 left = ballot((seen & {}u) != 0u); left != 0u; left &= left - 1u)",
              AttentionJob::kSomeVisible);
    out_.line("const i32 bit = __ffs(left) - 1;");
    out_.line("const idx key_first = (some + bit) * {};", schedule_.keys);
  }

  void close_steps() {
    out_.line("stage = stage == {} ? 0 : stage + 1;", schedule_.stages - 1);
    out_.line("parity ^= stage == 0;");
    out_.close(2);
  }

  void open_round() {
    out_.open("for (idx round = 0; round < rounds; ++round)");
    source_.locate_round("round");
  }

  std::string in_stage(int start, std::string_view stage = "stage") const {
    return text("base + {} + {} * {}", memory_.first_stage + start, stage, memory_.stage_bytes);
  }

  /// Eight threads copy each 128 bytes of a line. Past the ends there are zeros.
  void copy_tile(const Attention::Vectors& vectors, bool is_of_keys, std::string_view to,
                 std::int64_t length, int run, std::string_view first_element) {
    const int lines = is_of_keys ? schedule_.keys : schedule_.queries;
    const std::string line = text("{}_first + own_line", is_of_keys ? "key" : "query");
    const auto at = [&](std::string_view own) {
      return source_.address(vectors, is_of_keys ? "" : own, is_of_keys ? own : "",
                             text("{} + own_element", first_element), is_of_keys);
    };
    out_.open("");
    out_.line("address from = {};", at(line));
    out_.line("const i64 onward = {} - {};", at("16"), at("0"));
    out_.line("const u32 to = {} + swizzled({}, own_line, 2 * own_element);", to, lines);
    const auto copy_line = [&](std::string_view exists) {
      for (int panel = 0; panel * 64 < run; ++panel) {
        const bool is_whole = first_element == "0" && panel * 64 + 64 <= length;
        out_.line("if ({}) copy_up_to_16_bytes(to + {} + g * 2048, from + {}, {} ? {} : 0);",
                  is_whole ? "true" : text("own_element < {}", run - panel * 64),
                  panel * lines * 128, panel * 128, exists,
                  is_whole ? "16"
                           : text("2 * i32(max(min({} - {} - own_element, idx(8)), idx(0)))",
                                  length - panel * 64L, first_element));
      }
      out_.line("from += onward;");
      out_.close(2);
    };
    const std::string_view end = is_of_keys ? "keys" : "queries";
    out_.open("if ({}_first + {} <= {})", is_of_keys ? "key" : "query", lines, end);
    out_.open_unrolled("g", lines / 16);
    copy_line("true");
    out_.open("else");
    out_.open("_Pragma(\"unroll 1\") for (i32 g = 0; g < {}; ++g)", lines / 16);
    copy_line(text("{} + g * 16 < {}", line, end));
    out_.close();
  }

  static int padded(std::int64_t depth) { return static_cast<int>(round_up(depth, 16)); }

  void write_loaders() {
    out_.line("const i32 own_line = thread % {} / 8, own_element = thread % 8 * 8;",
              kWarpgroupThreads);
    for (std::size_t i = 0; i < attention_.dots.size(); ++i) {
      const Attention::Dot& dot = attention_.dots[i];
      copy_tile(dot.query, false, text("base + {}", memory_.queries[i]), dot.depth,
                padded(dot.depth), "0");
    }
    open_round();
    open_steps();
    out_.line("await_signal(emptied + 8 * stage, parity ^ 1);");
    for (std::size_t i = 0; i < attention_.dots.size(); ++i) {
      const Attention::Dot& dot = attention_.dots[i];
      copy_tile(dot.key, true, in_stage(memory_.keys[i]), dot.depth, padded(dot.depth), "0");
    }
    for (int i = 0; i < sums_; ++i) {
      if (std::ranges::count(memory_.keys, memory_.values[i]) > 0) continue;
      copy_tile(attention_.sums()[i].values, true, in_stage(memory_.values[i]), attention_.width,
                schedule_.width, schedule_.width < attention_.width ? "width_first" : "0");
    }
    for (const kernel::Value value : memory_.staged_loads) {
      const int operand = attention_.formula.code[value].slot();
      const std::string key = text("thread % {}", kWarpgroupThreads);
      out_.line("if ({0} < {1}) copy_4_bytes(base + {2}, {3}, key_first + {0} < keys);", key,
                schedule_.keys, staged_load(value, key),
                gpu::address_of(uint32, text("p{}", operand),
                                source_.position(operand, "", "key_first + " + key)));
    }
    out_.line("raise_signal_once_copied(filled + 8 * stage);");
    close_steps();
    out_.close();
    out_.line("commit_copies();");
    out_.line("AWAIT_COPIES(0);");
  }

  /// In bytes from the start of shared memory.
  std::string staged_load(kernel::Value value, std::string_view key) const {
    const auto number =
        std::ranges::find(memory_.staged_loads, value) - memory_.staged_loads.begin();
    return text("{} + stage * {} + 4 * ({})", memory_.first_load + number * schedule_.keys * 4,
                memory_.loads_bytes, key);
  }

  /// For the key `c`. Empty if it has not come with the keys.
  std::string staged_value(kernel::Value value) const {
    if (std::ranges::count(memory_.staged_loads, value) == 0) return {};
    const std::string two =
        text("load_u32x2(memory + {})", staged_load(value, "c / 2 * 8 + lane % 4 * 2"));
    return Pack{attention_.formula.code[value].dtype}.element(
        text("(c % 2 == 0 ? {0}.x : {0}.y)", two), 0);
  }

  void write_multipliers() {
    out_.line("const idx own_queries = query_first + thread / 32 * 16 + lane / 4;");
    for (int i = 0; i < sums_; ++i) {
      out_.line("f32 sum{}[{}] = {{}};", i, own_width_);
      out_.line("u32 weights{}[{}] = {{}};", i, scores_ / 2);
    }
    held_.declare_softmax();
    out_.line("i32 last_stage = -1;");
    open_round();
    held_.begin_round();
    open_steps();
    out_.line("await_signal(filled + 8 * stage, parity);");
    if (is_warpgroup_) out_.line("fence_for_warpgroups();");
    multiply_dots();
    if (schedule_.overlaps) multiply_values("(last_stage < 0 ? stage : last_stage)");
    await_products(schedule_.overlaps ? 1 : 0);
    for (std::size_t i = 0; i < attention_.dots.size(); ++i) settle(text("dot{}", i), scores_);
    held_.write_weights("(partly >> bit & 1u) == 0u",
                        [&](kernel::Value value) { return staged_value(value); });
    if (schedule_.overlaps) {
      // This returns at once. Its loop keeps the compiler from moving the next wait before the
      // softmax.
      for (int i = 0; i < sums_; ++i) settle(text("score{}", i), scores_);
      out_.line("await_signal(filled + 8 * stage, parity);");
      finish_values("last_stage");
    }
    round_weights();
    if (schedule_.overlaps) {
      out_.line("last_stage = stage;");
    } else {
      multiply_values("stage");
      finish_values("stage");
    }
    close_steps();
    out_.close();
    if (schedule_.overlaps) {
      out_.open("if (last_stage >= 0)");
      multiply_values("last_stage");
      finish_values("last_stage");
      out_.close();
    }
    held_.store();
  }

  void await_products(int left) {
    if (is_warpgroup_)
      out_.line(R"(asm volatile("wgmma.wait_group.sync.aligned {};" ::: "memory");)", left);
  }

  /// Keeps the compiler from moving uses of an array past a warpgroup's products.
  void settle(std::string_view array, int count, char kind = 'f') {
    if (!is_warpgroup_) return;
    out_.open_unrolled("j", count);
    out_.line(R"(asm volatile("" : "+{}"({}[j]) :: "memory");)", kind, array);
    out_.close();
  }

  /// The offset is a constant, so that a tile's descriptors share most of their work.
  static std::string descriptor(std::string_view tile, int panel_bytes, std::string_view offset) {
    return text("further(tile_descriptor({}, {}), {})", tile, panel_bytes, offset);
  }

  void multiply_dots() {
    for (std::size_t i = 0; i < attention_.dots.size(); ++i)
      out_.line("f32 dot{}[{}]{};", i, scores_, is_warpgroup_ ? "" : " = {}");
    if (is_warpgroup_) out_.line("{}", kBeginWarpgroupProducts);
    for (std::size_t i = 0; i < attention_.dots.size(); ++i) {
      const Attention::Dot& dot = attention_.dots[i];
      const DType dtype = attention_.operand(dot.query).dtype;
      const auto query = [&](std::string_view line, std::string_view byte) {
        return text("base + {} + swizzled({}, {}, {})", memory_.queries[i], schedule_.queries, line,
                    byte);
      };
      const auto key = [&](std::string_view line, std::string_view byte) {
        return text("{} + swizzled({}, {}, {})", in_stage(memory_.keys[i]), schedule_.keys, line,
                    byte);
      };
      for (int byte = 0; byte < 2 * dot.depth; byte += 32) {
        if (is_warpgroup_) {
          out_.line("{}",
                    warpgroup_product(
                        {.dtype = dtype,
                         .columns = schedule_.keys,
                         .sums = text("dot{}", i),
                         .adds = byte > 0,
                         .left = descriptor(query("team * 64", "0"), 16,
                                            text("swizzled({}, 0, {})", schedule_.queries, byte)),
                         .right = descriptor(key("0", "0"), 16,
                                             text("swizzled({}, 0, {})", schedule_.keys, byte))}));
          continue;
        }
        out_.open("");
        out_.line("const u32x4 left = load_matrices({});",
                  query("thread / 32 * 16 + lane % 16", text("{} + lane / 16 * 16", byte)));
        out_.open_unrolled("j", schedule_.keys / 16);
        out_.line("const u32x4 right = load_matrices({});",
                  key("j * 16 + lane / 16 * 8 + lane % 8", text("{} + lane / 8 % 2 * 16", byte)));
        multiply_by_warp(dtype, text("dot{}", i));
        out_.close(2);
      }
    }
    if (is_warpgroup_) out_.line("{}", kEndWarpgroupProducts);
  }

  void multiply_by_warp(DType dtype, std::string_view sums) {
    out_.line("multiply_add_{}({} + j * 8, left, right.x, right.y);", dtype, sums);
    out_.line("multiply_add_{}({} + j * 8 + 4, left, right.z, right.w);", dtype, sums);
  }

  void settle_sums() {
    for (int i = 0; i < sums_; ++i) {
      settle(text("sum{}", i), own_width_);
      settle(text("weights{}", i), scores_ / 2, 'r');
    }
  }

  void multiply_values(std::string_view stage) {
    settle_sums();
    if (is_warpgroup_) out_.line("{}", kBeginWarpgroupProducts);
    for (int key = 0; key < schedule_.keys; key += 16) {
      for (int i = 0; i < sums_; ++i)
        multiply_16_values(i, in_stage(memory_.values[i], stage), key);
    }
    if (is_warpgroup_) out_.line("{}", kEndWarpgroupProducts);
  }

  void multiply_16_values(int sum, std::string_view tile, int key) {
    const auto value = [&](std::string_view line, std::string_view byte) {
      return text("{} + swizzled({}, {}, {})", tile, schedule_.keys, line, byte);
    };
    if (is_warpgroup_) {
      out_.line("{}", warpgroup_product(
                          {.dtype = attention_.dtype(),
                           .columns = schedule_.width,
                           .sums = text("sum{}", sum),
                           .left = text("weights{}", sum),
                           .first_left_word = key / 4,
                           .right = descriptor(value("0", "0"), schedule_.keys * gpu::kPanelBytes,
                                               std::to_string(key * gpu::kPanelBytes)),
                           .turns_right = true}));
      return;
    }
    out_.open_unrolled("j", schedule_.width / 16);
    out_.line("const u32* words = weights{} + {};", sum, key / 4);
    out_.line("const u32x4 left(words[0], words[1], words[2], words[3]);");
    out_.line("const u32x4 right = load_matrices_transposed({});",
              value(text("{} + lane % 16", key), "j * 32 + lane / 16 * 16"));
    multiply_by_warp(attention_.dtype(), text("sum{}", sum));
    out_.close();
  }

  void finish_values(std::string_view stage) {
    await_products(0);
    settle_sums();
    out_.line("__syncwarp();");
    out_.line("if (lane == 0 && {0} >= 0) raise_signal(emptied + 8 * {0});", stage);
  }

  void round_weights() {
    if (attention_.normalises) {
      out_.open_unrolled("j", own_width_);
      out_.line("sum0[j] *= kept[j / 2 % 2];");
      out_.close();
    }
    out_.open_unrolled("j", scores_ / 2);
    for (int i = 0; i < sums_; ++i) {
      out_.line("weights{0}[j] = narrow_two_{1}(score{0}[{2}], score{0}[{2} + 2]);", i,
                attention_.dtype(), "j / 2 * 4 + j % 2");
    }
    out_.close();
  }

  AttentionSource source_;
  gpu::Source& out_;
  gpu::HeldScores held_;
  const AttentionJob& job_;
  const Attention& attention_;
  const gpu::AttentionSchedule& schedule_;
  AttentionMemory memory_;
  bool is_warpgroup_;
  int multipliers_;  // Threads.
  int scores_;       // A thread's,
  int own_width_;    // as is this share of each sum.
  int sums_;
};

}  // namespace

void write_attention(gpu::Source& out, const AttentionJob& job) {
  AttentionWriter(out, job).write();
}

}  // namespace plait::cuda
