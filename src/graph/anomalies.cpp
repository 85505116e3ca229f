#include "graph/anomalies.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/dtypes.h"
#include "graph/census.h"
#include "graph/evaluate.h"
#include "graph/evaluator.h"
#include "graph/record.h"
#include "graph/reporter.h"
#include "plait/anomalies.h"
#include "runtime/observer.h"

namespace plait {

struct graph::Anomaly {
  std::string message;
  Place place;
  bool counts_infinities;  // Otherwise it is over once no NaN is left.
  std::uint64_t serial;    // Later ones have higher ones.
  std::thread::id thread = std::this_thread::get_id();
};

namespace graph {
namespace {

using kernel::Op;
using Note = std::shared_ptr<const Anomaly>;

auto& notes_of(const Graph& graph) { return graph.evaluator().provenance.anomalies; }

/// Null if this thread has none.
Note note_of(const Node& node) {
  const auto& notes = notes_of(*node.graph);
  const auto found = notes.find(node.storage);
  const bool is_own = found != notes.end() && found->second->thread == std::this_thread::get_id();
  return is_own ? found->second : nullptr;
}

Note earlier(const Note& a, const Note& b) {
  return a == nullptr || (b != nullptr && b->serial < a->serial) ? b : a;
}

bool shows(const Anomaly& anomaly, const Census& census) {
  return census.nans > 0 || (anomaly.counts_infinities && census.infinities > 0);
}

/// Whether a node of a noted buffer still has the anomaly. Positions of a NaN always do.
bool has(const Ref& node, const Anomaly& anomaly) {
  const runtime::Aside aside;
  return !is_floating(node->dtype) || shows(anomaly, census_of(node));
}

/// What is left counts as given from then on, so that the user can look at it.
void forget_own_notes() {
  Graph::for_each([](Graph& graph) {
    const Lock lock(graph);
    std::erase_if(notes_of(graph), [](const auto& entry) {
      return entry.second->thread == std::this_thread::get_id();
    });
  });
}

[[noreturn]] void raise(const Anomaly& anomaly) {
  forget_own_notes();
  throw AnomalyError(anomaly.message, anomaly.place);
}

/// An operation, with all that its node forgets once it is stored.
class Inspection {
 public:
  Inspection(Node& node, const runtime::Site* site, const detail::Detection& detection)
      : site_(site != nullptr ? *site : runtime::Site()),
        detection_(detection),
        kind_(node.kind),
        op_(node.op),
        name_(name_of(node)),
        results_{node.graph->hold(node)} {
    for (const Edge& edge : node.readers) {
      if (edge.reader->kind == Kind::result) results_.push_back(node.graph->hold(*edge.reader));
    }
    for (const Edge& edge : node.inputs()) inputs_.push_back(node.graph->hold(*edge.source));
  }

  void run() {
    // A library may overwrite them.
    if (kind_ == Kind::call) count_inputs();
    evaluate(*results_.front());
  }

  std::span<const Ref> inputs() const { return inputs_; }

  void note_results() {
    for (const Ref& result : results_) {
      Note note = result->is_pending() ? nullptr : note_for(result);
      if (note == nullptr) continue;
      notes_of(*result->graph)[result->storage] = std::move(note);
      if (detection_.on_found != nullptr) detection_.on_found();
    }
  }

 private:
  void count_inputs() {
    const runtime::Aside aside;
    while (given_.size() < inputs_.size()) given_.push_back(census_of(inputs_[given_.size()]));
  }

  /// The earliest that an input has.
  Note inherited() {
    Note note;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const Note own = note_of(*inputs_[i]);
      if (own == nullptr) continue;
      count_inputs();
      if (!is_floating(inputs_[i]->dtype) || shows(*own, given_[i])) note = earlier(note, own);
    }
    return note;
  }

  /// What a `where` picks from the branches that have notes. The others may be masks.
  Ref picked_from_noted() const {
    const Node& result = *results_.front();
    std::array inputs{inputs_[0], inputs_[1], inputs_[2]};
    for (Ref& branch : std::span(inputs).subspan(1)) {
      if (note_of(*branch) == nullptr) branch = constant(*result.graph, result.dtype, {}, 0);
    }
    return record({Kind::map, result.dtype, Op::where}, result.shape(), inputs);
  }

  /// The most that a result of this size can have from its inputs. An element of a map passes into
  /// those that it is broadcast to, and any other into all.
  Census passed_on(std::int64_t size) const {
    Census passed;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const auto reach = [&](std::int64_t count) {
        return count == 0 ? 0 : kind_ == Kind::map ? count * (size / inputs_[i]->size) : 2 * size;
      };
      passed.nans += reach(given_[i].nans);
      passed.infinities += reach(given_[i].infinities);
    }
    return passed;
  }

  Note note_for(const Ref& result) {
    const runtime::Aside aside;
    const bool is_map = kind_ == Kind::map;
    const bool only_moves = name_.empty() || kind_ == Kind::gather || name_ == "sort";
    Note note = inherited();
    if (!is_floating(result->dtype)) {
      // The position of a NaN looks like any other, and must not hide it.
      const bool is_of_nan = note != nullptr && finds_position(op_) && given_.front().nans > 0;
      const bool is_moved = only_moves && !is_floating(inputs_.front()->dtype);
      return is_of_nan || is_moved ? note : nullptr;
    }
    if (only_moves) return note;
    if (is_map && op_ == Op::where)
      return note != nullptr && shows(*note, census_of(picked_from_noted())) ? note : nullptr;

    const Census census = census_of(result);
    if (census.is_finite()) return nullptr;
    if (note != nullptr && shows(*note, census)) return note;
    count_inputs();
    const Census passed = passed_on(result->size);
    if (census.nans > passed.nans) return new_note("made NaN", result, {.nans = census.nans});
    if (census.infinities > passed.infinities && detection_.counts_infinities)
      return new_note("made an infinity", result, {.infinities = census.infinities});
    if (census.nans == 0 || (is_map && op_ == Op::cast)) return nullptr;
    return new_note("was given NaN, which no checked operation made, and passed it on", result,
                    {.nans = census.nans});
  }

  /// `found` counts one of the two kinds.
  Note new_note(std::string_view what, const Ref& result, const Census& found) const {
    static std::atomic<std::uint64_t> serial = 0;
    std::string message = text("{}: {}", name_, what);
    if (site_.is_backward) {
      message =
          text("backward: {}{} {}", name_,
               site_.forward_op.empty() ? "" : text(", in the derivative of {},", site_.forward_op),
               what);
    }
    message += details(result, found);
    if (!site_.file.empty()) {
      message += text("\n  {} {}:{}{}", site_.is_backward ? "the forward operation is at" : "at",
                      site_.file, site_.line, site_.label.empty() ? "" : ", in " + site_.label);
    } else if (site_.is_backward) {
      message += "\n  the forward operation ran before the detection began, so its line is unknown";
    }
    return std::make_shared<Anomaly>(Anomaly{std::move(message), site_, found.nans == 0, ++serial});
  }

  /// How many there are, where the first is, and for a map what it was made from.
  std::string details(const Ref& result, const Census& found) const {
    const Shape& shape = result->shape();
    std::string out = text(" in a {} tensor of shape {}", result->dtype, shape);
    if (is_complex(result->dtype)) return out;
    const std::int64_t position = first_anomaly(result, found);
    if (result->size > 1) {
      Shape index = shape;
      for (std::int64_t axis = shape.size() - 1, rest = position; axis >= 0; rest /= shape[axis--])
        index[axis] = rest % shape[axis];
      out = text(" in {} of {} elements of a {} tensor of shape {}, first at {}",
                 found.nans + found.infinities, result->size, result->dtype, shape, index);
    }
    if (kind_ != Kind::map) return out;
    std::string operands;
    for (const Ref& input : inputs_)
      operands +=
          text("{}{}", operands.empty() ? "" : ", ", spelled(element_of(input, shape, position)));
    return out +
           text(": {}({}) = {}", name_, operands, spelled(element_of(result, shape, position)));
  }

  static std::string spelled(double value) {
    return std::isnan(value) ? "nan" : text("{:.7g}", value);
  }

  runtime::Site site_;
  detail::Detection detection_;
  Kind kind_;
  Op op_;
  std::string_view name_;
  std::vector<Ref> results_;
  std::vector<Ref> inputs_;
  std::vector<Census> given_;  // For each input, once they have been counted.
};

}  // namespace

void evaluate_and_inspect(Node& node) {
  if (!node.is_pending()) return;
  Graph& graph = *node.graph;
  const auto [site, is_inspected] = graph.evaluator().provenance.of(node);
  const detail::Detection detection = runtime::detection();
  const detail::AnomalyScope uninspected({});
  if (!is_inspected || node.arity == 0) {
    evaluate(node);
    return;
  }
  Inspection inspection(node, site, detection);
  // What was recorded before counts as given, and must not fuse with this.
  for (const Ref& input : inspection.inputs()) {
    if (input->arity > 0) evaluate(*input);
  }
  inspection.run();
  inspection.note_results();
}

bool write_and_inspect(Node& value, Storage& storage, FunctionRef<bool()> write) {
  Note note;
  for (const Edge& edge : value.inputs()) {
    if (edge.source->dtype == value.dtype) note = earlier(note, note_of(*edge.source));
  }
  if (!write()) return false;
  if (note == nullptr || !is_floating(value.dtype)) return true;
  Note& own = notes_of(*value.graph)[&storage];
  own = earlier(own, note);
  return true;
}

void check_anomaly(const Ref& node) {
  Note note;
  {
    const Lock lock(node);
    note = note_of(*node);
    if (note == nullptr || !has(node, *note)) return;
  }
  raise(*note);
}

}  // namespace graph

struct detail::AnomalyScope::State {
  Detection outer;
  std::optional<runtime::Watch> watch;
};

detail::AnomalyScope::AnomalyScope(const Detection& detection) : state_(std::make_unique<State>()) {
  if (detection.is_on) state_->watch.emplace(runtime::Threads::own);
  state_->outer = std::exchange(runtime::detection(), detection);
}

detail::AnomalyScope::~AnomalyScope() {
  runtime::detection() = state_->outer;
  if (state_->watch && !state_->outer.is_on) graph::forget_own_notes();
}

void detail::check_anomalies() {
  using namespace graph;
  Note first;
  Graph::for_each([&](Graph& graph) {
    const Lock lock(graph);
    std::vector<Ref> held;
    for (const auto& [storage, note] : notes_of(graph)) {
      for (Node& node : storage->nodes) {
        if (node.is_held_by_user()) held.push_back(graph.hold(node));
      }
    }
    for (const Ref& node : held) {
      const Note note = note_of(*node);
      if (earlier(first, note) != first && has(node, *note)) first = note;
    }
  });
  if (first != nullptr) graph::raise(*first);
}

void detect_anomaly(const std::function<void()>& work, const AnomalyOptions& options,
                    std::source_location where) {
  const Label label("", where);
  const detail::AnomalyScope scope({options.enabled, options.infinities});
  work();
  if (options.enabled) detail::check_anomalies();
}

}  // namespace plait
