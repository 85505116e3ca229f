#include "einsum/improve.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <utility>

namespace plait::ein {
namespace {

constexpr double kFinalColdness = 40;

/// Steps below this share of the whole cost are not worth reconfiguring.
constexpr double kNegligibleShare = 1e-4;

/// The best order of a few nodes, by dynamic programming over their subsets.
class Subtree {
 public:
  explicit Subtree(Tree& tree) : tree_(tree), words_(tree.extents().words()) {}

  /// True if it has found a cheaper order for the steps below `top`.
  bool improve(int top, int width) {
    const double before = open_up(top, width);
    if (operands_.size() < 3) return false;
    find_legs(top);
    const unsigned all = (1U << operands_.size()) - 1;
    best_.assign(all + 1, {});
    for (unsigned set = 1; set <= all; ++set) {
      if (!std::has_single_bit(set)) split(set, before * (1 - 1e-9));
    }
    if (best_[all].part == 0) return false;
    std::ranges::reverse(inner_);
    rebuild(all);
    return true;
  }

 private:
  struct Split {
    double cost = 0;
    unsigned part = 0;  // None if no split is under the bound.
  };

  Word* legs(unsigned set) { return &legs_[static_cast<std::size_t>(set) * words_]; }

  /// Takes apart the dearest steps, and returns what they cost.
  double open_up(int top, int width) {
    operands_ = {top};
    inner_.clear();
    double cost = 0;
    while (std::ssize(operands_) < width) {
      const auto dearest = std::ranges::max_element(
          operands_, {}, [&](int node) { return tree_.is_leaf(node) ? 0 : tree_.cost(node); });
      const int node = *dearest;
      if (tree_.is_leaf(node)) break;
      inner_.push_back(node);
      cost += tree_.cost(node);
      *dearest = tree_.children(node)[0];
      operands_.push_back(tree_.children(node)[1]);
    }
    return cost;
  }

  void find_legs(int top) {
    const unsigned all = (1U << operands_.size()) - 1;
    legs_.assign(static_cast<std::size_t>(all + 1) * words_, 0);
    for (unsigned set = 1; set <= all; ++set) {
      const Word* added = tree_.legs(operands_[std::countr_zero(set)]);
      for (int at = 0; at < words_; ++at) legs(set)[at] = legs(set & (set - 1))[at] | added[at];
    }
    for (unsigned set = 0; set <= all / 2; ++set) {
      for (int at = 0; at < words_; ++at) {
        const Word needed = tree_.legs(top)[at] | (legs(set)[at] & legs(all ^ set)[at]);
        legs(set)[at] &= needed;
        legs(all ^ set)[at] &= needed;
      }
    }
  }

  void split(unsigned set, double bound) {
    Split& best = best_[set];
    best.cost = bound;
    const double least = tree_.extents().of(legs(set), legs(set));
    const unsigned others = least < bound ? set & (set - 1) : 0;
    for (unsigned part = others; part != 0; part = (part - 1) & others) {
      const double below = best_[part].cost + best_[set ^ part].cost;
      if (below + least >= best.cost) continue;
      const double cost = below + tree_.extents().of(legs(part), legs(set ^ part));
      if (cost < best.cost) best = {cost, part};
    }
  }

  /// The old nodes serve again, the top one first.
  int rebuild(unsigned set) {
    if (std::has_single_bit(set)) return operands_[std::countr_zero(set)];
    const int node = inner_.back();
    inner_.pop_back();
    const unsigned part = best_[set].part;
    tree_.set(node, {rebuild(part), rebuild(set ^ part)}, legs(set),
              tree_.extents().of(legs(part), legs(set ^ part)));
    return node;
  }

  Tree& tree_;
  int words_;
  std::vector<int> operands_;
  std::vector<int> inner_;
  std::vector<Word> legs_;
  std::vector<Split> best_;
};

/// Tries ((a, b), c) as ((a, c), b).
void try_swap(Tree& tree, int node, double coldness, Dice& dice, std::vector<Word>& legs) {
  const std::uint64_t bits = dice.bits();
  int below = tree.children(node)[bits & 1U];
  int c = tree.children(node)[~bits & 1U];
  if (tree.is_leaf(below)) std::swap(below, c);
  if (tree.is_leaf(below)) return;
  const int a = tree.children(below)[bits >> 1 & 1U];
  const int b = tree.children(below)[~bits >> 1 & 1U];
  for (std::size_t at = 0; at < legs.size(); ++at) {
    legs[at] = (tree.legs(a)[at] | tree.legs(c)[at]) & (tree.legs(b)[at] | tree.legs(node)[at]);
  }
  const double first = tree.extents().of(tree.legs(a), tree.legs(c));
  const double second = tree.extents().of(legs.data(), tree.legs(b));
  const double ratio = (first + second) / (tree.cost(below) + tree.cost(node));
  if (ratio > 1 && std::pow(static_cast<float>(ratio), static_cast<float>(-coldness)) * 0x1p32F <=
                       static_cast<float>(bits >> 32)) {
    return;
  }
  tree.set(below, {a, c}, legs.data(), first);
  tree.set(node, {below, b}, tree.legs(node), second);
}

}  // namespace

void anneal(Tree& tree, double moves, double coldness, Dice& dice, const Interrupt& interrupt) {
  const auto sweeps = static_cast<std::int64_t>(moves / tree.leaves()) + 1;
  const double cooling = std::pow(kFinalColdness / coldness, 1 / static_cast<double>(sweeps));
  std::vector<Word> legs(tree.extents().words());
  Tree current = tree;
  double least = tree.cost();
  for (std::int64_t sweep = 0; sweep < sweeps; ++sweep, coldness *= cooling) {
    interrupt.check();
    for (int node = tree.leaves(); node <= tree.root(); ++node)
      try_swap(current, node, coldness, dice, legs);
    if (const double cost = current.cost(); cost < least) {
      least = cost;
      tree = current;
    }
  }
}

double moves_to_reconfigure(int width) { return std::pow(3, width) / 30 + std::pow(2, width) / 2; }

void reconfigure(Tree& tree, int width, double moves, const Interrupt& interrupt) {
  Subtree subtree(tree);
  if (width >= tree.leaves()) {
    subtree.improve(tree.root(), width);
    return;
  }
  std::vector<int> nodes(tree.leaves() - 1);
  std::iota(nodes.begin(), nodes.end(), tree.leaves());
  for (bool has_gained = true; std::exchange(has_gained, false);) {
    std::ranges::sort(nodes, std::greater(),
                      [&](int node) { return std::pair(tree.cost(node), node); });
    const double negligible = tree.cost() * kNegligibleShare;
    for (const int node : nodes) {
      if (tree.cost(node) < negligible) continue;
      interrupt.check();
      moves -= moves_to_reconfigure(width);
      if (moves < 0) return;
      has_gained |= subtree.improve(node, width);
    }
  }
}

}  // namespace plait::ein
