// One thread's work on blocks of queries.
#pragma once

#include <array>
#include <vector>

#include "backend/cpu/attention/mask_bounds.h"
#include "backend/cpu/attention/running_sums.h"
#include "base/interrupt.h"

namespace plait::cpu::attention {

/// What all threads share.
struct Job {
  const Geometry& geometry;
  std::span<const kernel::Mask> masks;
  const ScoreCode& code;
  bool skips_hidden;
  Interrupt interrupt;

  std::int64_t tiles_per_segment() const { return ceil_div(geometry.keys, geometry.tile_keys); }
  std::int64_t tiles() const { return geometry.segments * tiles_per_segment(); }
};

/// T is float or double. A thread may have one at a time.
template <class T>
class Worker {
 public:
  explicit Worker(const Job& job);

  /// Chooses the entry of the batch, and the queries, for the calls that follow.
  void begin(std::int64_t entry, std::int64_t first_query);
  RunningSums<T> sums_at(T* memory) const { return {geometry_, memory, block_.queries}; }

  /// Sets `sums` from the tiles of keys from `first` to before `end`, which are some.
  void gather(const RunningSums<T>& sums, std::int64_t first, std::int64_t end);
  /// Stores the results, given the sums from all keys.
  void finish(const RunningSums<T>& sums);

  bool hides_last_keys();

 private:
  /// The careful pass knows the statistics, and multiplies by the final weights.
  enum class Pass : std::uint8_t { fast, careful };

  void seek(std::int64_t tile);
  void sweep(const RunningSums<T>& sums, std::int64_t first, std::int64_t end, Pass pass);
  /// Gives the part of the current block that has scores, which may have no keys.
  Block compute_scores(Pass pass);
  void weigh(const RunningSums<T>& sums, const Block& part, Pass pass);
  Link by_query(Link::Kind kind, const T* operand) const;

  const Job& job_;
  const Geometry& geometry_;
  std::vector<std::int64_t> origins_;
  ScoreMachine machine_;
  MaskBounds bounds_;
  TileProducts products_;
  std::int64_t entry_ = 0;
  std::int64_t segment_ = 0;
  Block block_;
  alignas(kLine) std::array<T, kMaxKeys> factors_{};
  /// The highest scores, and then the reciprocals, with `kMaxKeys` elements each.
  alignas(kLine) std::array<T, 2 * kMaxKeys> statistics_{};
};

}  // namespace plait::cpu::attention
