#include "einsum/slicing.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "einsum/improve.h"

namespace plait::ein {
namespace {

/// The order is adapted after so many halvings, with this effort.
constexpr int kHalvingsPerReordering = 3;
constexpr int kWidth = 7;
constexpr double kSubtrees = 200;

/// With so many slices for each worker, one more or fewer matters little.
constexpr double kSlicesPerWorker = 8;
/// More slices have costs of their own, and so must promise to take under this share of the time.
constexpr double kWorthSpreading = 0.97;

/// The sizes and costs of a schedule's steps, within one slice.
class Account {
 public:
  Account(const Network& network, const Schedule& schedule)
      : pieces_(schedule.pieces), extents_(pieces_), tree_(network, extents_, schedule.steps) {
    for (std::size_t label = 0; label < pieces_.size(); ++label) {
      slices_ *= static_cast<double>(ceil_div(network.sizes[label], pieces_[label]));
    }
    for (int node = 0; node <= tree_.root(); ++node)
      sizes_.push_back(tree_.is_leaf(node) ? 0 : tree_.size(node));
  }

  Tree& tree() { return tree_; }

  Costs costs() const {
    Costs costs{tree_.cost() * slices_,
                std::max(std::ranges::max(sizes_), tree_.size(tree_.root())), 0, slices_};
    for_moments(-1, slices_ > 1, [&](double held) { costs.peak = std::max(costs.peak, held); });
    return costs;
  }

  /// The label whose halving removes the most excess for the work that it adds, or -1.
  int best_to_halve(double limit) const {
    const auto excess = [&](int halved) {
      double sum = 0;
      for_moments(halved, true,
                  [&](double held) { sum += held > limit ? std::log(held / limit) + 0.1 : 0; });
      return sum;
    };
    const double before = excess(-1);
    int best = -1;
    double best_score = 0;
    for (int label = 0; label < std::ssize(pieces_); ++label) {
      const double gain = pieces_[label] > 1 ? before - excess(label) : 0;
      if (gain <= 0) continue;
      // More slices cost something even where they repeat no work.
      const double score = gain / (repeated_by(label) / tree_.cost() + 0.02);
      if (score <= best_score) continue;
      best = label;
      best_score = score;
    }
    return best;
  }

  /// The multiplications of the steps that lack a label, which each of its pieces does again.
  double repeated_by(int label) const {
    double repeated = 0;
    for (int node = tree_.leaves(); node <= tree_.root(); ++node) {
      const auto [a, b] = tree_.children(node);
      if (!has_label(tree_.legs(a), label) && !has_label(tree_.legs(b), label))
        repeated += tree_.cost(node);
    }
    return repeated;
  }

 private:
  /// Calls `each` with the elements that are alive during each step, were `halved` cut in two.
  template <class Each>
  void for_moments(int halved, bool counts_result, const Each& each) const {
    const double share = halved < 0 ? 1
                                    : static_cast<double>(ceil_div(pieces_[halved], 2)) /
                                          static_cast<double>(pieces_[halved]);
    const auto size = [&](int node) {
      return sizes_[node] * (halved >= 0 && has_label(tree_.legs(node), halved) ? share : 1);
    };
    double held = 0;
    for (int node = tree_.leaves(); node <= tree_.root(); ++node) {
      if (node < tree_.root() || counts_result) held += size(node);
      each(held);
      held = std::max(held - size(tree_.children(node)[0]) - size(tree_.children(node)[1]), 0.0);
    }
  }

  std::vector<std::int64_t> pieces_;
  Extents extents_;
  Tree tree_;
  std::vector<double> sizes_;
  double slices_ = 1;
};

/// Cuts the label that adds the least work for the slices that it gives, into `parts` or as near as
/// it allows. Returns false if all are cut to single positions.
bool cut_cheapest(const Network& network, Schedule& schedule, std::int64_t parts) {
  Account account(network, schedule);
  const double cost = account.tree().cost();
  int best = -1;
  double least = std::numeric_limits<double>::infinity();
  // The largest extent wins a tie, which leaves the largest products.
  for (int label = static_cast<int>(schedule.pieces.size()) - 1; label >= 0; --label) {
    const std::int64_t piece = schedule.pieces[label];
    if (piece == 1) continue;
    const std::int64_t smaller = ceil_div(piece, parts);
    const double gain = static_cast<double>(ceil_div(network.sizes[label], smaller)) /
                        static_cast<double>(ceil_div(network.sizes[label], piece));
    const double repeated = account.repeated_by(label) / cost;
    const double kept = static_cast<double>(smaller) / static_cast<double>(piece);
    const double growth = gain * (repeated + (1 - repeated) * kept);
    const double score = std::log(growth) / std::log(std::max(gain, 1 + 1e-9));
    if (score >= least - 1e-9) continue;
    best = label;
    least = score;
  }
  if (best >= 0) schedule.pieces[best] = ceil_div(schedule.pieces[best], parts);
  return best >= 0;
}

}  // namespace

Costs costs_of(const Network& network, const Schedule& schedule) {
  return Account(network, schedule).costs();
}

void fit(std::string_view name, const Network& network, Schedule& schedule, double limit,
         bool may_reorder) {
  const Interrupt interrupt = Interrupt::current();
  for (int halvings = 1;; ++halvings) {
    interrupt.check();
    const Account account(network, schedule);
    const double peak = account.costs().peak;
    if (peak <= limit) return;
    const int label = account.best_to_halve(limit);
    if (label < 0) {
      fail<ValueError>("{}: no slicing meets a memory limit of {} elements; the least is {}", name,
                       limit, peak);
    }
    schedule.pieces[label] = ceil_div(schedule.pieces[label], 2);
    if (!may_reorder || halvings % kHalvingsPerReordering != 0) continue;
    Account sliced(network, schedule);
    if (sliced.costs().peak <= limit) return;
    reconfigure(sliced.tree(), kWidth, kSubtrees * moves_to_reconfigure(kWidth), interrupt);
    schedule.steps = sliced.tree().steps();
  }
}

void spread(const Network& network, Schedule& schedule, int workers) {
  if (schedule.steps.empty()) return;
  Schedule trial = schedule;
  double shortest = std::numeric_limits<double>::infinity();
  while (true) {
    const Costs costs = costs_of(network, trial);
    const double time = std::ceil(costs.slices / workers) * costs.flops / costs.slices;
    if (time < shortest * kWorthSpreading) {
      shortest = time;
      schedule.pieces = trial.pieces;
    }
    if (costs.slices >= kSlicesPerWorker * workers) return;
    const std::int64_t parts = workers / std::gcd(static_cast<int>(costs.slices), workers);
    if (parts == 1 || !cut_cheapest(network, trial, parts)) return;
  }
}

}  // namespace plait::ein
