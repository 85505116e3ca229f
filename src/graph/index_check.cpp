#include "graph/index_check.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/fail.h"
#include "graph/record.h"
#include "graph/scheduler.h"

namespace plait::graph {
namespace {

/// With more open checks than this the older half is waited for, which bounds their memory. They
/// are long done by then.
constexpr std::size_t kMaxOpenChecks = 64;

/// The oldest first.
using CheckList = std::vector<std::shared_ptr<IndexCheck>>;

}  // namespace

bool IndexCheck::passes() {
  if (!known) {
    std::uint64_t value = 0;
    const int size = itemsize(furthest->dtype);
    furthest->graph->context().backend().download(
        std::as_writable_bytes(std::span(&value, 1)).first(size), furthest->storage->memory(),
        furthest->layout.offset * size);
    result = value;
    known = true;
  }
  return result / 2 < static_cast<std::uint64_t>(axis.extent);
}

void IndexCheck::fail() const {
  const auto half = static_cast<std::int64_t>(result / 2);
  const std::int64_t index = result % 2 == 0 ? half : -half - 1 + (axis.wraps ? 0 : axis.extent);
  plait::fail<IndexError>("{}: index {} is out of range for axis {}, which has {} elements", name,
                          index, axis.number, axis.extent);
}

void add_check(Node& node, std::string_view name, Ref furthest, IndexCheck::Axis axis) {
  const Lock lock(furthest);
  // Lists are ordered by this node's serial, so no two checks may share it.
  if (furthest->handles > 1) furthest = copy(std::move(furthest));
  evaluate(*furthest);
  inherit_checks(node, *furthest);
  furthest->checks = nullptr;
  auto check = std::make_shared<IndexCheck>(name, std::move(furthest), axis);
  if (node.graph->context().properties().is_host && check->passes()) return;
  merge_checks(node, std::make_shared<CheckList>(1, std::move(check)));
}

void merge_checks(Node& node, const Checks& more) {
  if (node.checks == nullptr || node.checks == more) {
    node.checks = more;
    return;
  }
  const auto serial = [](const auto& check) { return check->furthest->serial; };
  const auto covers = [&](const Checks& a, const Checks& b) {
    return std::ranges::includes(*a, *b, {}, serial, serial);
  };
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
  Checks checks;
  {
    const Lock lock(node);
    checks = node->checks;
  }
  if (checks == nullptr) return;
  for (const auto& check : *checks) {
    if (!check->passes()) check->fail();
  }
  const Lock lock(node);
  if (node->checks == checks) node->checks = nullptr;
}

}  // namespace plait::graph
