#include "backend/gpu/linalg/dispatcher.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"

namespace plait::gpu::linalg {
namespace {

/// A larger block saves launches, and leaves more of the work to one team.
constexpr std::int64_t kBlockSide = 32;

/// Temporaries below this size are rounded up to a power of two, so that those of a loop fit the
/// same few blocks.
constexpr std::int64_t kMaxRoundedBytes = 16 * kMiB;

}  // namespace

std::int64_t power_of_two_from(std::int64_t count) {
  return static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(count));
}

void Dispatcher::run(const Routine& routine, const Grid& grid,
                     std::initializer_list<Operand> operands) const {
  interrupt_.check();
  if (grid.rows > 0 && grid.columns > 0) launch_(RoutineKernel(routine, grid, operands, limits_));
}

Matrix Dispatcher::temporary(DType dtype, std::int64_t batch, std::int64_t rows,
                             std::int64_t columns) {
  std::int64_t bytes = std::max(batch * rows * columns * itemsize(dtype), kKiB);
  bytes = bytes < kMaxRoundedBytes ? power_of_two_from(bytes) : bytes;
  const auto fitting = std::ranges::lower_bound(blocks_, bytes, {}, &Block::bytes);
  auto block = std::find_if(fitting, blocks_.end(),
                            [](const Block& each) { return each.memory.use_count() == 1; });
  if (block == blocks_.end()) {
    // The workspace owns it. The pointer only counts its views.
    block = blocks_.insert(fitting, {{workspace_(bytes), [](void* /*memory*/) {}}, bytes});
  }
  return Matrix::dense(block->memory, dtype, batch, rows, columns);
}

int Dispatcher::team_for(std::int64_t tasks, std::int64_t length) const {
  return std::min(large_team_for(tasks, length), limits_.usual_threads());
}

int Dispatcher::large_team_for(std::int64_t tasks, std::int64_t length) const {
  const std::int64_t enough = std::max(
      {std::int64_t{limits_.warp}, limits_.resident_threads / (2 * tasks), length / kMaxTurns});
  const std::int64_t team = power_of_two_from(std::min(enough, ceil_div(length, 2)));
  // Each size of block is compiled apart.
  return team > limits_.usual_threads() ? limits_.max_threads : static_cast<int>(team);
}

std::int64_t Dispatcher::block_side(DType dtype) const {
  const int room = limits_.shared_bytes - limits_.max_threads * itemsize(real_type(dtype));
  std::int64_t side = kBlockSide;
  while ((side + 1) * (side + 1) * itemsize(dtype) > room) side /= 2;
  return side;
}

}  // namespace plait::gpu::linalg
