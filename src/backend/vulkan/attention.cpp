// Tiles of keys and values pass through shared memory, each fetched while the other is multiplied.
// Queries, scores and sums stay in each warp's registers. A matrix's elements are only ever named
// by literal numbers, and never within an array of matrices: NVIDIA's compiler would move that to
// memory.
#include "backend/vulkan/attention.h"

#include <algorithm>
#include <array>

#include "backend/gpu/held_scores.h"
#include "base/arithmetic.h"

namespace plait::vulkan {
namespace {

using gpu::AttentionJob;
using gpu::AttentionSchedule;
using gpu::AttentionSource;
using gpu::Fragments;
using kernel::Attention;

constexpr int kMaxWidth = 128;

/// In vectors of 16 bytes, as are positions in the tiles. The padding puts neighbouring lines in
/// different banks.
int pitch_of(std::int64_t length) { return static_cast<int>(round_up(length, 16)) / 8 + 1; }

/// Adds up what the set bits of `number` stand for.
std::string sum_of_bits(std::string_view number, const std::vector<int>& worth) {
  std::string sum = "0";
  for (std::size_t bit = 0; bit < worth.size(); ++bit) {
    if (worth[bit] != 0) sum += text(" + (({}) >> {} & 1) * {}", number, bit, worth[bit]);
  }
  return sum;
}

/// How a warp holds the rows, or the columns, of one matrix.
struct Side {
  Side(const Fragments& fragments, int Fragments::Place::* along) {
    for (const Fragments::Place& place : fragments.lane_bits) lane_steps.push_back(place.*along);
    own_of_element = {0};
    for (const Fragments::Place& place : fragments.element_bits) {
      const int added = place.*along != 0 ? count() : 0;
      for (const int own : std::vector(own_of_element)) own_of_element.push_back(own + added);
      if (added > 0) steps.push_back(place.*along);
    }
  }

  /// Of a thread's own.
  int count() const { return 1 << steps.size(); }
  /// Where a thread's own one lies, among matrices side by side.
  std::string position(std::string_view own, int unit) const {
    return text("({} / {} * {} + {} + {})", own, count(), unit, sum_of_bits(own, steps),
                sum_of_bits("lane", lane_steps));
  }

  std::vector<int> lane_steps;
  std::vector<int> steps;  // For each bit that counts a thread's own.
  std::vector<int> own_of_element;
};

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
        rows_(*schedule_.fragments, &Fragments::Place::row),
        columns_(*schedule_.fragments, &Fragments::Place::column),
        held_(source_, out, holding()) {
    for (const Attention::Dot& dot : attention_.dots)
      key_tiles_.push_back({dot.key, dot.depth, dot.depth, text("tile{}", key_tiles_.size()), "0"});
    for (const Attention::Sum& sum : attention_.sums()) {
      const std::optional<int> twin = attention_.dot_with(sum.values);
      if (twin && schedule_.width >= attention_.width) {
        values_.push_back(key_tiles_[*twin]);
        continue;
      }
      values_.push_back({sum.values, attention_.width, schedule_.width,
                         text("values{}", values_.size()), "width_first"});
      value_tiles_.push_back(values_.back());
    }
  }

  void write() {
    locate();
    for (std::size_t i = 0; i < attention_.dots.size(); ++i) load_queries(static_cast<int>(i));
    for (std::size_t i = 0; i < values_.size(); ++i)
      declare_zeros(text("sums{}", i), schedule_.width);
    held_.declare_softmax();
    out_.line("barrier();");
    out_.open("for (idx round = 0; round < rounds; ++round)");
    source_.locate_round("round");
    held_.begin_round();
    out_.open("for (idx some = 0; some < key_tiles; some += {})", warp_);
    out_.line("u32 seen = 0u;");
    out_.line("if (some + lane < key_tiles) seen = {};",
              job_.masks.empty() ? text("{}u", AttentionJob::kSomeVisible)
                                 : source_.visibility("query_tile", "some + lane"));
    out_.line("const u32 partly = ballot((seen & {}u) != 0u);", AttentionJob::kSomeHidden);
    out_.line("u32 left = ballot((seen & {}u) != 0u);", AttentionJob::kSomeVisible);
    fetch_next_keys();
    out_.open("while (left != 0u)");
    write_step();
    out_.close(3);
    for (std::size_t i = 0; i < values_.size(); ++i)
      take_apart(text("sums{}", i), text("sum{}", i), schedule_.width);
    held_.store();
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

  gpu::Holding holding() const {
    std::vector<int> distances;
    for (std::size_t bit = 0; bit < columns_.lane_steps.size(); ++bit) {
      if (columns_.lane_steps[bit] != 0) distances.push_back(1 << bit);
    }
    return {.rows = blocks_ * rows_.count(),
            .query = "query_first + corner + " + rows_.position("r", unit_),
            .column = columns_.position("c", unit_),
            .subscript = text("[c * {} + r]", blocks_ * rows_.count()),
            .distances = distances,
            .has_neighbours = !columns_.steps.empty() && columns_.steps[0] == 1};
  }

  std::string matrix_type(char use, const Tile& tile) const {
    return text("MATRIX_{0}({1}, {2}, {2})", use, attention_.operand(tile.vectors).dtype, unit_);
  }
  int packs_of(const Tile& tile) const {
    return static_cast<int>(
        ceil_div(std::int64_t{schedule_.keys} * (tile.pitch() - 1), schedule_.threads));
  }

  /// Of an element of the matrix in `column` and `block`, in an array such as `HeldScores` has.
  template <class Index>
  std::string position(std::string_view column, Index own_row, Index own_column) const {
    return text("(({} * {} + {}) * {} + block) * {} + {}", column, columns_.count(), own_column,
                blocks_, rows_.count(), own_row);
  }
  std::string position(std::string_view column, std::size_t element) const {
    return position(column, rows_.own_of_element[element], columns_.own_of_element[element]);
  }

  /// Declares an array of a thread's own elements.
  void take_apart(std::string_view matrices, std::string_view name, int columns) {
    const std::size_t elements = rows_.own_of_element.size();
    out_.line("f32 {}[{}];", name, blocks_ * columns / unit_ * elements);
    out_.open_unrolled("column", columns / unit_);
    out_.open_unrolled("block", blocks_);
    out_.line("const MATRIX_SUM({0}, {0}) one = {1}[column * {2} + block];", unit_, matrices,
              blocks_);
    for (std::size_t e = 0; e < elements; ++e)
      out_.line("{}[{}] = one[{}];", name, position("column", e), e);
    out_.close(2);
  }

  /// In an array of matrices, those of one column come together.
  void declare_zeros(std::string_view name, int columns) {
    out_.line("MATRIX_SUM({0}, {0}) {1}[{2}];", unit_, name, blocks_ * columns / unit_);
    out_.open_unrolled("j", blocks_ * columns / unit_);
    out_.line("{0}[j] = MATRIX_SUM({1}, {1})(0.0);", name, unit_);
    out_.close();
  }

  void locate() {
    source_.declare_sizes();
    out_.line("const i32 lane = thread % {0}, corner = thread / {0} * {1};", warp_,
              schedule_.team_queries);
    source_.locate_tile();
    for (const std::vector<Tile>* tiles : {&key_tiles_, &value_tiles_}) {
      for (const Tile& tile : *tiles) {
        out_.share("u32x4", tile.name, schedule_.keys * tile.pitch());
        out_.line("u32x4 {}_next[{}];", tile.name, packs_of(tile));
      }
    }
  }

  void for_packs(const Tile& tile) {
    const int run = tile.pitch() - 1;
    out_.open_unrolled("g", packs_of(tile));
    out_.line("const i32 line = (g * {0} + thread) / {1} % {2}, pack = (g * {0} + thread) % {1};",
              schedule_.threads, run, schedule_.keys);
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

  void fetch_next_keys() {
    out_.open("if (left != 0u)");
    for (const Tile& tile : key_tiles_)
      fetch(tile, tile.vectors, true, text("(some + findLSB(left)) * {}", schedule_.keys));
    out_.close();
  }

  /// They pass through the keys' tile.
  void load_queries(int dot) {
    const Tile& tile = key_tiles_[dot];
    const auto steps = static_cast<int>(ceil_div(tile.length, unit_));
    out_.line("{} queries{}[{}];", matrix_type('A', tile), dot, blocks_ * steps);
    out_.open("for (i32 first = 0; first < {}; first += {})", schedule_.queries, schedule_.keys);
    fetch(tile, attention_.dots[dot].query, false, "query_first + first");
    out_.line("barrier();");
    stash(tile);
    out_.line("barrier();");
    out_.open("if (corner / {0} * {0} == first)", schedule_.keys);
    out_.open_unrolled("j", blocks_ * steps);
    out_.line(
        "MATRIX_LOAD(queries{0}[j], {1}, (corner - first + j / {2} * {3}) * {4} + j % {2} * {5}, "
        "{4}, false);",
        dot, tile.name, steps, unit_, tile.pitch(), unit_ / 8);
    out_.close(3);
  }

  /// Each barrier both publishes one kind of tile, and tells that all have done with the other.
  void write_step() {
    out_.line("const i32 bit = findLSB(left);");
    out_.line("const idx key_first = (some + bit) * {};", schedule_.keys);
    out_.line("left &= left - 1u;");
    if (value_tiles_.size() < values_.size()) out_.line("barrier();");
    for (const Tile& tile : key_tiles_) stash(tile);
    out_.line("barrier();");
    for (const Tile& tile : value_tiles_) fetch(tile, tile.vectors, true, "key_first");
    if (value_tiles_.empty()) fetch_next_keys();
    for (std::size_t i = 0; i < attention_.dots.size(); ++i) multiply_dot(static_cast<int>(i));
    held_.write_weights("(partly >> bit & 1u) == 0u", [](kernel::Value) { return std::string(); });
    if (attention_.normalises) rescale_sums();
    if (!value_tiles_.empty()) {
      for (const Tile& tile : value_tiles_) stash(tile);
      out_.line("barrier();");
      fetch_next_keys();
    }
    for (std::size_t i = 0; i < values_.size(); ++i) multiply_values(static_cast<int>(i));
  }

  void multiply_dot(int dot) {
    const Tile& tile = key_tiles_[dot];
    const auto steps = static_cast<int>(ceil_div(tile.length, unit_));
    declare_zeros(text("dots{}", dot), schedule_.keys);
    out_.open_unrolled("step", steps);
    out_.open_unrolled("c", schedule_.keys / unit_);
    out_.line("{} right;", matrix_type('B', tile));
    out_.line("MATRIX_LOAD(right, {}, c * {} + step * {}, {}, true);", tile.name,
              unit_ * tile.pitch(), unit_ / 8, tile.pitch());
    multiply_add(text("dots{}", dot), text("queries{}[r * {} + step]", dot, steps));
    out_.close(2);
    take_apart(text("dots{}", dot), text("dot{}", dot), schedule_.keys);
  }

  void rescale_sums() {
    out_.open_unrolled("block", blocks_);
    out_.line("MATRIX_SUM({0}, {0}) scale = MATRIX_SUM({0}, {0})(0.0);", unit_);
    for (std::size_t e = 0; e < rows_.own_of_element.size(); ++e)
      out_.line("scale[{}] = kept[block * {} + {}];", e, rows_.count(), rows_.own_of_element[e]);
    out_.open_unrolled("c", schedule_.width / unit_);
    out_.line("sums0[c * {0} + block] = sums0[c * {0} + block] * scale;", blocks_);
    out_.close(2);
  }

  /// By `right`, for the column `c` of matrices.
  void multiply_add(std::string_view sums, std::string_view left) {
    out_.open_unrolled("r", blocks_);
    out_.line("{0}[c * {1} + r] = MATRIX_MULTIPLY_ADD({2}, right, {0}[c * {1} + r]);", sums,
              blocks_, left);
    out_.close();
  }

  void multiply_values(int sum) {
    const Tile& tile = values_[sum];
    out_.open_unrolled("step", schedule_.keys / unit_);
    out_.line("{} weights[{}];", matrix_type('A', tile), blocks_);
    out_.open_unrolled("block", blocks_);
    schedule_.fragments->left_elements.empty() ? exchange_weights(sum) : convert_weights(sum);
    out_.close();
    out_.open_unrolled("c", schedule_.width / unit_);
    out_.line("{} right;", matrix_type('B', tile));
    out_.line("MATRIX_LOAD(right, {}, step * {} + c * {}, {}, false);", tile.name,
              unit_ * tile.pitch(), unit_ / 8, tile.pitch());
    multiply_add(text("sums{}", sum), "weights[r]");
    out_.close(2);
  }

  void convert_weights(int sum) {
    const std::vector<int>& elements = schedule_.fragments->left_elements;
    const DType dtype = attention_.dtype();
    out_.line("{0} one = {0}(0.0);", matrix_type('A', values_[sum]));
    for (std::size_t e = 0; e < elements.size(); ++e) {
      std::string weight = text("score{}[{}]", sum, position("step", elements[e]));
      if (schedule_.fragments->truncates) weight = text("plus_half_step_{}({})", dtype, weight);
      out_.line("one[{}] = {}_t({});", e, dtype, weight);
    }
    out_.line("weights[block] = one;");
  }

  /// Where other threads hold them as an operand, they go through shared memory.
  void exchange_weights(int sum) {
    out_.share("u16", "exchanged", schedule_.queries * unit_);
    out_.line("warp_barrier();");
    out_.open_unrolled("r", rows_.count());
    out_.open_unrolled("c", columns_.count());
    out_.line("exchanged[(corner + {}) * {} + {}] = u16(narrow_{}(score{}[{}]));",
              rows_.position("r", unit_), unit_, columns_.position("c", unit_), attention_.dtype(),
              sum, position("step", 'r', 'c'));
    out_.close(2);
    out_.line("warp_barrier();");
    out_.line("MATRIX_LOAD(weights[block], exchanged, corner * {0}, {0}, false);", unit_);
  }

  AttentionSource source_;
  gpu::Source& out_;
  const AttentionJob& job_;
  const Attention& attention_;
  const AttentionSchedule& schedule_;
  int unit_;
  int warp_;
  int blocks_;  // Of the unit's rows, in a warp's queries.
  Side rows_;
  Side columns_;
  gpu::HeldScores held_;
  std::vector<Tile> key_tiles_;    // For each dot.
  std::vector<Tile> value_tiles_;  // For the values that are no dot's keys.
  std::vector<Tile> values_;       // For each sum, of either kind.
};

struct Candidate {
  int queries;
  int keys;
  int blocks;  // Of the unit's rows, in a warp's queries. Two halve its loads of keys.
};

/// The fastest first.
constexpr auto kCandidates = std::to_array<Candidate>({
    {128, 64, 2},
    {128, 64, 1},
    {128, 32, 1},
    {64, 64, 1},
    {64, 32, 1},
    {32, 16, 1},
});

/// Those take so many registers that a processor has room for only one larger block.
constexpr int kMaxQueriesForTwoDots = 64;

/// Words that a thread may hold of queries, scores and sums.
constexpr std::int64_t kMaxRegisters = 192;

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
  std::int64_t held = 0;  // Words for each query.
  int pitches = 0;
  for (const Attention::Sum& sum : attention.sums()) {
    held += width;
    if (!attention.dot_with(sum.values) || width < attention.width) pitches += pitch_of(width);
  }
  for (const Attention::Dot& dot : attention.dots) {
    if (!has_unit(attention.operand(dot.key).dtype)) return std::nullopt;
    held += dot.depth / 2;
    pitches += pitch_of(dot.depth);
  }
  if (!limits.has_ballots || !has_unit(attention.dtype()) || (side != 8 && side != 16))
    return std::nullopt;
  const Fragments* fragments = limits.units.find_fragments(attention.dtype());
  if (fragments == nullptr) return std::nullopt;

  std::optional<AttentionSchedule> schedule;
  for (const auto [queries, keys, blocks] : kCandidates) {
    if (attention.dots.size() > 1 && queries > kMaxQueriesForTwoDots) continue;
    const int team = blocks * side;
    const int threads = queries / team * limits.warp;
    const int exchanged = fragments->left_elements.empty() ? 2 * queries * side : 0;
    if (16 * keys * pitches + exchanged > limits.shared_bytes || threads > limits.max_threads)
      continue;
    schedule = {.queries = queries,
                .keys = keys,
                .width = width,
                .threads = threads,
                .unit_side = side,
                .fragments = fragments,
                .team_queries = team};
    if ((held + keys * std::ssize(attention.dots)) * team / limits.warp <= kMaxRegisters)
      return schedule;
  }
  // One sum spills its registers; two are better apart.
  return attention.second ? std::nullopt : schedule;
}

void write_attention(gpu::Source& out, const AttentionJob& job) {
  AttentionWriter(out, job).write();
}

}  // namespace plait::vulkan
