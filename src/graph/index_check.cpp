#include "graph/index_check.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "graph/scheduler.h"

namespace plait::graph {
namespace {

/// With more open checks than this the older half is waited for, which bounds their memory. They
/// are long done by then.
constexpr std::size_t kMaxOpenChecks = 64;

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
  return result / 2 < static_cast<std::uint64_t>(extent);
}

void IndexCheck::fail() const {
  const auto half = static_cast<std::int64_t>(result / 2);
  plait::fail<IndexError>("{}: index {} is out of range for axis {}, which has {} elements", name,
                          result % 2 == 0 ? half : -half - 1, axis, extent);
}

void add_check(Node& node, std::string_view name, Ref furthest, int axis, std::int64_t extent) {
  const Lock lock(furthest);
  evaluate(*furthest);
  inherit_checks(node, *furthest);
  furthest->checks = nullptr;
  auto check = std::make_shared<IndexCheck>(name, std::move(furthest), axis, extent);
  if (node.graph->context().properties().is_host && check->passes()) return;
  merge_checks(node, std::make_shared<CheckList>(1, std::move(check)));
}

void merge_checks(Node& node, const Checks& more) {
  if (node.checks == nullptr || node.checks == more) {
    node.checks = more;
    return;
  }
  CheckList all = *node.checks;
  for (const auto& check : *more) {
    if (std::ranges::count(*node.checks, check) == 0) all.push_back(check);
  }
  if (all.size() == node.checks->size()) return;
  std::ranges::sort(all, {}, [](const auto& check) { return check->furthest->serial; });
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
