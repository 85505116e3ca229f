#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "graph/evaluate.h"
#include "graph/reporter.h"
#include "inspection/timeline.h"
#include "inspection/wording.h"
#include "plait/evaluation.h"
#include "tensor/access.h"

namespace plait {
namespace {

using namespace inspection;
using runtime::Activity;

/// With two lines for each, they fill a screen.
constexpr std::size_t kMaxKinds = 20;

constexpr std::size_t kNameWidth = 48;

/// For ranking only: a device does about so many operations in the time that it moves a byte.
constexpr double kOperationsPerByte = 16;

/// Kernels that differ at most in the numbers in their labels.
struct Kind {
  const Activity* first;
  std::size_t position;  // Of the first, counted from one.
  Place place;
  std::int64_t count = 0;

  double cost() const {
    const kernel::Summary& each = first->summary;
    const auto bytes = static_cast<double>(each.bytes_read + each.bytes_written);
    return static_cast<double>(count) * std::max(bytes * kOperationsPerByte, each.operations);
  }

  std::string heading() const {
    return text("kernel {}{}", position, count > 1 ? text(", and {} more like it", count - 1) : "");
  }
};

struct Folded {
  std::vector<Kind> kinds;              // In the order of their first kernels.
  std::vector<std::size_t> of_kernels;  // The kind of each.
};

Folded folded(const std::vector<Activity>& kernels) {
  Folded out;
  std::map<std::tuple<std::string, std::string, std::string_view, Place>, std::size_t> known;
  for (const Activity& each : kernels) {
    const Place place = place_of(each);
    const auto [entry, is_new] = known.try_emplace(
        {text("{} {}", each.device, each.summary), each.name, each.reason, starred(place)},
        out.kinds.size());
    out.of_kernels.push_back(entry->second);
    if (is_new) out.kinds.push_back({&each, out.of_kernels.size(), place});
    Kind& kind = out.kinds[entry->second];
    ++kind.count;
    if (kind.place != place) kind.place = starred(place);
  }
  return out;
}

std::string totals(const std::vector<Activity>& kernels, std::size_t kinds) {
  double read = 0;
  double written = 0;
  double operations = 0;
  for (const Activity& each : kernels) {
    read += static_cast<double>(each.summary.bytes_read);
    written += static_cast<double>(each.summary.bytes_written);
    operations += each.summary.operations;
  }
  return text(
      "{} kernels{} read {}, write {} and do {} operations", kernels.size(),
      kinds < kernels.size() ? " of " + counted(static_cast<std::int64_t>(kinds), "kind") : "",
      with_prefix(read, "B"), with_prefix(written, "B"), with_prefix(operations, ""));
}

std::string summary(const std::vector<Activity>& kernels) {
  if (kernels.empty()) return "no kernels\n";
  std::vector<Kind> kinds = folded(kernels).kinds;
  std::string out = kernels.size() > 1 ? totals(kernels, kinds.size()) + '\n' : "";
  std::string rest;
  if (kinds.size() > kMaxKinds) {
    std::ranges::stable_sort(kinds, std::greater(), &Kind::cost);
    std::int64_t count = 0;
    for (const Kind& kind : std::span(kinds).subspan(kMaxKinds)) count += kind.count;
    rest = text("and {} more of {}; the listing and the picture have them all\n", count,
                counted(static_cast<std::int64_t>(kinds.size() - kMaxKinds), "cheaper kind"));
    kinds.erase(kinds.begin() + kMaxKinds, kinds.end());
    std::ranges::sort(kinds, {}, &Kind::position);
  }
  for (const Kind& kind : kinds) {
    const std::string place = to_string(kind.place);
    out += text("{}: {}\n  {}{}; ends because {}\n", kind.heading(), kind.first->summary,
                shortened(kind.first->name, kNameWidth), place.empty() ? "" : " at " + place,
                kind.first->reason);
  }
  return out + rest;
}

std::string listing(const std::vector<Activity>& kernels) {
  if (kernels.empty()) return "no kernels\n";
  std::string out;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const Activity& each = kernels[i];
    const std::string place = to_string(place_of(each));
    out += text("kernel {}: {}\n  {}{}; ends because {}\n{}", i + 1, each.summary, each.name,
                place.empty() ? "" : " at " + place, each.reason, each.listing);
  }
  return out;
}

/// For a string of the DOT language, whose labels have escapes and entities.
std::string escaped(std::string_view line) {
  std::string out;
  for (const char c : line) {
    if (c == '"' || c == '\\') out += '\\';
    if (c == '&') {
      out += "&amp;";
    } else {
      out += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return out;
}

/// A box for each kind, darker the more it costs. Dashed arrows lead back to the next repeat.
std::string picture(const std::vector<Activity>& kernels) {
  const auto [kinds, kind_of] = folded(kernels);
  std::string out =
      "digraph plait {\n"
      "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=10];\n"
      "  edge [color=gray40, arrowsize=0.7];\n";
  double most = 1;
  for (const Kind& kind : kinds) most = std::max(most, kind.cost());
  for (const Kind& kind : kinds) {
    const kernel::Summary& each = kind.first->summary;
    std::string label;
    for (const std::string& line :
         {text("{}: {}", kind.heading(), shortened(kind.first->name, kNameWidth)),
          text("{}: {}, {} operations", each.shape,
               with_prefix(static_cast<double>(each.bytes_read + each.bytes_written), "B"),
               with_prefix(each.operations, "")),
          to_string(kind.place), text("ends because {}", kind.first->reason)}) {
      if (!line.empty()) label += escaped(line) + "\\l";
    }
    out += text("  k{} [label=\"{}\", fillcolor=\"0.08 {:.2f} 1\"];\n", kind.position, label,
                0.6 * kind.cost() / most);
  }
  std::multimap<std::uint64_t, std::size_t> kinds_of_steps;
  std::set<std::pair<std::size_t, std::size_t>> arrows;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    for (const std::uint64_t source : kernels[i].sources) {
      for (auto [from, end] = kinds_of_steps.equal_range(source); from != end; ++from)
        arrows.emplace(kinds[from->second].position, kinds[kind_of[i]].position);
    }
    kinds_of_steps.emplace(kernels[i].step, kind_of[i]);
  }
  for (const auto& [from, to] : arrows)
    out +=
        text("  k{} -> k{}{};\n", from, to, to <= from ? " [style=dashed, constraint=false]" : "");
  return out + "}\n";
}

std::string written(const std::vector<Activity>& kernels, Explanation form) {
  if (form == Explanation::graphviz) return picture(kernels);
  return form == Explanation::listing ? listing(kernels) : summary(kernels);
}

}  // namespace

std::string explain(const Tensor& x, Explanation form) {
  const graph::Lock lock(node_of(x));
  return written(graph::planned_activities(graph::all_examples(*node_of(x))), form);
}

std::string explain(const std::function<Tensor()>& formula, Explanation form) {
  graph::start_all_queues();
  std::vector<Activity> kernels;
  {
    const runtime::Observer observer(runtime::Threads::own, runtime::Timing::no,
                                     [&](const Activity& each) {
                                       if (!each.is_transfer) kernels.push_back(each);
                                     });
    if (const Tensor result = formula(); result.has_value()) eval(result);
  }
  return written(kernels, form);
}

}  // namespace plait
