// An order of contraction, in a form that is cheap to change.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "einsum/network.h"

namespace plait::ein {

/// The two nodes that each step contracts. The inputs are the first nodes, and step `i` makes node
/// `leaves + i`.
using Steps = std::vector<std::array<int, 2>>;

/// Sets of labels are arrays of `words()` of these.
using Word = std::uint64_t;

/// Gives the element count of a set of labels.
class Extents {
 public:
  explicit Extents(std::span<const std::int64_t> sizes);

  int words() const { return static_cast<int>(powers_.size()); }

  /// Of the labels that either set has.
  double of(const Word* a, const Word* b) const;

 private:
  std::vector<double> sizes_;
  std::vector<std::vector<double>> powers_;  // For each word whose labels have one extent.
};

/// Once it has been changed, its nodes are in no order, but the root is still the last.
class Tree {
 public:
  Tree(const Network& network, const Extents& extents, const Steps& steps);

  int leaves() const { return leaves_; }
  int root() const { return 2 * leaves_ - 2; }
  bool is_leaf(int node) const { return node < leaves_; }
  const Extents& extents() const { return *extents_; }

  const std::array<int, 2>& children(int node) const { return steps_[node - leaves_]; }
  /// The labels that a node's tensor has.
  const Word* legs(int node) const { return &legs_[static_cast<std::size_t>(node) * words_]; }
  double size(int node) const { return extents_->of(legs(node), legs(node)); }
  /// The multiplications of a node's own step, and of all steps.
  double cost(int node) const { return costs_[node - leaves_]; }
  double cost() const;

  /// Makes `node` the contraction of two others. Its parent's cost is for the caller to renew.
  void set(int node, std::array<int, 2> pair, const Word* own_legs, double own_cost);

  /// Depth first, and the hungrier branch first, which keeps the fewest elements alive.
  Steps steps() const;

 private:
  const Extents* extents_;
  int leaves_;
  int words_;
  Steps steps_;
  std::vector<Word> legs_;
  std::vector<double> costs_;
};

inline bool has_label(const Word* set, int label) {
  return (set[label / 64] >> (label % 64) & 1U) != 0;
}

}  // namespace plait::ein
