#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/cpu/accumulator.h"
#include "backend/cpu/launch.h"
#include "backend/cpu/prefetcher.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/stream_writer.h"

namespace plait::cpu {

/// One thread's registers, and its place in the loop. All that it changes is aligned to cache
/// lines, so that it shares none with another thread's.
class alignas(kLine) TileMachine {
 public:
  /// Makes room for a launch.
  void reserve(const Launch& launch);

  /// Computes the launch's uniform values.
  void begin();

  /// Makes what it has stored visible to other threads.
  void publish();

  /// Does all the work of row tiles `first` up to `last`.
  void run_row_tiles(std::int64_t first, std::int64_t last);

  // The same in parts, for when threads share the length of one row tile.
  void seek_row_tile(std::int64_t tile);
  void run_row_section(std::size_t stage);
  void run_pass(std::size_t stage, std::int64_t first_piece, std::int64_t last_piece);
  /// Gives each machine the reductions of all, which have run consecutive parts of one pass.
  static void combine(std::span<TileMachine> machines, std::size_t stage);

 private:
  struct alignas(kLine) Register {
    Source value;
    std::byte* home = nullptr;
    // What a load last copied to `home`. It need not copy again while these stay the same.
    const std::byte* copied_from = nullptr;
    std::int64_t copied_shape = 0;
  };

  void seek(int first_axis, int last_axis, std::int64_t tile);
  void advance(int first_axis, int last_axis);
  void move_to(int axis, std::int64_t position);
  void count_tile();
  void join_pieces(const Section& pass, std::int64_t most);

  void run(const Section& section, bool by_element);
  std::int64_t offset_of(int operand) const;
  std::int64_t distance_to_next_tile(int operand) const;
  std::int64_t distance_ahead(int operand, int size) const;
  void expect_next_tile(const Step& step, const std::byte* current);
  std::span<const CopyAxis> box(int operand, bool by_element, bool to_memory);
  std::byte* place_of(const Step& step) const;
  const std::byte* whole_tile(const Step& step, int argument, std::int64_t count);

  void set_splat(const Step& step, const void* value);
  void index(const Step& step, bool by_element, std::int64_t count, std::int64_t* out);
  void load(const Step& step, bool by_element, std::int64_t count);
  void load_pairs(const Step& step, const std::byte* from, std::int64_t count);
  void gather(const Step& step, bool by_element, std::int64_t count);
  void gather_rows(const Step& step);
  void map(const Step& step, std::int64_t count);
  void expand(const Step& step);
  void reduce(const Step& step, std::int64_t count);
  void store(const Step& step, bool by_element, std::int64_t count);
  void loop(const FusedLoop& loop, bool by_element, std::int64_t count);
  void store_pairs(const Step& step, std::int64_t count);

  const Launch* launch_ = nullptr;
  Scratch scratch_;
  std::vector<Register> registers_;
  std::vector<Accumulator> accumulators_;
  std::array<std::byte*, 2> spare_{};
  Source real_parts_;  // That wait for the store of their imaginary ones.
  std::byte* pairs_ = nullptr;
  std::array<CopyAxis, max_rank> box_{};
  std::vector<jit::Cursor> cursors_;
  Prefetcher prefetcher_;
  std::vector<StreamWriter> writers_;  // For each operand, if any streams.

  Shape position_;                // The current tile's first point,
  Shape extents_;                 // and its extents.
  std::int64_t shape_stamp_ = 0;  // Changes whenever `extents_` does.
  std::int64_t rows_ = 1;
  std::int64_t length_ = 1;
  std::int64_t joined_ = 1;  // The pieces that the tile stands for.
};

}  // namespace plait::cpu
