#include "graph/reporter.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <ranges>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <variant>

#include "graph/evaluator.h"
#include "graph/pairs.h"
#include "planner/costs.h"

namespace plait::graph {
namespace {

using runtime::Activity;
using runtime::Site;

thread_local std::string_view current_occasion;

struct CallName {
  std::string_view operator()(const planner::Contract& product) const {
    return product.slides.empty() ? "matmul" : "convolution";
  }
  std::string_view operator()(const planner::Attend& /*call*/) const { return "attention"; }
  std::string_view operator()(const planner::Scan& scan) const {
    return scan.op == kernel::Op::sum ? "cumulative_sum" : "cumulative_prod";
  }
  std::string_view operator()(const planner::SetPositions& /*call*/) const { return "nonzero"; }
  std::string_view operator()(const planner::Sort& /*call*/) const { return "sort"; }
  std::string_view operator()(const planner::Scatter& scatter) const {
    return scatter.mode == kernel::Scatter::Mode::add ? "index_add" : "scatter";
  }
  std::string_view operator()(const planner::Factorise& call) const {
    constexpr std::array kNames{"lu", "cholesky", "qr", "eigh", "eig", "svd"};
    return kNames.at(static_cast<std::size_t>(call.method));
  }
  std::string_view operator()(const planner::Transform& /*call*/) const { return "fft"; }
};

/// Some are no function that a user would know.
std::string_view spelled(kernel::Op op) {
  switch (op) {
    case kernel::Op::philox: return "random";
    case kernel::Op::zigzag: return "check of indices";
    case kernel::Op::resolve_index: return "take";
    case kernel::Op::complex_prod: return "prod";
    default: return info(op).name;
  }
}

void add_once(auto& list, const auto& item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(item);
}

/// A call comes first, and the other operations in the order of their recording.
std::string names_of(std::span<const Node* const> computed) {
  std::vector<std::string_view> names;
  for (const Node* node : computed | std::views::reverse) {
    if (node->kind == Kind::call && names.empty()) names.push_back(name_of(*node));
  }
  for (const Node* node : computed) {
    if (!name_of(*node).empty()) add_once(names, name_of(*node));
  }
  if (names.empty()) {
    const auto has = [&](Kind kind) { return std::ranges::count(computed, kind, &Node::kind) > 0; };
    return has(Kind::concat) ? "concat" : has(Kind::iota) ? "arange" : "copy";
  }
  std::string out(names.front());
  for (const std::string_view name : names | std::views::drop(1)) out += text(", {}", name);
  return out;
}

/// A derivative's kernel may compute forward values again, and is still the derivative's.
std::vector<const Site*> sites_of(std::vector<const Node*> computed, const Provenance& provenance) {
  std::erase_if(computed, [&](const Node* node) { return provenance.of(*node).site == nullptr; });
  std::ranges::sort(computed, std::greater(), [&](const Node* node) {
    const std::int64_t work =
        node->kind == Kind::reduce ? 2 * node->input(0).size : node->size * planner::cost_of(*node);
    return std::tuple(node->kind == Kind::call && node->source != Source::pairs,
                      provenance.of(*node).site->is_backward, work, node->serial);
  });
  std::vector<const Site*> sites;
  for (const Node* node : computed) add_once(sites, provenance.of(*node).site);
  return sites;
}

/// A gather queues its source, and need not be in the same plan.
bool is_gathered(const Node& node) {
  bool is_found = false;
  for (const Edge& edge : node.readers) {
    const Node& reader = *edge.reader;
    is_found |= reader.kind == Kind::view
                    ? is_gathered(reader)
                    : reader.kind == Kind::gather && &reader.input(0) == &node;
  }
  return is_found;
}

/// Walks back from each step's results to what is in memory by then.
class Reporter {
 public:
  explicit Reporter(std::span<Node* const> nodes)
      : nodes_(nodes), provenance_(nodes.front()->graph->evaluator().provenance) {}

  Activity next(const planner::Step& step) {
    static std::atomic<std::uint64_t> steps = 0;
    Activity activity{.reason = reason_for(step), .step = ++steps};
    std::vector<const Node*> computed;
    computed.reserve(step.placements.size());
    for (const planner::Placement& output : step.placements)
      computed.push_back(nodes_[output.value]);
    if (computed.empty()) computed.push_back(nodes_[step.roots.front()]);
    std::unordered_set<const Node*> seen(computed.begin(), computed.end());
    for (std::size_t next = 0; next < computed.size(); ++next) {
      for (const Edge& edge : computed[next]->inputs()) {
        const Node& input = *edge.source;
        if (!seen.insert(&input).second) continue;
        if (const auto placed = placed_.find(&input); placed != placed_.end()) {
          for (const std::uint64_t source : placed->second) add_once(activity.sources, source);
        } else if (input.is_pending()) {
          computed.push_back(&input);
        } else if (provenance_.writers.contains(input.storage)) {
          for (const std::uint64_t source : provenance_.writers.at(input.storage))
            add_once(activity.sources, source);
        }
      }
    }
    // A step that launches nothing only says that its pieces are in place.
    for (const planner::Placement& output : step.placements) {
      placed_[nodes_[output.value]] =
          step.launches.empty() ? activity.sources : std::vector{activity.step};
    }
    std::ranges::sort(computed, {}, &Node::serial);
    activity.name = names_of(computed);
    activity.sites = sites_of(std::move(computed), provenance_);
    return activity;
  }

 private:
  std::string_view reason_for(const planner::Step& step) const {
    if (step.cut != planner::Cut::root) return to_string(step.cut);
    if (is_gathered(*nodes_[step.roots.front()])) return to_string(planner::Cut::gathered);
    return current_occasion.empty() ? to_string(step.cut) : current_occasion;
  }

  std::span<Node* const> nodes_;
  const Provenance& provenance_;
  std::unordered_map<const Node*, std::vector<std::uint64_t>> placed_;  // And by which steps.
};

}  // namespace

std::string_view name_of(const Node& node) {
  switch (node.kind) {
    case Kind::call: return std::visit(CallName(), *node.call);
    case Kind::gather: return "take";
    case Kind::reduce:
    case Kind::map: return spelled(node.op);
    default: return {};
  }
}

Occasion::Occasion(std::string_view reason) : outer_(std::exchange(current_occasion, reason)) {}
Occasion::~Occasion() { current_occasion = outer_; }

std::vector<Activity> activities_of(const planner::Plan& plan, std::span<Node* const> nodes) {
  Reporter reporter(nodes);
  std::vector<Activity> activities;
  activities.reserve(plan.steps.size());
  for (const planner::Step& step : plan.steps) activities.push_back(reporter.next(step));
  return activities;
}

std::vector<Activity> planned_activities(Node& node) {
  std::vector<Node*> roots{&node};
  Capture capture;
  capture.describe(roots, nullptr);
  // In the order of the queue.
  std::ranges::copy_if(capture.nodes, std::back_inserter(roots), [&](const Node* each) {
    return each->kind == Kind::call && !is_pairwise(*each) && each != &node;
  });
  std::ranges::sort(roots, {}, &Node::serial);
  capture.describe(roots, nullptr);
  planner::Plan plan = planner::Planner().plan(capture.request);
  const std::vector<Activity> steps = activities_of(plan, capture.nodes);
  // A summary tells an array from positions by its having an address.
  const auto made_up = [](planner::BufferId id) {
    return kernel::Origin{std::bit_cast<kernel::Memory>(std::intptr_t{id} + 1)};
  };
  Binder binder;
  std::vector<Activity> kernels;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (planner::Launch& launch : plan.steps[i].launches) {
      const kernel::AnyKernel& kernel = binder.bind(launch, capture.nodes, made_up);
      kernels.push_back(steps[i]);
      kernels.back().summary = kernel::summarise(kernel);
      kernels.back().listing = kernel::describe(kernel);
    }
  }
  return kernels;
}

}  // namespace plait::graph
