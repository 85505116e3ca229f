// Sixteen threads share each query. In shared memory all tiles lie as in memory, in vectors of
// four.
#include "backend/gpu/attention_writer.h"

#include <fmt/ranges.h>

#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::gpu {
namespace {

using kernel::Attention;
using Level = AttentionSource::Level;

std::string store_result(const AttentionSource& source, std::string_view query,
                         std::string_view element, std::string_view sum) {
  const Attention& attention = source.job().attention;
  const DType dtype = attention.operand(attention.result).dtype;
  const std::string result = text("{}({} * share)", type_name(dtype), sum);
  return Pack{dtype}.store(source.address(attention.result, query, "", element, false),
                           {&result, 1});
}

/// In `AttentionJob::parts`.
std::string place_in_parts(const Attention& attention, std::string_view element) {
  return text("((batch * queries + query) * parts + part) * {} + {}", attention.width + 2, element);
}

class ThreadWriter {
 public:
  ThreadWriter(Source& out, const AttentionJob& job)
      : source_(out, job),
        out_(out),
        job_(job),
        attention_(job.attention),
        schedule_(job.schedule),
        type_(source_.type()),
        lanes_(schedule_.threads / kKeyLanes),
        rows_(schedule_.queries / lanes_),
        is_narrow_(schedule_.staged_keys == 0),
        columns_(is_narrow_ ? schedule_.width : schedule_.width / kKeyLanes) {}

  void write() {
    source_.declare_sizes();
    const bool is_repair = job_.flags != nullptr;
    if (is_repair) open_flagged_tiles();
    locate();
    out_.line("{0} sum[{1}], highest[{2}], total[{2}];", type_, rows_ * columns_, rows_);
    // Only if a result is not finite is there a second, careful pass.
    out_.open("for (i32 pass = {}; pass < {}; ++pass)", is_repair ? 1 : 0,
              attention_.zero_wins ? 2 : 1);
    write_pass();
    if (attention_.zero_wins && !is_repair) leave_if_finite();
    out_.close();
    finish();
    if (is_repair) out_.close(2);
  }

 private:
  std::string row() const { return text("(r * {} + row_lane)", lanes_); }
  std::string query() const { return "query_first + " + row(); }
  static std::string key() { return text("key_first + c * {} + lane", kKeyLanes); }
  std::string lowest() const { return extreme(attention_.widest_float(), false); }

  void locate() {
    const std::int64_t widths = schedule_.width_tiles(attention_);
    out_.line("const i32 lane = thread % {0}, row_lane = thread / {0};", kKeyLanes);
    if (schedule_.parts == 1) out_.line("const idx parts = 1;");
    out_.line("const idx part = block_index % parts;");
    if (job_.flags == nullptr) out_.line("const idx tile = block_index / parts;");
    out_.line("const idx width_first = tile % {} * {};", widths, schedule_.width);
    out_.line("const idx batch = tile / {0} / query_tiles, query_tile = tile / {0} % query_tiles;",
              widths);
    out_.line("const idx query_first = query_tile * {};", schedule_.queries);
    source_.locate_batch("batch");
    const int quads = std::max((schedule_.queries + schedule_.keys) * (schedule_.depth / 4 + 1),
                               schedule_.staged_keys * schedule_.width / 4);
    out_.share(text("{}x4", type_), "staged", quads);
    out_.share(type_, "by_lane", schedule_.queries * kKeyLanes);
  }

  /// Adds to `is_flagged` the flags of `tile`.
  void read_flags() {
    const std::int64_t widths = schedule_.width_tiles(attention_);
    out_.open("for (idx w = 0; w < flagged_tiles; ++w)");
    out_.open_unrolled("g", static_cast<int>(ceil_div(schedule_.queries, kQueriesInFlag)));
    out_.line("const idx group = min(tile / {} % query_tiles * {} / {} + g, groups - 1);", widths,
              schedule_.queries, kQueriesInFlag);
    out_.line("is_flagged |= {};",
              load(uint32, "flags",
                   text("(tile / {} / query_tiles * flagged_tiles + w) * groups + group", widths)));
    out_.close(2);
  }

  /// A block has many tiles. Usually none is flagged, which its threads find out side by side.
  void open_flagged_tiles() {
    out_.line("const idx groups = (queries + {}) / {};", kQueriesInFlag - 1, kQueriesInFlag);
    out_.line("const idx tiles = batches * query_tiles * {};", schedule_.width_tiles(attention_));
    out_.share("u32", "has_work", 1);
    out_.line("if (thread == 0) has_work[0] = 0u;");
    out_.line("barrier();");
    out_.open("for (idx tile = block_index + thread * {0}; tile < tiles; tile += {1})",
              kRepairBlocks, kRepairBlocks * schedule_.threads);
    out_.line("u32 is_flagged = 0u;");
    read_flags();
    out_.line("if (is_flagged != 0u) has_work[0] = 1u;");
    out_.close();
    out_.line("barrier();");
    out_.line("if (has_work[0] == 0u) return;");
    out_.open("for (idx tile = block_index; tile < tiles; tile += {})", kRepairBlocks);
    out_.line("u32 is_flagged = 0u;");
    read_flags();
    out_.open("if (is_flagged != 0u)");
  }

  void write_pass() {
    out_.open_unrolled("j", rows_ * columns_);
    out_.line("sum[j] = {}(0);", type_);
    out_.close();
    out_.open_unrolled("r", rows_);
    out_.line("highest[r] = {};", lowest());
    out_.line("total[r] = {}(0);", type_);
    out_.close();
    out_.line("const idx steps = rounds * key_tiles, part_steps = (steps + parts - 1) / parts;");
    out_.open(
        "for (idx step = part * part_steps; step < min((part + 1) * part_steps, steps); ++step)");
    out_.line("const idx key_tile = step % key_tiles, key_first = key_tile * {};", schedule_.keys);
    source_.locate_round("step / key_tiles");
    if (!job_.masks.empty()) {
      out_.open("if (({} & {}u) != 0u)", source_.visibility("query_tile", "key_tile"),
                AttentionJob::kSomeVisible);
    }
    std::vector<std::string> dots;
    for (const Attention::Dot& dot : attention_.dots) {
      dots.push_back(text("dot{}[r * 4 + c]", dots.size()));
      write_dot(dot, text("dot{}", dots.size() - 1));
    }
    write_weights(dots);
    if (attention_.normalises) normalise();
    is_narrow_ ? add_own_terms() : add_staged_terms();
    out_.close(job_.masks.empty() ? 1 : 2);
  }

  /// A tile of `lines` vectors, and `run` elements of each.
  struct Tile {
    const Attention::Vectors& vectors;
    std::int64_t length;
    bool is_of_keys;
    std::string first_line;
    std::string_view first_element;
    int lines;
    int run;
    int pitch;  // In quads, as is the next.
    int start;
  };

  /// Past the ends there are zeros.
  void stage(const Tile& tile) {
    const DType dtype = attention_.operand(tile.vectors).dtype;
    const bool is_packed =
        are_aligned(attention_, tile.vectors, 4) && tile.length % 4 == 0 && itemsize(dtype) <= 4;
    const int quads = tile.lines * tile.run / 4;
    out_.open_unrolled("g", static_cast<int>(ceil_div(quads, schedule_.threads)));
    out_.line("const i32 quad = (g * {} + thread) % {};", schedule_.threads, quads);
    out_.line("const idx line = {} + quad / {}, element = {} + quad % {} * 4;", tile.first_line,
              tile.run / 4, tile.first_element, tile.run / 4);
    const std::string exists = text("line < {}", tile.is_of_keys ? "keys" : "queries");
    const Pack pack{dtype, is_packed ? 4 : 1};
    std::vector<std::string> elements;
    for (int e = 0; e < 4; e += pack.count) {
      out_.line("{} bits{} = {};", pack.type(), e, pack.zeros());
      out_.line("if ({} && element + {} < {}) bits{} = {};", exists, e, tile.length, e,
                pack.load(source_.address(tile.vectors, tile.is_of_keys ? "" : "line",
                                          tile.is_of_keys ? "line" : "", text("element + {}", e))));
      for (int i = 0; i < pack.count; ++i)
        elements.push_back(text("{}({})", type_, pack.element(text("bits{}", e), i)));
    }
    out_.line("staged[{} + quad / {} * {} + quad % {}] = {}x4({});", tile.start, tile.run / 4,
              tile.pitch, tile.run / 4, type_, fmt::format("{}", fmt::join(elements, ", ")));
    out_.close();
  }

  void write_dot(const Attention::Dot& dot, const std::string& name) {
    const int depth = schedule_.depth;
    const int pitch = depth / 4 + 1;
    const int keys_start = schedule_.queries * pitch;
    out_.line("{} {}[{}];", type_, name, rows_ * 4);
    out_.open_unrolled("j", rows_ * 4);
    out_.line("{}[j] = {}(0);", name, type_);
    out_.close();
    out_.open("for (idx deep = 0; deep < {}; deep += {})", dot.depth, depth);
    out_.line("barrier();");
    stage({dot.query, dot.depth, false, "query_first", "deep", schedule_.queries, depth, pitch, 0});
    stage(
        {dot.key, dot.depth, true, "key_first", "deep", schedule_.keys, depth, pitch, keys_start});
    out_.line("barrier();");
    out_.open("for (i32 quad = 0; quad < min(idx({}), ({} + 3 - deep) / 4); ++quad)", depth / 4,
              dot.depth);
    out_.line("{}x4 right[4];", type_);
    out_.open_unrolled("c", 4);
    out_.line("right[c] = staged[{} + (c * {} + lane) * {} + quad];", keys_start, kKeyLanes, pitch);
    out_.close();
    out_.open_unrolled("r", rows_);
    out_.line("const {}x4 left = staged[{} * {} + quad];", type_, row(), pitch);
    out_.open_unrolled("c", 4);
    for (const char part : std::string_view("xyzw"))
      out_.line("{0}[r * 4 + c] = fma(left.{1}, right[c].{1}, {0}[r * 4 + c]);", name, part);
    out_.close(4);
  }

  void write_weights(std::span<const std::string> dots) {
    source_.write_uniforms();
    source_.write_lines(Level::query, rows_, query());
    source_.write_lines(Level::key, 4, key());
    out_.line("{0} weight[{1}], factor[{1}];", type_, rows_ * 4);
    out_.open_unrolled("r", rows_);
    out_.open_unrolled("c", 4);
    source_.write_pair(query(), key(), dots);
    out_.line("weight[r * 4 + c] = {} < keys ? {}({}) : {};", key(), type_,
              source_.value(attention_.score),
              attention_.normalises ? lowest() : text("{}(0)", type_));
    if (attention_.factor)
      out_.line("factor[r * 4 + c] = {}({});", type_, source_.value(*attention_.factor));
    out_.close(2);
  }

  /// Leaves in `name[r]` what `op` makes of it over the lanes.
  void combine_lanes(std::string_view name, kernel::Op op) {
    out_.line("barrier();");
    out_.open_unrolled("r", rows_);
    out_.line("by_lane[{} * {} + lane] = {};", row(), kKeyLanes, name);
    out_.close();
    out_.line("barrier();");
    out_.open_unrolled("r", rows_);
    out_.line("{} = by_lane[{} * {}];", name, row(), kKeyLanes);
    out_.open("for (i32 other = 1; other < {}; ++other)", kKeyLanes);
    const std::array arguments{std::string(name),
                               text("by_lane[{} * {} + other]", row(), kKeyLanes)};
    out_.line("{} = {};", name, spell(op, attention_.widest_float(), arguments));
    out_.close(2);
  }

  void normalise() {
    out_.line("{} top[{}];", type_, rows_);
    out_.open_unrolled("r", rows_);
    out_.line("top[r] = highest[r];");
    out_.open_unrolled("c", 4);
    out_.line("top[r] = maximum_{}(top[r], weight[r * 4 + c]);", type_);
    out_.close(2);
    combine_lanes("top[r]", kernel::Op::maximum);
    out_.open_unrolled("r", rows_);
    out_.line("const {0} shift = top[r] == {1} ? {0}(0) : top[r];", type_, lowest());
    out_.line("const {0} kept = exp_{0}(highest[r] - shift);", type_);
    out_.line("highest[r] = top[r];");
    out_.line("total[r] = total[r] * kept;");
    out_.open_unrolled("j", columns_);
    out_.line("sum[r * {0} + j] = sum[r * {0} + j] * kept;", columns_);
    out_.close();
    out_.open_unrolled("c", 4);
    out_.line("const {0} power = exp_{0}(weight[r * 4 + c] - shift);", type_);
    out_.line("total[r] = total[r] + power;");
    out_.line("weight[r * 4 + c] = power{};", attention_.factor ? " * factor[r * 4 + c]" : "");
    out_.close(2);
  }

  void add_term(std::string_view sum, std::string_view weight, std::string_view value,
                bool is_careful) {
    out_.line("{}{} = fma({}, {}, {});",
              is_careful ? text("if (pass == 0 || ({1} != {0}(0) && {2} != {0}(0))) ", type_,
                                weight, value)
                         : "",
              sum, weight, value, sum);
  }

  void add_own_terms() {
    out_.open_unrolled("c", 4);
    out_.open("if ({} < keys)", key());
    out_.open_unrolled("j", columns_);
    const Pack one{attention_.dtype()};
    out_.line("const {0} value = {0}({1});", type_,
              one.element(one.load(source_.address(attention_.values, "", key(), "j")), 0));
    out_.open_unrolled("r", rows_);
    add_term(text("sum[r * {} + j]", columns_), "weight[r * 4 + c]", "value", attention_.zero_wins);
    out_.close(4);
  }

  void add_staged_terms() {
    const int pitch = schedule_.keys / 4 + 1;
    out_.share(text("{}x4", type_), "weights", schedule_.queries * pitch);
    out_.line("barrier();");
    out_.open_unrolled("r", rows_);
    out_.open_unrolled("c", 4);
    out_.line("weights[{} * {} + c * {} + lane / 4][lane % 4] = weight[r * 4 + c];", row(), pitch,
              kKeyLanes / 4);
    out_.close(2);
    out_.open("for (i32 some = 0; some < {}; some += {})", schedule_.keys, schedule_.staged_keys);
    out_.line("if (some > 0) barrier();");
    stage({attention_.values, attention_.width, true, "key_first + some", "width_first",
           schedule_.staged_keys, schedule_.width, schedule_.width / 4, 0});
    out_.line("barrier();");
    if (job_.flags == nullptr) {
      out_.open("if (pass == 0)");
      multiply_values(pitch, false);
      out_.close();
    }
    if (attention_.zero_wins) {
      out_.open("if (pass == 1)");
      multiply_values(pitch, true);
      out_.close();
    }
    out_.close();
  }

  void multiply_values(int pitch, bool is_careful) {
    out_.open("for (i32 quad = 0; quad < {}; ++quad)", schedule_.staged_keys / 4);
    out_.line("{}x4 left[{}];", type_, rows_);
    out_.open_unrolled("r", rows_);
    out_.line("left[r] = weights[{} * {} + some / 4 + quad];", row(), pitch);
    out_.close();
    constexpr std::string_view kParts = "xyzw";
    for (int key = 0; key < 4; ++key) {
      out_.open_unrolled("j", columns_ / 4);
      out_.line("const {}x4 right = staged[(quad * 4 + {}) * {} + j * {} + lane];", type_, key,
                schedule_.width / 4, kKeyLanes);
      out_.open_unrolled("r", rows_);
      for (int e = 0; e < 4; ++e) {
        add_term(text("sum[r * {} + j * 4 + {}]", columns_, e), text("left[r].{}", kParts[key]),
                 text("right.{}", kParts[e]), is_careful);
      }
      out_.close(2);
    }
    out_.close();
  }

  void leave_if_finite() {
    out_.share("u32", "is_spoilt", 1);
    out_.line("if (thread == 0) is_spoilt[0] = 0u;");
    out_.line("barrier();");
    out_.open_unrolled("j", rows_ * columns_);
    out_.line("if (!(abs_{}(sum[j]) < {})) is_spoilt[0] = 1u;", type_,
              extreme(attention_.widest_float(), true));
    out_.close();
    out_.line("barrier();");
    out_.line("if (is_spoilt[0] == 0u) break;");
  }

  void finish() {
    if (attention_.normalises) combine_lanes("total[r]", kernel::Op::add);
    for (int j = 0; is_narrow_ && j < columns_; ++j)
      combine_lanes(text("sum[r * {} + {}]", columns_, j), kernel::Op::add);
    const DType wide = attention_.widest_float();
    out_.open_unrolled("r", rows_);
    out_.line("const idx query = {};", query());
    out_.open("if (query < queries{})", is_narrow_ ? " && lane == 0" : "");
    source_.declare_share("total[r]");
    out_.open("if (lane == 0 && width_first == 0)");
    if (schedule_.parts == 1) source_.store_statistics("query", "highest[r]", "total[r]");
    for (int i = 0; schedule_.parts > 1 && i < 2; ++i) {
      out_.line("{}", store(wide, "all_parts",
                            place_in_parts(attention_, std::to_string(attention_.width + i)),
                            i == 0 ? "highest[r]" : "total[r]"));
    }
    out_.close();
    out_.open_unrolled("j", columns_);
    out_.line("const idx element = width_first + {};",
              is_narrow_ ? "j" : text("(j / 4 * {} + lane) * 4 + j % 4", kKeyLanes));
    const std::string sum = text("sum[r * {} + j]", columns_);
    out_.line("if (element < {}) {}", attention_.width,
              schedule_.parts > 1
                  ? store(wide, "all_parts", place_in_parts(attention_, "element"), sum)
                  : store_result(source_, "query", "element", sum));
    out_.close(3);
  }

  AttentionSource source_;
  Source& out_;
  const AttentionJob& job_;
  const Attention& attention_;
  const AttentionSchedule& schedule_;
  std::string_view type_;
  int lanes_;  // Threads that have different queries.
  int rows_;   // A thread's queries,
  bool is_narrow_;
  int columns_;  // and its sums for each.
};

}  // namespace

void write_attention_by_threads(Source& out, const AttentionJob& job) {
  ThreadWriter(out, job).write();
}

void write_attention_merge(Source& out, const AttentionJob& job) {
  const Attention& attention = job.attention;
  const DType wide = attention.widest_float();
  AttentionSource source(out, job);
  const auto of_part = [&](std::string_view element) {
    return load(wide, "all_parts", place_in_parts(attention, element));
  };
  source.declare_sizes();
  out.line("const idx point = idx(block_index) * {} + thread;", job.schedule.threads);
  out.line("const idx element = point % {0}, row = point / {0};", attention.width);
  out.line("const idx batch = row / queries, query = row % queries;");
  out.line("if (batch >= batches) return;");
  source.locate_batch("batch");
  out.line("{0} sum = {0}(0), total = {0}(0), highest = {1};", source.type(), extreme(wide, false));
  const std::string own_highest = of_part(std::to_string(attention.width));
  if (attention.normalises) {
    out.line("for (idx part = 0; part < parts; ++part) highest = maximum_{}(highest, {});",
             source.type(), own_highest);
  }
  out.open("for (idx part = 0; part < parts; ++part)");
  out.line("const {0} kept = {1};", source.type(),
           attention.normalises ? text("highest == {1} ? {0}(1) : exp_{0}({2} - highest)",
                                       source.type(), extreme(wide, false), own_highest)
                                : text("{}(1)", source.type()));
  out.line("total = fma(kept, {}, total);", of_part(std::to_string(attention.width + 1)));
  out.line("sum = fma(kept, {}, sum);", of_part("element"));
  out.close();
  source.declare_share("total");
  out.line("{}", store_result(source, "query", "element", "sum"));
  out.open("if (element == 0)");
  source.store_statistics("query", "highest", "total");
  out.close();
}

}  // namespace plait::gpu
