#include "graph/check.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "graph/anomalies.h"
#include "graph/evaluate.h"
#include "graph/record.h"
#include "runtime/watching.h"

namespace plait::graph {
namespace {

/// With more open checks than this the older half is waited for, which bounds their memory. They
/// are long done by then.
constexpr std::size_t kMaxOpenChecks = 64;

/// The oldest first.
using CheckList = std::vector<std::shared_ptr<Check>>;

std::uint64_t downloaded(const Node& number) {
  std::uint64_t value = 0;
  const int size = itemsize(number.dtype);
  number.graph->context().backend().download(
      std::as_writable_bytes(std::span(&value, 1)).first(size), number.storage->memory(),
      number.layout.offset * size);
  return value;
}

std::uint64_t serial(const std::shared_ptr<Check>& check) { return check->worst->serial; }

bool covers(const Checks& a, const Checks& b) {
  return a == b || b == nullptr ||
         (a != nullptr && std::ranges::includes(*a, *b, {}, serial, serial));
}

/// The largest of all examples' numbers.
Ref worst_example(Ref numbers) {
  while (numbers->is_mapped()) numbers = numbers->examples;
  if (numbers->size <= 1) return numbers;
  AxisSet all;
  for (int axis = 0; axis < numbers->shape().size(); ++axis) all.insert(axis);
  return record({Kind::reduce, numbers->dtype, kernel::Op::max, all}, {}, {&numbers, 1});
}

}  // namespace

bool Check::passes() {
  if (!known) {
    result = downloaded(*worst);
    known = true;
  }
  return result < limit;
}

void add_check(Node& node, Ref worst, std::uint64_t limit, Check::Raise raise) {
  const Lock lock(worst);
  worst = worst_example(std::move(worst));
  if (worst->size == 0) return;
  // Lists are ordered by this node's serial, so no two checks may share it.
  if (worst->handles > 1) worst = copy(std::move(worst));
  evaluate(*worst);
  if (node.graph->context().properties().is_host) {
    if (const std::uint64_t found = downloaded(*worst); found >= limit) raise(found);
    return;
  }
  Node& values = all_examples(node);
  merge_checks(values, std::exchange(worst->checks, nullptr));
  merge_checks(values, std::make_shared<CheckList>(
                           1, std::make_shared<Check>(std::move(worst), limit, std::move(raise))));
}

void merge_checks(Node& node, const Checks& more) {
  if (covers(node.checks, more)) return;
  if (covers(more, node.checks)) {
    node.checks = more;
    return;
  }
  CheckList all;
  std::ranges::set_union(*node.checks, *more, std::back_inserter(all), {}, serial, serial);
  if (all.size() > kMaxOpenChecks) {
    for (const auto& check : std::span(all).first(all.size() / 2)) check->passes();
  }
  std::erase_if(all, [](const auto& check) { return check->known && check->passes(); });
  // One failure is all that will be reported.
  const auto failed =
      std::ranges::find_if(all, [](const auto& check) { return check->known.load(); });
  if (failed != all.end()) all = CheckList(1, *failed);
  node.checks = all.empty() ? nullptr : std::make_shared<CheckList>(std::move(all));
}

void verify_checks(const Ref& node) {
  if (node->is_mapped()) {
    verify_checks(node->examples);
    return;
  }
  if (runtime::is_detecting()) check_anomaly(node);
  Checks checks;
  {
    const Lock lock(node);
    checks = node->checks;
  }
  if (checks == nullptr) return;
  for (const auto& check : *checks) {
    if (!check->passes()) check->raise(check->result);
  }
  const Lock lock(node);
  if (node->checks == checks) node->checks = nullptr;
}

void verify_before_write(const Ref& target, const Ref& value) {
  {
    const Lock lock(target);
    if (covers(all_examples(*target).checks, all_examples(*value).checks)) return;
  }
  verify_checks(value);
}

}  // namespace plait::graph
