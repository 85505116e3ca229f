#include "backend/cpu/attention/score_scheduler.h"

#include "base/arithmetic.h"

namespace plait::cpu::attention {
namespace {

using Kind = Node::Kind;
constexpr int kNone = Node::kNone;

constexpr std::int64_t kWidestItem = 8;

bool is_of_strip(const Node& node) {
  return node.level == Level::pair || (node.kind == Kind::expand && node.level == Level::key);
}

std::int64_t elements_of_strip(const Geometry& geometry) {
  const std::int64_t rows = geometry.has_few_queries ? geometry.queries : kStripRows;
  return round_up(rows * geometry.loops.columns, kBlock);
}

}  // namespace

ScoreScheduler::ScoreScheduler(const Geometry& geometry, ScoreCode& code)
    : code_(code),
      nodes_(code.nodes),
      row_side_(geometry.has_few_queries ? Level::query : Level::key),
      strip_bytes_(elements_of_strip(geometry) * kWidestItem + kPadding) {}

void ScoreScheduler::schedule(int first, std::array<int, 2> results) {
  count_uses(results);
  for (int i = first; i <= results.back(); ++i) {
    if (nodes_[i].kind != Kind::link || uses_[i] == 0) continue;
    const int held = nodes_[i].args[0];
    nodes_[held].is_chained = nodes_[held].kind == Kind::link && uses_[held] == 1;
  }
  std::vector<int>& steps = code_.per_strip.emplace_back();
  for (int i = 0; i <= results.back(); ++i) {
    Node& node = nodes_[i];
    if (uses_[i] == 0 || node.kind == Kind::dot || node.is_chained) continue;
    if (!is_of_strip(node)) {
      if (node.home == kNone) place_lasting(i);
      continue;
    }
    // A score that is the first dot product is in its place already.
    if (node.home != kNone && node.home == nodes_[node.args[0]].home) continue;
    steps.push_back(i);
    if (node.home == kNone) node.home = take_strip();
    release_arguments(node);
  }
}

void ScoreScheduler::count_uses(std::array<int, 2> results) {
  uses_.assign(nodes_.size(), 0);
  for (const int result : results) {
    if (result != kNone) ++uses_[result];
  }
  for (int i = results.back(); i >= 0; --i) {
    for (const int arg : nodes_[i].args) {
      if (arg != kNone && uses_[i] > 0) ++uses_[arg];
    }
  }
}

std::int64_t ScoreScheduler::allocate(std::int64_t bytes) {
  code_.bytes += bytes;
  return code_.bytes - bytes;
}

void ScoreScheduler::place_lasting(int index) {
  Node& node = nodes_[index];
  (node.level == Level::key ? code_.per_keys : code_.per_queries).push_back(index);
  node.home = allocate(node.kind == Kind::expand ? strip_bytes_ : kMaxKeys * kWidestItem);
  if (node.kind != Kind::expand && node.level == row_side_) node.row_bytes = itemsize(node.dtype);
}

std::int64_t ScoreScheduler::take_strip() {
  if (spare_.empty()) return allocate(strip_bytes_);
  const std::int64_t home = spare_.back();
  spare_.pop_back();
  return home;
}

void ScoreScheduler::release_arguments(const Node& node) {
  for (const int arg : node.args) {
    if (arg == kNone) continue;
    const Node& input = nodes_[arg];
    if (input.is_chained) {
      release_arguments(input);
    } else if (--uses_[arg] == 0 && is_of_strip(input) && input.kind != Kind::dot) {
      spare_.push_back(input.home);
    }
  }
}

}  // namespace plait::cpu::attention
