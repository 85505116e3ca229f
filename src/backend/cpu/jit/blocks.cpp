#include "backend/cpu/jit/blocks.h"

#include <algorithm>

#include "backend/cpu/simd/simd.h"

namespace plait::cpu::jit {
namespace {

constexpr Variable kNew = -1;

/// The instructions of so many vectors alternate, to hide each other's latency. That pays even
/// where their values then outnumber the registers: with two, a long formula takes up to twice as
/// long.
constexpr int kInterleaved = 4;

std::span<const Id> arguments(const Node& node) {
  return std::span(node.args).first(arity(node.code));
}

constexpr unsigned kAlong = 1;
constexpr unsigned kAcross = 2;

/// Whether each node varies along a run, across runs, or both.
std::vector<unsigned> variation_of(std::span<const Node> nodes, const Loop& loop) {
  std::vector<unsigned> varies;
  for (const Node& node : nodes) {
    unsigned ways = has_result(node.code) ? 0 : kAlong | kAcross;
    if (node.code == Code::load) {
      const Port& port = loop.ports[node.immediate];
      ways = (port.along ? kAlong : 0) | (port.across ? kAcross : 0);
    }
    for (const Id argument : arguments(node)) ways |= varies[argument];
    varies.push_back(ways);
  }
  return varies;
}

}  // namespace

Blocks::Blocks(const Loop& loop, int vector_bytes, int registers)
    : loop_(loop), lowered_(lower(loop)), nodes_(lowered_.code.nodes()), variables_(registers) {
  lanes_ = vector_bytes / std::max(std::ranges::max(nodes_, {}, &Node::width).width, 4);
  unrolled_ = kInterleaved * lanes_;
  for (const LoweredFold& fold : lowered_.folds) {
    if (!loop_.is_vertical) unrolled_ = std::max(unrolled_, lanes_of_fold(nodes_[fold.term].width));
  }
  find_times();
  find_lasting();
  for (const LoweredFold& fold : lowered_.folds) {
    std::vector<Variable>& own = accumulators_.emplace_back(accumulators(fold, unrolled_));
    std::ranges::generate(own, [&] { return variables_.lasting(); });
  }
}

void Blocks::find_times() {
  const std::vector<unsigned> varies = variation_of(nodes_, loop_);
  std::vector<bool> is_needed(nodes_.size());
  for (const LoweredFold& fold : lowered_.folds) is_needed[fold.term] = true;
  const unsigned innermost = loop_.is_vertical ? kAcross : kAlong;
  times_.assign(nodes_.size(), When::never);
  for (std::size_t id = nodes_.size(); id-- > 0;) {
    if ((!is_needed[id] && has_result(nodes_[id].code)) || nodes_[id].code == Code::constant)
      continue;
    for (const Id argument : arguments(nodes_[id])) is_needed[argument] = true;
    times_[id] = varies[id] == 0                 ? When::prologue
                 : (varies[id] & innermost) == 0 ? When::begin
                 : varies[id] == kAcross         ? When::shared
                                                 : When::body;
  }
}

void Blocks::find_lasting() {
  lasts_.resize(nodes_.size());
  const auto read_at = [&](When when, Id id) {
    if (times_[id] != when && (times_[id] == When::prologue || times_[id] == When::begin))
      lasts_[id] = true;
  };
  for (std::size_t id = 0; id < nodes_.size(); ++id) {
    if (times_[id] == When::never) continue;
    for (const Id argument : arguments(nodes_[id])) read_at(times_[id], argument);
  }
  for (const LoweredFold& fold : lowered_.folds) read_at(When::body, fold.term);

  slices_.assign(slices(unrolled_) + 1, Slice(nodes_.size(), kNew));
  for (std::size_t id = 0; id < nodes_.size(); ++id) {
    Variable variable = kNew;
    if (nodes_[id].code == Code::constant) {
      variable = variables_.constant(static_cast<int>(constants_.size()));
      constants_.push_back(nodes_[id]);
    }
    const bool is_by_lane = loop_.is_vertical && times_[id] == When::begin;
    for (int s = 0; s < std::ssize(slices_); ++s) {
      if (lasts_[id] && s < (is_by_lane ? kInterleaved : 1)) variable = variables_.lasting();
      slices_[s][id] = variable;
    }
  }
}

int Blocks::accumulators(const LoweredFold& fold, int count) const {
  return slices(loop_.is_vertical ? count
                                  : std::min(count, lanes_of_fold(nodes_[fold.term].width)));
}

Variable Blocks::compute(Block& block, Id id, const Slice& slice, int lanes, Variable out,
                         int position) {
  const Node& node = nodes_[id];
  const int argument_width = arity(node.code) > 0 ? nodes_[node.args[0]].width : node.width;
  if (out == kNew) out = variables_.temporary();
  block.push_back({node.code,
                   node.width,
                   argument_width,
                   lanes,
                   node.immediate,
                   position,
                   out,
                   {slice[node.args[0]], slice[node.args[1]], slice[node.args[2]]}});
  return out;
}

void Blocks::compute(Block& block, When when, int first_slice, int slices, int lanes) {
  for (Id id = 0; id < std::ssize(nodes_); ++id) {
    if (times_[id] != when) continue;
    for (int s = first_slice; s < first_slice + slices; ++s) {
      Variable& out = slices_[s][id];
      out = compute(block, id, slices_[s], lanes, lasts_[id] ? out : kNew, s * lanes_);
    }
    if (when != When::shared) continue;
    for (Slice& slice : slices_) slice[id] = slices_[0][id];
  }
}

/// A node that follows from a fold's placeholders and constants alone.
Variable Blocks::evaluate(Block& block, const LoweredFold& fold, Id id,
                          std::array<Variable, 2> given, int lanes, Variable out) {
  if (id == fold.first || id == fold.second) return given[id == fold.first ? 0 : 1];
  Slice& slice = slices_.back();
  if (nodes_[id].code == Code::constant) return slice[id];
  for (const Id argument : arguments(nodes_[id]))
    slice[argument] = evaluate(block, fold, argument, given, lanes, kNew);
  return compute(block, id, slice, lanes, out, 0);
}

Block Blocks::prologue() {
  Block block;
  compute(block, When::prologue, 0, 1, lanes_);
  return block;
}

Block Blocks::begin(int count) {
  Block block;
  const int lanes = std::min(count, lanes_);
  compute(block, When::begin, 0, loop_.is_vertical ? slices(count) : 1, lanes);
  for (std::size_t f = 0; f < lowered_.folds.size(); ++f) {
    const LoweredFold& fold = lowered_.folds[f];
    const int width = nodes_[fold.term].width;
    for (const Variable each : std::span(accumulators_[f]).first(accumulators(fold, count)))
      block.push_back({Code::copy, width, width, lanes, 0, 0, each, {slices_[0][fold.identity]}});
  }
  return block;
}

Block Blocks::body(int count) {
  Block block;
  const int lanes = std::min(count, lanes_);
  const int group = std::min(kInterleaved, slices(count));
  compute(block, When::shared, 0, 1, lanes);
  for (int first = 0; first < slices(count); first += group) {
    compute(block, When::body, first, group, lanes);
    for (int s = first; s < first + group; ++s) {
      for (std::size_t f = 0; f < lowered_.folds.size(); ++f) {
        const LoweredFold& fold = lowered_.folds[f];
        const Variable sum = accumulators_[f][s % accumulators(fold, count)];
        evaluate(block, fold, fold.merged, {sum, slices_[s][fold.term]}, lanes, sum);
      }
    }
  }
  return block;
}

Block Blocks::narrow(int count) {
  Block block;
  const int lanes = std::min(count, lanes_);
  for (std::size_t f = 0; f < lowered_.folds.size(); ++f) {
    const LoweredFold& fold = lowered_.folds[f];
    const int width = nodes_[fold.term].width;
    if (count >= lanes_of_fold(width)) continue;
    for (int s = 0; s < slices(count); ++s) {
      const Variable lower = accumulators_[f][s];
      const bool splits = count < lanes_;
      const Variable upper = splits ? variables_.temporary() : accumulators_[f][s + slices(count)];
      if (splits) block.push_back({Code::upper_half, width, width, lanes, 0, 0, upper, {lower}});
      evaluate(block, fold, fold.merged, {lower, upper}, lanes, lower);
    }
  }
  return block;
}

Block Blocks::resume(int count) {
  Block block;
  const int lanes = std::min(count, lanes_);
  for (std::size_t f = 0; f < lowered_.folds.size(); ++f) {
    const LoweredFold& fold = lowered_.folds[f];
    const int width = nodes_[fold.term].width;
    for (int s = 0; s < slices(count); ++s) {
      const Variable sum = accumulators_[f][s];
      const Variable earlier = variables_.temporary();
      const auto port = static_cast<std::uint64_t>(fold.port);
      block.push_back({Code::load, width, width, lanes, port, s * lanes_, earlier});
      evaluate(block, fold, fold.merged, {earlier, sum}, lanes, sum);
    }
  }
  return block;
}

Block Blocks::end(int count) {
  Block block;
  const int lanes = std::min(count, lanes_);
  for (std::size_t f = 0; f < lowered_.folds.size(); ++f) {
    const LoweredFold& fold = lowered_.folds[f];
    const int width = nodes_[fold.term].width;
    for (int s = 0; s < slices(count); ++s) {
      const Variable sum = accumulators_[f][s];
      const Variable result = evaluate(block, fold, fold.finished, {sum, sum}, lanes, kNew);
      const auto port = static_cast<std::uint64_t>(fold.port);
      block.push_back({Code::store, width, width, lanes, port, s * lanes_, 0, {result}});
    }
  }
  return block;
}

}  // namespace plait::cpu::jit
