// Which thread holds which element of a matrix is not known. So each warp's scores go through
// shared memory to threads that have a run of one query's keys, and come back as weights. Queries
// and sums stay in matrices.
#include "backend/vulkan/attention.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/arithmetic.h"

namespace plait::vulkan {
namespace {

using gpu::AttentionJob;
using gpu::AttentionSchedule;
using gpu::AttentionSource;
using gpu::Pack;
using kernel::Attention;
using Level = AttentionSource::Level;

constexpr int kMaxQueries = 128;
constexpr int kKeys = 32;
constexpr int kMaxWidth = 128;

/// In vectors of 16 bytes, as are all positions in shared memory. The padding puts neighbouring
/// lines in different banks.
constexpr int kScoresPitch = kKeys / 4 + 1;
constexpr int kWeightsPitch = kKeys / 8 + 1;
int pitch_of(std::int64_t length) { return static_cast<int>(round_up(length, 16)) / 8 + 1; }

/// Two matrices of queries to a warp halve its loads of keys, if their sums and their own elements
/// are no more than this for each query.
constexpr std::int64_t kMaxHeldForTwo = 128;

class AttentionWriter {
 public:
  AttentionWriter(gpu::Source& out, const AttentionJob& job)
      : source_(out, job, true),
        out_(out),
        job_(job),
        attention_(job.attention),
        schedule_(job.schedule),
        unit_(schedule_.unit_side),
        warp_(schedule_.threads * schedule_.team_queries / schedule_.queries),
        blocks_(schedule_.team_queries / unit_),
        own_keys_(kKeys * schedule_.team_queries / warp_),
        columns_(schedule_.width / unit_) {
    for (const Attention::Dot& dot : attention_.dots)
      tiles_.push_back({dot.key, dot.depth, dot.depth, text("tile{}", tiles_.size()), "0"});
    const std::optional<int> twin = attention_.dot_with(attention_.values);
    values_ = twin && schedule_.width >= attention_.width ? *twin : static_cast<int>(tiles_.size());
    if (values_ == std::ssize(tiles_))
      tiles_.push_back(
          {attention_.values, attention_.width, schedule_.width, "values", "width_first"});
  }

  void write() {
    locate();
    for (std::size_t i = 0; i < attention_.dots.size(); ++i) load_queries(static_cast<int>(i));
    out_.line("{} sum[{}];", sum_type(), blocks_ * columns_);
    out_.open_unrolled("j", blocks_ * columns_);
    out_.line("sum[j] = {}(0.0);", sum_type());
    out_.close();
    out_.line("f32 highest = {0}, shift = {0}, total = 0.0;", gpu::extreme(float32, false));
    out_.open("for (idx round = 0; round < rounds; ++round)");
    source_.locate_round("round");
    source_.write_uniforms();
    source_.write_lines(Level::query, 1, "query");
    out_.open("for (idx some = 0; some < key_tiles; some += {})", warp_);
    out_.line("u32 seen = 0u;");
    out_.line("if (some + lane < key_tiles) seen = {};",
              job_.masks.empty() ? text("{}u", AttentionJob::kSomeVisible)
                                 : source_.visibility("query_tile", "some + lane"));
    out_.line("const u32 partly = ballot((seen & {}u) != 0u);", AttentionJob::kSomeHidden);
    out_.line("u32 left = ballot((seen & {}u) != 0u);", AttentionJob::kSomeVisible);
    fetch_next();
    out_.open("while (left != 0u)");
    write_step();
    out_.close(3);
    store();
  }

 private:
  /// The vectors of a step's keys.
  struct Tile {
    Attention::Vectors vectors;
    std::int64_t length;
    std::int64_t run;  // The block's share of that.
    std::string name;
    std::string_view first_element;

    int pitch() const { return pitch_of(run); }
  };

  std::string sum_type() const { return text("MATRIX_SUM({0}, {0})", unit_); }
  std::string matrix_type(char use, DType dtype) const {
    return text("MATRIX_{0}({1}, {2}, {2})", use, dtype, unit_);
  }
  DType dtype_of(const Tile& tile) const { return attention_.operand(tile.vectors).dtype; }
  int packs_of(const Tile& tile) const {
    return static_cast<int>(ceil_div(std::int64_t{kKeys} * (tile.pitch() - 1), schedule_.threads));
  }

  void locate() {
    source_.declare_sizes();
    out_.line("const i32 lane = thread % {0}, corner = thread / {0} * {1};", warp_,
              schedule_.team_queries);
    out_.line("const i32 row = corner + lane % {0}, own_first = lane / {0} * {1};",
              schedule_.team_queries, own_keys_);
    source_.locate_tile();
    out_.line("const idx query = query_first + row;");
    out_.share("f32x4", "scores", schedule_.queries * kScoresPitch);
    out_.share("u32x4", "weights", schedule_.queries * kWeightsPitch);
    for (const Tile& tile : tiles_) {
      out_.share("u32x4", tile.name, kKeys * tile.pitch());
      out_.line("u32x4 {}_next[{}];", tile.name, packs_of(tile));
    }
  }

  void for_packs(const Tile& tile) {
    const int run = tile.pitch() - 1;
    out_.open_unrolled("g", packs_of(tile));
    out_.line("const i32 line = (g * {0} + thread) / {1} % {2}, pack = (g * {0} + thread) % {1};",
              schedule_.threads, run, kKeys);
  }

  /// Past the ends there are zeros.
  void fetch(const Tile& tile, const Attention::Vectors& vectors, bool is_of_keys,
             std::string_view first) {
    const std::string line = text("{} + line", first);
    for_packs(tile);
    out_.line("const idx element = {} + pack * 8;", tile.first_element);
    out_.line("u32x4 bits = u32x4(0u);");
    out_.line("if ({} < {} && element < {}) bits = load_u32x4({});", line,
              is_of_keys ? "keys" : "queries", tile.length,
              source_.address(vectors, is_of_keys ? "" : line, is_of_keys ? line : "", "element",
                              is_of_keys));
    for (auto word = static_cast<int>(tile.length % 8 / 2); tile.length % 8 != 0 && word < 4;
         ++word) {
      out_.line("if (element + 8 > {}) bits[{}] &= {}u;", tile.length, word,
                word < (tile.length % 8 + 1) / 2 ? 0xffff : 0);
    }
    out_.line("{}_next[g] = bits;", tile.name);
    out_.close();
  }

  void stash(const Tile& tile) {
    for_packs(tile);
    out_.line("{0}[line * {1} + pack] = {0}_next[g];", tile.name, tile.pitch());
    out_.close();
  }

  void fetch_next() {
    out_.open("if (left != 0u)");
    for (const Tile& tile : tiles_)
      fetch(tile, tile.vectors, true, text("(some + findLSB(left)) * {}", kKeys));
    out_.close();
  }

  /// They pass through the keys' tile.
  void load_queries(int dot) {
    const Tile& tile = tiles_[dot];
    const auto steps = static_cast<int>(ceil_div(tile.length, unit_));
    out_.line("{} queries{}[{}];", matrix_type('A', dtype_of(tile)), dot, blocks_ * steps);
    out_.open("for (i32 first = 0; first < {}; first += {})", schedule_.queries, kKeys);
    fetch(tile, attention_.dots[dot].query, false, "query_first + first");
    out_.line("barrier();");
    stash(tile);
    out_.line("barrier();");
    out_.open("if (corner / {0} * {0} == first)", kKeys);
    out_.open_unrolled("j", blocks_ * steps);
    out_.line(
        "MATRIX_LOAD(queries{0}[j], {1}, (corner - first + j / {2} * {3}) * {4} + j % {2} * {5}, "
        "{4}, false);",
        dot, tile.name, steps, unit_, tile.pitch(), unit_ / 8);
    out_.close(3);
  }

  void write_step() {
    out_.line("const i32 bit = findLSB(left);");
    out_.line("const idx key_first = (some + bit) * {};", kKeys);
    out_.line("barrier();");
    for (const Tile& tile : tiles_) stash(tile);
    out_.line("barrier();");
    out_.line("left &= left - 1u;");
    fetch_next();
    for (std::size_t i = 0; i < attention_.dots.size(); ++i) multiply_dot(static_cast<int>(i));
    out_.line("f32 score[{0}], factor[{0}];", own_keys_);
    out_.open("if ((partly >> bit & 1u) == 0u && key_first + {} <= keys)", kKeys);
    write_formula(AttentionSource::Scope::visible_weights);
    out_.close();
    out_.open("else");
    write_formula(AttentionSource::Scope::weights);
    out_.close();
    if (attention_.normalises) write_softmax();
    multiply_values();
  }

  void multiply_dot(int dot) {
    const Tile& tile = tiles_[dot];
    const auto steps = static_cast<int>(ceil_div(tile.length, unit_));
    out_.line("warp_barrier();");
    out_.open_unrolled("c", kKeys / unit_);
    out_.line("{} dots[{}];", sum_type(), blocks_);
    out_.open_unrolled("step", steps);
    out_.line("{} right;", matrix_type('B', dtype_of(tile)));
    out_.line("MATRIX_LOAD(right, {}, c * {} + step * {}, {}, true);", tile.name,
              unit_ * tile.pitch(), unit_ / 8, tile.pitch());
    out_.open_unrolled("r", blocks_);
    out_.line("if (step == 0) dots[r] = {}(0.0);", sum_type());
    out_.line("dots[r] = MATRIX_MULTIPLY_ADD(queries{}[r * {} + step], right, dots[r]);", dot,
              steps);
    out_.close(2);
    out_.open_unrolled("r", blocks_);
    out_.line("MATRIX_STORE(dots[r], scores, (corner + r * {0}) * {1} + c * {2}, {1});", unit_,
              kScoresPitch, unit_ / 4);
    out_.close(2);
    out_.line("warp_barrier();");
    out_.line("f32x4 dot{}[{}];", dot, own_keys_ / 4);
    out_.open_unrolled("j", own_keys_ / 4);
    out_.line("dot{}[j] = scores[row * {} + own_first / 4 + j];", dot, kScoresPitch);
    out_.close();
  }

  void write_formula(AttentionSource::Scope scope) {
    const std::string key = "key_first + own_first + c";
    source_.narrow_to(scope);
    source_.write_lines(Level::key, own_keys_, key);
    std::vector<std::string> dots(attention_.dots.size());
    for (std::size_t i = 0; i < dots.size(); ++i) dots[i] = text("dot{}[c / 4][c % 4]", i);
    out_.open_unrolled("c", own_keys_);
    out_.line("const i32 r = 0;");
    source_.write_pair("query", key, dots);
    out_.line("score[c] = {};", source_.value(attention_.score));
    if (scope == AttentionSource::Scope::weights)
      out_.line("if ({} >= keys) score[c] = {};", key,
                attention_.normalises ? gpu::extreme(float32, false) : "0.0");
    if (attention_.factor) out_.line("factor[c] = {};", source_.value(*attention_.factor));
    out_.close();
  }

  void combine_lanes(std::string_view name, std::string_view format) {
    for (int distance = schedule_.team_queries; distance < warp_; distance *= 2) {
      out_.line(
          "{} = {};", name,
          fmt::format(fmt::runtime(format), name, text("shuffle_xor_f32({}, {})", name, distance)));
    }
  }

  /// Rescaling the sums takes a matrix, so it waits until the highest score has grown by much.
  /// Until then `shift` lags behind, and weights may be above one.
  void write_softmax() {
    out_.open_unrolled("c", own_keys_);
    out_.line("if (score[c] > highest) highest = score[c];");
    out_.close();
    combine_lanes("highest", "max({}, {})");
    out_.line("const bool rescales = ballot(highest > shift + 5.0) != 0u;");
    // All warps pass the same barriers: lavapipe makes each one a barrier of the whole block.
    out_.line("warp_barrier();");
    out_.open("if (rescales)");
    out_.line("const f32 kept = highest == shift ? 1.0 : quick_exp(shift - highest);");
    out_.line("shift = highest;");
    out_.line("total *= kept;");
    out_.open_unrolled("j", unit_ / 4);
    out_.line("if (own_first == 0) scores[row * {} + j] = f32x4(kept);", kScoresPitch);
    out_.close(2);
    out_.line("warp_barrier();");
    out_.open("if (rescales)");
    out_.open_unrolled("r", blocks_);
    out_.line("{} scale;", sum_type());
    out_.line("MATRIX_LOAD(scale, scores, (corner + r * {0}) * {1}, {1}, false);", unit_,
              kScoresPitch);
    out_.open_unrolled("j", columns_);
    out_.line("sum[r * {0} + j] = sum[r * {0} + j] * scale;", columns_);
    out_.close(3);
    out_.line("const f32 own_shift = shift == {} ? 0.0 : shift;", gpu::extreme(float32, false));
    out_.open_unrolled("c", own_keys_);
    out_.line("score[c] = quick_exp(score[c] - own_shift);");
    out_.line("total += score[c];");
    if (attention_.factor) out_.line("score[c] *= factor[c];");
    out_.close();
  }

  void multiply_values() {
    const Tile& tile = tiles_[values_];
    std::vector<std::string> eight(8);
    for (int e = 0; e < 8; ++e) eight[e] = text("score[j * 8 + {}]", e);
    out_.open_unrolled("j", own_keys_ / 8);
    out_.line("weights[row * {} + own_first / 8 + j] = {};", kWeightsPitch,
              Pack{attention_.dtype(), 8}.bits(eight));
    out_.close();
    out_.line("warp_barrier();");
    out_.open_unrolled("step", kKeys / unit_);
    out_.line("{} some_weights[{}];", matrix_type('A', attention_.dtype()), blocks_);
    out_.open_unrolled("r", blocks_);
    out_.line(
        "MATRIX_LOAD(some_weights[r], weights, (corner + r * {0}) * {1} + step * {2}, {1}, false);",
        unit_, kWeightsPitch, unit_ / 8);
    out_.close();
    out_.open_unrolled("j", columns_);
    out_.line("{} right;", matrix_type('B', attention_.dtype()));
    out_.line("MATRIX_LOAD(right, {}, step * {} + j * {}, {}, false);", tile.name,
              unit_ * tile.pitch(), unit_ / 8, tile.pitch());
    out_.open_unrolled("r", blocks_);
    out_.line("sum[r * {0} + j] = MATRIX_MULTIPLY_ADD(some_weights[r], right, sum[r * {0} + j]);",
              columns_);
    out_.close(3);
  }

  void store() {
    const int own = unit_ * schedule_.team_queries / warp_;
    const bool in_fours =
        attention_.width % 4 == 0 && gpu::are_aligned(attention_, attention_.result, 4);
    const Pack pack{attention_.operand(attention_.result).dtype, in_fours ? 4 : 1};
    combine_lanes("total", "{} + {}");
    source_.declare_share("total");
    out_.line("bool is_spoilt = false;");
    out_.open_unrolled("j", columns_);
    out_.line("warp_barrier();");
    out_.open_unrolled("r", blocks_);
    out_.line("MATRIX_STORE(sum[r * {0} + j], scores, (corner + r * {1}) * {2}, {2});", columns_,
              unit_, kScoresPitch);
    out_.close();
    out_.line("warp_barrier();");
    out_.open("for (i32 e = own_first / {0} * {1}; e < own_first / {0} * {1} + {1}; e += {2})",
              own_keys_, own, pack.count);
    out_.line("const idx element = width_first + j * {} + e;", unit_);
    out_.line("const f32x4 sums = scores[row * {} + e / 4];", kScoresPitch);
    out_.open("if (query < queries && element < {})", attention_.width);
    std::vector<std::string> results(pack.count);
    for (int i = 0; i < pack.count; ++i) {
      const std::string sum = in_fours ? text("sums[{}]", i) : "sums[e % 4]";
      out_.line("if (!(abs({}) < {})) is_spoilt = true;", sum, gpu::extreme(float32, true));
      results[i] = text("({} * share)", sum);
    }
    out_.line("{}", pack.store(source_.address(attention_.result, "query", "", "element", false),
                               results));
    out_.close(3);
    if (attention_.has_statistics()) {
      out_.open("if (query < queries && own_first == 0 && width_tile == 0)");
      out_.line("const f32 true_total = total * quick_exp(shift - highest);");
      source_.declare_share("true_total");
      source_.store_statistics("query", "highest", "total");
      out_.close();
    }
    if (job_.flags == nullptr) return;
    out_.line("const u32 flag = ballot(is_spoilt);");
    out_.line("if (own_first == 0 && row % {} == 0 && query < queries) {}", gpu::kQueriesInFlag,
              source_.store_flag("query", "flag"));
  }

  AttentionSource source_;
  gpu::Source& out_;
  const AttentionJob& job_;
  const Attention& attention_;
  const AttentionSchedule& schedule_;
  int unit_;
  int warp_;
  int blocks_;    // Of the unit's rows, in a warp's queries.
  int own_keys_;  // A thread's.
  int columns_;   // Of the unit's matrices, in the width.
  std::vector<Tile> tiles_;
  int values_;  // Which tile has them.
};

}  // namespace

std::optional<AttentionSchedule> schedule_attention(const Attention& attention,
                                                    const gpu::Limits& limits) {
  const int side = limits.units.float16.m;
  const auto has_unit = [&](DType dtype) {
    const gpu::MatrixShape unit = dtype == float16 ? limits.units.float16 : limits.units.bfloat16;
    return unit.m == side && unit.n == side && unit.k == side;
  };
  const auto width = static_cast<int>(
      round_up(ceil_div(attention.width, ceil_div(attention.width, kMaxWidth)), 16));
  std::int64_t held = width;
  const bool shares_values = attention.dot_with(attention.values) && width >= attention.width;
  int pitches = shares_values ? 0 : pitch_of(width);
  for (const Attention::Dot& dot : attention.dots) {
    if (!has_unit(attention.operand(dot.key).dtype)) return std::nullopt;
    held += dot.depth / 2;
    pitches += pitch_of(dot.depth);
  }
  if (!limits.has_ballots || !has_unit(attention.dtype()) || (side != 8 && side != 16) ||
      limits.warp % side != 0 || limits.warp > 2 * side) {
    return std::nullopt;
  }
  const int team = held <= kMaxHeldForTwo ? limits.warp : side;
  for (int queries = kMaxQueries; queries >= kKeys; queries /= 2) {
    const int bytes = 16 * (kKeys * pitches + queries * (kScoresPitch + kWeightsPitch));
    const int threads = queries / team * limits.warp;
    if (bytes <= limits.shared_bytes && threads <= limits.max_threads) {
      return AttentionSchedule{.queries = queries,
                               .keys = kKeys,
                               .width = width,
                               .threads = threads,
                               .unit_side = side,
                               .team_queries = team};
    }
  }
  return std::nullopt;
}

void write_attention(gpu::Source& out, const AttentionJob& job) {
  AttentionWriter(out, job).write();
}

}  // namespace plait::vulkan
