#include "backend/cpu/attention/worker.h"

#include <algorithm>

#include "backend/cpu/scratch.h"

namespace plait::cpu::attention {
namespace {

constexpr std::int64_t kNoSegment = -1;

/// So many tiles are summed before they join the total, which keeps the error of long rows down.
/// Fewer take more merges.
constexpr std::int64_t kTilesSummedApart = 32;

template <class T>
std::byte* bytes(T* numbers) {
  return reinterpret_cast<std::byte*>(numbers);
}

}  // namespace

template <class T>
Worker<T>::Worker(const Job& job)
    : job_(job),
      geometry_(job.geometry),
      origins_(geometry_.kernel.formula.operands.size()),
      machine_(geometry_, job.code, origins_),
      bounds_(geometry_, job.code, job.masks, machine_, origins_),
      products_(geometry_, origins_) {}

template <class T>
void Worker<T>::begin(std::int64_t entry, std::int64_t first_query) {
  entry_ = entry;
  segment_ = kNoSegment;
  block_ = {first_query, std::min(geometry_.tile_queries, geometry_.queries - first_query)};
}

template <class T>
void Worker<T>::seek(std::int64_t tile) {
  const std::int64_t segment = tile / job_.tiles_per_segment();
  block_.first_key = tile % job_.tiles_per_segment() * geometry_.tile_keys;
  block_.keys = std::min(geometry_.tile_keys, geometry_.keys - block_.first_key);
  if (segment != segment_) {
    segment_ = segment;
    geometry_.find_origins(entry_, segment, origins_);
    machine_.begin_queries(block_);
    products_.begin_queries(block_);
  }
  machine_.begin_keys(block_);
}

template <class T>
bool Worker<T>::hides_last_keys() {
  seek(job_.tiles() - 1);
  return bounds_.look_at(block_).is_hidden;
}

template <class T>
void Worker<T>::gather(const RunningSums<T>& sums, std::int64_t first, std::int64_t end) {
  thread_local Scratch scratch;
  const RunningSums<T> more = sums_at(scratch.reserve<T>(RunningSums<T>::size(geometry_)));
  for (std::int64_t tile = first; tile < end; tile += kTilesSummedApart) {
    const RunningSums<T>& own = tile == first ? sums : more;
    own.clear();
    sweep(own, tile, std::min(tile + kTilesSummedApart, end), Pass::fast);
    if (tile > first) sums.merge(more);
  }
}

template <class T>
void Worker<T>::sweep(const RunningSums<T>& sums, std::int64_t first, std::int64_t end, Pass pass) {
  for (std::int64_t tile = first; tile < end; ++tile) {
    job_.interrupt.check();
    seek(tile);
    const Block part = compute_scores(pass);
    if (part.keys == 0) continue;
    if (geometry_.kernel.normalises) weigh(sums, part, pass);
    std::byte* const weights = machine_.tile(0, part);
    if (geometry_.kernel.factor) {
      const Link factors{Link::Kind::multiply, machine_.tile(ScoreCode::kFactorTile, part),
                         geometry_.loops.columns};
      geometry_.loops.combine(weights, weights, factors, geometry_.rows_of(part));
    }
    for (std::size_t i = 0; i < geometry_.sums.size(); ++i) {
      products_.add_values(geometry_.sums[i].values, part,
                           i == 0 ? weights : machine_.tile(ScoreCode::kFactorTile, part),
                           sums.sum(i), pass == Pass::careful);
    }
  }
}

template <class T>
Block Worker<T>::compute_scores(Pass pass) {
  const Visibility whole = bounds_.look_at(block_);
  if (whole.is_hidden && job_.skips_hidden) return {};
  const std::int64_t length = geometry_.has_few_queries ? block_.keys : kStripRows;
  const auto keys_between = [&](std::int64_t first, std::int64_t end) {
    return Block{block_.first_query, block_.queries, block_.first_key + first * length,
                 std::min(end * length, block_.keys) - first * length};
  };
  std::int64_t first = 0;
  std::int64_t end = ceil_div(block_.keys, length);
  std::array<Visibility, kMaxKeys / kStripRows> strips;
  for (std::int64_t i = 0; i < end; ++i)
    strips[i] = whole.is_settled || end == 1 ? whole : bounds_.look_at(keys_between(i, i + 1));
  while (job_.skips_hidden && first < end && strips[first].is_hidden) ++first;
  while (job_.skips_hidden && first < end && strips[end - 1].is_hidden) --end;
  if (first == end) return {};

  const Block part = keys_between(first, end);
  for (int dot = 0; dot < std::ssize(geometry_.kernel.dots); ++dot)
    products_.compute_dots(dot, job_.code.dot_scales[dot], part, machine_.tile(dot, part));
  for (std::int64_t i = first; i < end; ++i) {
    const std::size_t variant = pass == Pass::fast ? job_.code.first_fast + strips[i].clear : 0;
    machine_.run(variant, keys_between(i, i + 1));
  }
  return part;
}

template <class T>
Link Worker<T>::by_query(Link::Kind kind, const T* operand) const {
  const bool is_down = geometry_.has_few_queries;
  return {kind, reinterpret_cast<const std::byte*>(operand), is_down ? 1 : 0, is_down};
}

template <class T>
void Worker<T>::weigh(const RunningSums<T>& sums, const Block& part, Pass pass) {
  const AttentionLoops& loops = geometry_.loops;
  std::byte* const scores = machine_.tile(0, part);
  const std::int64_t rows = geometry_.rows_of(part);
  if (pass == Pass::careful) {
    std::byte* const spare = machine_.tile(1, part);
    geometry_.loops.combine(spare, scores, by_query(Link::Kind::subtract, statistics_.data()),
                            rows);
    const Source shifted{spare, kBlock};
    find_maths(kernel::Op::exp, geometry_.dtype)(scores, shifted, shifted, shifted,
                                                 ceil_div(rows * loops.columns, kBlock));
    geometry_.loops.combine(scores, scores, by_query(Link::Kind::multiply, &statistics_[kMaxKeys]),
                            rows);
    return;
  }
  for (std::int64_t row = 0; row < rows && geometry_.has_few_queries; ++row) {
    T* const start = reinterpret_cast<T*>(scores) + row * loops.columns;
    std::fill(start + part.keys, start + loops.columns, RunningSums<T>::kNever);
  }
  const auto softmax = geometry_.has_few_queries ? loops.softmax_of_rows : loops.softmax_of_columns;
  softmax(scores, rows, {bytes(sums.highest), bytes(sums.total), bytes(factors_.data())});
  sums.scale(factors_.data());
}

template <class T>
void Worker<T>::finish(const RunningSums<T>& sums) {
  const kernel::Attention& kernel = geometry_.kernel;
  const std::int64_t queries = block_.queries;
  if (kernel.normalises) {
    for (std::int64_t i = 0; i < geometry_.tile_queries; ++i) {
      const bool is_empty = i >= queries || sums.total[i] == 0;
      statistics_[i] = is_empty ? 0 : sums.highest[i];
      statistics_[kMaxKeys + i] = is_empty ? 0 : 1 / sums.total[i];
    }
    sums.scale(&statistics_[kMaxKeys]);
  }
  // Zero times infinity may have made a NaN, or a sum overflowed before it was normalised.
  if ((kernel.zero_wins || kernel.normalises) && !sums.are_finite()) {
    sums.clear_sums();
    sweep(sums, 0, job_.tiles(), Pass::careful);
  }
  if (kernel.normalises && !kernel.zero_wins &&
      std::count(sums.total, sums.total + queries, 0) > 0) {
    for (std::int64_t i = 0; i < queries; ++i)
      factors_[i] = sums.total[i] == 0 ? std::numeric_limits<T>::quiet_NaN() : 1;
    sums.scale(factors_.data());
  }
  for (std::size_t i = 0; i < geometry_.sums.size(); ++i) {
    const Matrix results = products_.of_queries(geometry_.sums[i].result, kernel.width, block_);
    unpack(geometry_.has_few_queries ? results : results.transposed(), sums.sum(i));
  }
  if (kernel.has_statistics() && !geometry_.repeats(kernel.statistics.operand, entry_)) {
    unpack(products_.of_queries(kernel.statistics, 2, block_).transposed(),
           {bytes(statistics_.data()), geometry_.dtype, 2, queries, kMaxKeys, 1});
  }
}

template class Worker<float>;
template class Worker<double>;

}  // namespace plait::cpu::attention
