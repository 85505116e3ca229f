// The search goes in rounds of independent trials, each round longer than the last. A trial anneals
// either the best order so far, or the best of a few fresh greedy ones.
#include "einsum/search.h"

#include <algorithm>
#include <chrono>
#include <optional>

#include "backend/cpu/thread_pool.h"
#include "base/arithmetic.h"
#include "einsum/greedy.h"
#include "einsum/improve.h"

namespace plait::ein {
namespace {

/// By default there is a move for so many multiplications: about a tenth of their time on two
/// cores.
constexpr double kFlopsPerMove = 4e4;
/// What writing an element of an intermediate, and reading it back, counts for.
constexpr double kFlopsPerElement = 100;
constexpr double kMaxMoves = 2e8;

/// Up to the first the best order is always found, and up to the second if the effort allows.
constexpr int kAlwaysExact = 7;
constexpr int kMaxExact = 14;

/// Fixed, so that a counted search does not depend on the number of threads.
constexpr int kTrials = 4;

constexpr double kMovesPerGreedyStep = 40;
constexpr double kFirstSweeps = 30;
/// No round takes more than this share of the whole effort, so that there are several fresh starts.
constexpr double kLargestRound = 0.2;

/// Of a trial's moves. The rest go to annealing.
constexpr double kGreedyShare = 0.2;
constexpr double kReconfiguringShare = 0.1;

/// After this many moves, annealing seldom gains another factor of `kReach`.
constexpr double kMovesToDespair = 4e6;
constexpr double kReach = 1e3;

/// Of the subtrees that are put in their best order.
constexpr int kWidth = 8;

double moves_worth(const Tree& tree) {
  double work = tree.cost();
  for (int node = tree.leaves(); node < tree.root(); ++node)
    work += kFlopsPerElement * tree.size(node);
  return std::min(work / kFlopsPerMove, kMaxMoves);
}

class Search {
 public:
  Search(const Network& network, const Extents& extents, const SearchOptions& options,
         const Peers& peers)
      : network_(network),
        extents_(extents),
        options_(options),
        peers_(peers),
        dice_(options.seed),
        best_(network, extents, greedy_order(network, 1, 0, dice_)) {}

  const Tree& best() const { return best_; }
  double moves_left() const { return wanted() - spent_; }

  void run(double hopeless) {
    const int leaves = network_.leaves();
    if (leaves <= kAlwaysExact ||
        (leaves <= kMaxExact && moves_to_reconfigure(leaves) <= wanted())) {
      reconfigure(best_, leaves, 0, interrupt_);
      return;
    }
    const int own_trials = options_.seconds ? std::max(cpu::thread_count(), 2)
                                            : static_cast<int>(ceil_div(kTrials, peers_.size));
    // Further peers add trials, which cost no time. Shorter ones would find worse orders.
    const int trials = own_trials * std::min(peers_.size, kTrials);
    const double least = kFirstSweeps * leaves;
    const auto is_worth_a_round = [&] {
      const bool despairs = spent_ > kMovesToDespair && best_.cost() > hopeless * kReach;
      return !despairs && moves_left() >= trials * least;
    };
    for (double moves = least; confer(is_worth_a_round());) {
      const double each = std::max(std::min(moves, moves_left() / trials), least);
      run_round(own_trials, each);
      spent_ += trials * each;
      if (options_.progress) {
        options_.progress({Progress::Stage::searching, std::min(spent_ / wanted(), 1.0),
                           std::log10(best_.cost())});
      }
      moves = std::max(std::min(2 * moves, kLargestRound * wanted() / trials), least);
    }
  }

 private:
  /// The moves of the whole search, as things stand.
  double wanted() const {
    if (!options_.seconds) return moves_worth(best_);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
    constexpr double kFirstGuessOfRate = 1e7;
    return *options_.seconds * (spent_ > 0 ? spent_ / elapsed.count() : kFirstGuessOfRate);
  }

  /// Takes the best of the peers' orders, and gives its finder's view on whether to go on.
  bool confer(bool goes_on) {
    if (peers_.size == 1) return goes_on;
    Steps steps = best_.steps();
    std::array<std::int64_t, 1> verdict{goes_on ? 1 : 0};
    peers_.take_cheapest(best_.cost(), steps, verdict);
    best_ = Tree(network_, extents_, steps);
    return verdict[0] != 0;
  }

  void run_round(int trials, double moves) {
    std::vector<std::optional<Tree>> results(trials);
    const std::uint64_t seed = dice_.bits();
    cpu::parallel_for(trials, [&](std::int64_t own) {
      const std::int64_t trial = own * peers_.size + peers_.rank;
      Dice dice(Dice(seed + trial).bits());
      results[own] = run_trial(spent_ > 0 && trial % 2 == 1, moves, dice);
    });
    for (std::optional<Tree>& result : results) {
      if (result && result->cost() < best_.cost()) best_ = std::move(*result);
    }
  }

  Tree fresh_order(Dice& dice) const {
    interrupt_.check();
    const double noise = dice.between(0.01, 1);
    return {network_, extents_,
            dice.bits() % 2 == 0 ? elimination_order(network_, noise, dice)
                                 : greedy_order(network_, dice.between(0.1, 16), noise, dice)};
  }

  Tree run_trial(bool goes_on, double moves, Dice& dice) const {
    const double greedy_moves = goes_on ? 0 : moves * kGreedyShare;
    Tree tree = goes_on ? best_ : fresh_order(dice);
    for (auto left = static_cast<std::int64_t>(greedy_moves / kMovesPerGreedyStep / tree.leaves());
         left > 0; --left) {
      Tree other = fresh_order(dice);
      if (other.cost() < tree.cost()) tree = std::move(other);
    }
    // The best order starts colder, so that most of it survives.
    const double coldness = goes_on ? dice.between(2, 10) : dice.between(1, 5);
    anneal(tree, moves * (1 - kReconfiguringShare) - greedy_moves, coldness, dice, interrupt_);
    reconfigure(tree, kWidth, moves * kReconfiguringShare, interrupt_);
    return tree;
  }

  const Network& network_;
  const Extents& extents_;
  const SearchOptions& options_;
  const Peers& peers_;
  Interrupt interrupt_ = Interrupt::current();
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Dice dice_;
  Tree best_;
  double spent_ = 0;
};

}  // namespace

Steps search(const Network& network, const SearchOptions& options, double hopeless,
             const Peers& peers) {
  if (network.leaves() <= 2) return Steps(network.leaves() - 1, {0, 1});
  const Extents extents(network.sizes);
  if (network.leaves() <= kMaxExact) {
    Search whole(network, extents, options, peers);
    whole.run(hopeless);
    return whole.best().steps();
  }
  const Simplified simplified(network);
  Search rest(simplified.network, extents, options, peers);
  rest.run(hopeless);
  // This also takes back any simplification that was a loss.
  Tree tree(network, extents, simplified.expand(rest.best().steps()));
  const double moves = std::min(moves_worth(tree), moves_to_reconfigure(kWidth) * tree.leaves());
  reconfigure(tree, kWidth, moves, Interrupt::current());
  return tree.steps();
}

}  // namespace plait::ein
