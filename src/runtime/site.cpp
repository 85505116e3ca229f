#include "runtime/site.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "runtime/watching.h"

namespace plait {
namespace {

using runtime::Site;

struct OpenLabel {
  std::string name;
  std::source_location where;
};

constinit std::atomic<detail::LineFinder> line_finder = nullptr;

thread_local std::vector<OpenLabel> labels;
thread_local const Site* backward_site = nullptr;

/// A composite asks for the same site many times over.
thread_local const Place* last_line = nullptr;
thread_local const Site* last_site = nullptr;

const Site* interned(Site site) {
  static const Immortal<std::set<Site>> sites;
  static const Immortal<std::mutex> mutex;
  const std::lock_guard guard(*mutex);
  return &*sites->insert(std::move(site)).first;
}

/// A binding knows the `line` better than a label does.
Site site_at(const Place* line) {
  Site site{line != nullptr ? *line : Place()};
  for (const auto& [name, where] : labels) {
    site.label += site.label.empty() || name.empty() ? name : '.' + name;
    if (line != nullptr) continue;
    site.file = where.file_name();
    site.line = static_cast<int>(where.line());
    site.function = where.function_name();
  }
  return site;
}

}  // namespace

void detail::set_line_finder(LineFinder finder) { line_finder = finder; }

std::string to_string(const Place& place) {
  std::string out;
  const auto add = [&](std::string_view separator, const std::string& part) {
    if (!part.empty()) out += out.empty() ? part : text("{}{}", separator, part);
  };
  if (!place.file.empty())
    out = text("{}:{}", place.file.substr(place.file.rfind('/') + 1), place.line);
  add(" ", place.label);
  add(", ", place.is_backward ? "backward" : "");
  return out;
}

Label::Label(std::string name, std::source_location where) : depth_(labels.size()) {
  labels.push_back({std::move(name), where});
  last_site = nullptr;
}

Label::~Label() {
  labels.resize(std::min(depth_, labels.size()));
  last_site = nullptr;
}

const Site* runtime::current_site() {
  if (!is_watched()) return nullptr;
  if (backward_site != nullptr) return backward_site;
  const detail::LineFinder find_line = line_finder;
  const Place* line = find_line != nullptr ? find_line() : nullptr;
  if (last_site == nullptr || line != last_line) last_site = interned(site_at(line));
  last_line = line;
  return last_site;
}

runtime::BackwardSite::BackwardSite(const Site* forward, std::string_view op)
    : outer_(backward_site) {
  if (!is_watched()) return;
  Site site = forward != nullptr ? *forward : Site();
  if (!std::exchange(site.is_backward, true)) site.forward_op = op;
  backward_site = interned(std::move(site));
}

runtime::BackwardSite::~BackwardSite() { backward_site = outer_; }

}  // namespace plait
