#include "einsum/tree.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace plait::ein {

Extents::Extents(std::span<const std::int64_t> sizes)
    : sizes_(sizes.begin(), sizes.end()), powers_(sizes.size() / 64 + 1) {
  for (std::size_t first = 0; first < sizes.size(); first += 64) {
    const auto own = sizes.subspan(first, std::min<std::size_t>(64, sizes.size() - first));
    if (std::ranges::count(own, own[0]) != std::ssize(own)) continue;
    std::vector<double>& powers = powers_[first / 64];
    powers.push_back(1);
    while (powers.size() <= own.size()) powers.push_back(powers.back() * sizes_[first]);
  }
}

double Extents::of(const Word* a, const Word* b) const {
  double size = 1;
  for (std::size_t word = 0; word < powers_.size(); ++word) {
    Word bits = a[word] | b[word];
    if (powers_[word].empty()) {
      for (; bits != 0; bits &= bits - 1) size *= sizes_[word * 64 + std::countr_zero(bits)];
    } else {
      // As std::popcount, which without the instruction is a call.
      bits -= bits >> 1 & 0x5555555555555555;
      bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
      size *= powers_[word][((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56];
    }
  }
  return size;
}

Tree::Tree(const Network& network, const Extents& extents, const Steps& steps)
    : extents_(&extents),
      leaves_(network.leaves()),
      words_(extents.words()),
      steps_(steps),
      legs_(static_cast<std::size_t>(root() + 1) * words_) {
  const auto word = [&](int node, int at) -> Word& {
    return legs_[static_cast<std::size_t>(node) * words_ + at];
  };
  for (int leaf = 0; leaf < leaves_; ++leaf) {
    for (const int label : network.inputs[leaf]) word(leaf, label / 64) |= Word{1} << (label % 64);
  }
  // First all the labels below each node; then only those that are also elsewhere.
  for (int node = leaves_; node < root(); ++node) {
    const auto [a, b] = children(node);
    for (int at = 0; at < words_; ++at) word(node, at) = word(a, at) | word(b, at);
  }
  for (const int label : network.output) word(root(), label / 64) |= Word{1} << (label % 64);
  costs_.resize(steps.size());
  for (int node = root(); node >= leaves_; --node) {
    const auto [a, b] = children(node);
    for (int at = 0; at < words_; ++at) {
      const Word needed = word(node, at) | (word(a, at) & word(b, at));
      word(a, at) &= needed;
      word(b, at) &= needed;
    }
    costs_[node - leaves_] = extents.of(legs(a), legs(b));
  }
}

double Tree::cost() const { return std::accumulate(costs_.begin(), costs_.end(), 0.0); }

void Tree::set(int node, std::array<int, 2> pair, const Word* own_legs, double own_cost) {
  steps_[node - leaves_] = pair;
  costs_[node - leaves_] = own_cost;
  if (own_legs != legs(node))
    std::copy_n(own_legs, words_, &legs_[static_cast<std::size_t>(node) * words_]);
}

Steps Tree::steps() const {
  // Each node comes before its children, and the `second` of those before the other.
  const auto top_down = [&](const auto& second) {
    std::vector<int> order;
    for (std::vector<int> open{root()}; !open.empty();) {
      const int node = open.back();
      open.pop_back();
      if (is_leaf(node)) continue;
      order.push_back(node);
      open.insert(open.end(), {children(node)[1 - second(node)], children(node)[second(node)]});
    }
    std::ranges::reverse(order);
    return order;
  };
  std::vector<double> held(root() + 1);
  std::vector<double> peak(root() + 1);
  const auto second = [&](int node) {
    const auto [a, b] = children(node);
    return peak[a] - held[a] >= peak[b] - held[b] ? 1 : 0;
  };
  for (const int node : top_down([](int /*node*/) { return 1; })) {
    const int late = children(node)[second(node)];
    const int early = children(node)[1 - second(node)];
    held[node] = size(node);
    peak[node] =
        std::max({peak[early], held[early] + peak[late], held[early] + held[late] + held[node]});
  }

  Steps ordered;
  std::vector<int> renamed(root() + 1);
  std::iota(renamed.begin(), renamed.end(), 0);
  for (const int node : top_down(second)) {
    renamed[node] = leaves_ + static_cast<int>(ordered.size());
    ordered.push_back({renamed[children(node)[0]], renamed[children(node)[1]]});
  }
  return ordered;
}

}  // namespace plait::ein
