#include "einsum/greedy.h"

#include <algorithm>
#include <queue>
#include <tuple>
#include <utility>

namespace plait::ein {
namespace {

/// Of the tensors that share a label, this many are looked at. All would take quadratic time.
constexpr std::size_t kMaxNeighbours = 24;

template <class... Fields>
using MinQueue =
    std::priority_queue<std::tuple<Fields...>, std::vector<std::tuple<Fields...>>, std::greater<>>;

/// The tensors that are left as a network is contracted.
class Remains {
 public:
  explicit Remains(const Network& network)
      : network_(network), holders_(network.sizes.size()), is_output_(network.sizes.size()) {
    for (const int label : network.output) is_output_[label] = true;
    for (Legs legs : network.inputs) {
      std::ranges::sort(legs);
      add(std::move(legs));
    }
  }

  int nodes() const { return static_cast<int>(legs_.size()); }
  bool is_left(int node) const { return is_left_[node]; }
  bool is_output(int label) const { return is_output_[label]; }
  const Legs& legs(int node) const { return legs_[node]; }
  double size(int node) const { return sizes_[node]; }
  const std::vector<int>& holders(int label) const { return holders_[label]; }
  std::span<const int> some_holders(int label) const {
    return std::span(holders_[label]).last(std::min(holders_[label].size(), kMaxNeighbours));
  }
  const Steps& steps() const { return steps_; }

  double size_of_product(int a, int b) const {
    double size = 1;
    for_kept(a, b, [&](int label) { size *= static_cast<double>(network_.sizes[label]); });
    return size;
  }

  int contract(int a, int b) {
    Legs kept;
    for_kept(a, b, [&](int label) { kept.push_back(label); });
    for (const int node : {a, b}) {
      is_left_[node] = false;
      for (const int label : legs_[node]) std::erase(holders_[label], node);
    }
    steps_.push_back({a, b});
    return add(std::move(kept));
  }

  /// The smallest two each time.
  int contract_all(const std::vector<int>& group) {
    MinQueue<double, int> queue;
    for (const int node : group) queue.emplace(size(node), node);
    while (true) {
      const int a = std::get<1>(queue.top());
      queue.pop();
      if (queue.empty()) return a;
      const int product = contract(a, std::get<1>(queue.top()));
      queue.pop();
      queue.emplace(size(product), product);
    }
  }

  std::vector<int> left() const {
    std::vector<int> all;
    for (int node = 0; node < nodes(); ++node) {
      if (is_left(node)) all.push_back(node);
    }
    return all;
  }

  Steps finish() && {
    contract_all(left());
    return std::move(steps_);
  }

 private:
  int add(Legs legs) {
    for (const int label : legs) holders_[label].push_back(nodes());
    sizes_.push_back(network_.size_of(legs));
    is_left_.push_back(true);
    legs_.push_back(std::move(legs));
    return nodes() - 1;
  }

  template <class Each>
  void for_kept(int a, int b, const Each& each) const {
    auto x = legs_[a].begin();
    auto y = legs_[b].begin();
    while (x != legs_[a].end() || y != legs_[b].end()) {
      if (y == legs_[b].end() || (x != legs_[a].end() && *x < *y)) {
        each(*x++);
      } else if (x == legs_[a].end() || *y < *x) {
        each(*y++);
      } else {
        if (is_output_[*x] || holders_[*x].size() > 2) each(*x);
        ++x;
        ++y;
      }
    }
  }

  const Network& network_;
  std::vector<Legs> legs_;  // Sorted.
  std::vector<double> sizes_;
  std::vector<bool> is_left_;
  std::vector<std::vector<int>> holders_;
  std::vector<bool> is_output_;
  Steps steps_;
};

/// Finite, so that sizes which have overflowed still subtract.
double bounded(double size) { return std::min(size, 1e300); }

}  // namespace

Steps greedy_order(const Network& network, double weight, double noise, Dice& dice) {
  Remains remains(network);
  MinQueue<double, int, int> pairs;
  std::vector<int> paired_with(2 * network.inputs.size(), -1);
  const auto add_pairs = [&](int node) {
    for (const int label : remains.legs(node)) {
      const std::vector<int>& holders = remains.holders(label);
      const auto own = std::ranges::lower_bound(holders, node);
      for (const int other :
           std::span(own - std::min<std::size_t>(own - holders.begin(), kMaxNeighbours), own)) {
        if (std::exchange(paired_with[other], node) == node) continue;
        const double growth = bounded(remains.size_of_product(node, other)) -
                              weight * bounded(remains.size(node) + remains.size(other));
        const double score = std::copysign(std::log1p(std::abs(growth)), growth);
        pairs.emplace(score - noise * dice.gumbel(), other, node);
      }
    }
  };
  for (int leaf = 0; leaf < network.leaves(); ++leaf) add_pairs(leaf);
  while (!pairs.empty()) {
    const auto [score, a, b] = pairs.top();
    pairs.pop();
    if (remains.is_left(a) && remains.is_left(b)) add_pairs(remains.contract(a, b));
  }
  return std::move(remains).finish();
}

Steps elimination_order(const Network& network, double noise, Dice& dice) {
  Remains remains(network);
  MinQueue<double, int, int> labels;
  std::vector<int> versions(network.sizes.size());
  std::vector<int> counted(network.sizes.size());
  int turn = 0;
  const auto add = [&](int label) {
    if (remains.is_output(label)) return;
    double size = 1;
    ++turn;
    for (const int node : remains.some_holders(label)) {
      for (const int other : remains.legs(node)) {
        if (std::exchange(counted[other], turn) != turn)
          size *= static_cast<double>(network.sizes[other]);
      }
    }
    labels.emplace(std::log(size) - noise * dice.gumbel(), label, ++versions[label]);
  };
  for (int label = 0; label < std::ssize(network.sizes); ++label) add(label);
  while (!labels.empty()) {
    const auto [score, label, version] = labels.top();
    labels.pop();
    if (version != versions[label] || remains.holders(label).size() < 2) continue;
    const std::vector<int> group = remains.holders(label);
    for (const int kept : remains.legs(remains.contract_all(group))) add(kept);
  }
  return std::move(remains).finish();
}

Simplified::Simplified(const Network& whole) : network(whole) {
  Remains remains(whole);
  // The smallest tensor that has all the labels of `node`, or -1.
  const auto host_of = [&](int node) {
    const Legs& legs = remains.legs(node);
    const int rarest =
        std::ranges::min(legs, {}, [&](int label) { return remains.holders(label).size(); });
    int host = -1;
    for (const int other : remains.some_holders(rarest)) {
      if (other == node || !std::ranges::includes(remains.legs(other), legs)) continue;
      if (host < 0 || remains.size(other) < remains.size(host)) host = other;
    }
    return host;
  };
  MinQueue<double, int> smallest;
  for (int leaf = 0; leaf < whole.leaves(); ++leaf) smallest.emplace(remains.size(leaf), leaf);
  while (!smallest.empty()) {
    const int node = std::get<1>(smallest.top());
    smallest.pop();
    const int host = remains.is_left(node) && !remains.legs(node).empty() ? host_of(node) : -1;
    if (host < 0) continue;
    const int product = remains.contract(node, host);
    smallest.emplace(remains.size(product), product);
  }
  first = remains.steps();
  nodes = remains.left();
  network.inputs.clear();
  for (const int node : nodes) network.inputs.push_back(remains.legs(node));
}

Steps Simplified::expand(const Steps& rest) const {
  Steps all = first;
  const auto renamed = [&](int node) {
    return node < network.leaves() ? nodes[node] : node + 2 * static_cast<int>(first.size());
  };
  for (const auto [a, b] : rest) all.push_back({renamed(a), renamed(b)});
  return all;
}

}  // namespace plait::ein
