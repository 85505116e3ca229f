// What the ways of writing an Attention's kernel share: its arguments, finding a block's tile, and
// the formula.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "backend/gpu/attention_schedule.h"
#include "backend/gpu/source.h"
#include "base/function_ref.h"
#include "kernel/masks.h"

namespace plait::gpu {

/// An Attention, with what a launch adds to it.
struct AttentionJob {
  kernel::Attention attention;
  AttentionSchedule schedule;
  std::vector<kernel::Mask> masks;

  /// For matrix units, whose results are redone if they are not finite: see
  /// `find_guarded_products`.
  std::vector<kernel::Value> shortcuts;

  /// If there are masks, an operand with a word for each tile of queries and of keys. Its last two
  /// axes count tiles.
  std::uint16_t table = 0;
  static constexpr unsigned kSomeVisible = 1;
  static constexpr unsigned kSomeHidden = 2;

  /// A word for each `kQueriesInFlag` queries and tile of the width, which is not zero if one of
  /// their results is not finite. Matrix units write them, and threads then redo those alone.
  kernel::Memory flags = nullptr;
  std::int64_t flagged_tiles = 0;  // Of the width.

  /// If keys are split: for each part and query, its sums, its highest score and its total weight.
  kernel::Memory parts = nullptr;

  bool is_wide() const;
  void add_to(kernel::Key& key) const;
  /// With `writes_table`, that is its only result.
  void collect(Arguments& arguments, bool writes_table = false) const;
};

class AttentionSource {
 public:
  using Vectors = kernel::Attention::Vectors;

  /// What a value of the formula changes with.
  enum class Level : std::uint8_t { neither, query, key, pair };

  /// With `is_quick`, the prelude has `quick_<op>` for exp, tanh, divide, minimum and maximum of
  /// floats, which err by much less than a 16-bit float is rounded.
  AttentionSource(Source& out, const AttentionJob& job, bool is_quick = false);

  const AttentionJob& job() const { return job_; }
  /// That of weights and sums.
  std::string_view type() const { return type_name(job_.attention.widest_float()); }

  /// Declares `queries` and `keys`, the counts of tiles, and how many `rounds` the other axes of
  /// the keys make.
  void declare_sizes();
  /// For a block that has one tile: declares its `batch`, `query_tile`, `width_tile`, and where
  /// they begin. Those with the most to do come first.
  void locate_tile();
  /// Declare the coordinates of one of the batch, and of a round.
  void locate_batch(std::string_view batch);
  void locate_round(std::string_view round);

  /// In elements. An empty coordinate counts as zero.
  std::string position(int operand, std::string_view query, std::string_view key,
                       bool in_round = true) const;
  std::string address(const Vectors& vectors, std::string_view query, std::string_view key,
                      std::string_view element, bool in_round = true) const;
  /// The table's word.
  std::string visibility(std::string_view query_tile, std::string_view key_tile) const;

  /// Limits what follows to the masks, or to the weights of a tile in which nothing is hidden.
  enum class Scope : std::uint8_t { weights, visible_weights, masks };
  void narrow_to(Scope scope);

  void write_uniforms();
  /// Arrays of `count` values, counted by `r` for queries and by `c` for keys, which `coordinate`
  /// may use. `staged` may give another source for a load.
  void write_lines(Level level, int count, std::string_view coordinate,
                   FunctionRef<std::string(kernel::Value)> staged);
  void write_lines(Level level, int count, std::string_view coordinate);
  /// The values for `r` and `c`, whose coordinates are given, as are the sums of the dots.
  void write_pair(std::string_view query, std::string_view key, std::span<const std::string> dots);
  std::string value(kernel::Value value) const;

  /// Declares `share`, which turns a query's sums into its results, from its `total` weight.
  void declare_share(std::string_view total);
  /// If there are any.
  void store_statistics(std::string_view query, std::string_view highest, std::string_view total);

  /// A statement. See `AttentionJob::flags`.
  std::string store_flag(std::string_view query, std::string_view flag) const;

 private:
  std::string computed(kernel::Value at, std::string_view query, std::string_view key) const;
  bool is_shortcut(kernel::Value value) const;
  const kernel::Mask* constant_mask(kernel::Value value) const;

  Source& out_;
  const AttentionJob& job_;
  const kernel::Program& formula_;
  /// Not what follows from positions alone: its rounding may decide what a mask hides.
  std::vector<bool> may_be_quick_;
  Scope scope_ = Scope::weights;
  std::vector<Level> levels_;
  std::vector<bool> is_needed_;
};

}  // namespace plait::gpu
