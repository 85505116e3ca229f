#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <ostream>
#include <set>
#include <tuple>

#include "inspection/device_limits.h"
#include "inspection/timeline.h"
#include "inspection/wording.h"
#include "plait/profiling.h"

namespace plait {
namespace {

using namespace inspection;
using runtime::Activity;

/// With more shapes than this at one place, as a growing key cache has, they share a row.
constexpr std::size_t kMaxShapes = 8;

constexpr std::size_t kNameWidth = 36;

/// A row as it is added up.
struct Total {
  ProfileRow row;
  // What the device's limits would allow, and the part of it that memory bounds.
  double least_seconds = 0;
  double memory_seconds = 0;
};

/// The runs of each of a timeline's activities.
std::vector<ProfileRow> runs_of(const Timeline& timeline) {
  std::vector<ProfileRow> rows;
  rows.reserve(timeline.activities.size());
  for (const Activity& each : timeline.activities) {
    rows.push_back({.name = each.name,
                    .shape = each.summary.shape,
                    .device = each.device,
                    .place = place_of(each)});
  }
  for (const Timeline::Event& event : timeline.events) {
    const kernel::Summary& summary = timeline.activities[event.activity].summary;
    ProfileRow& row = rows[event.activity];
    ++row.count;
    row.seconds += static_cast<double>(event.length) / 1e9;
    row.bytes += summary.bytes_read + summary.bytes_written;
    row.operations += summary.operations;
  }
  return rows;
}

bool has_limits(const Activity& activity) {
  return !activity.is_transfer && activity.summary.counts_operations;
}

Limit arithmetic_limit_of(const Activity& activity) {
  return arithmetic_limit(activity.device, activity.summary.dtype, activity.summary.allows_tf32);
}

void add(Total& total, const ProfileRow& runs, const Activity& activity) {
  ProfileRow& row = total.row;
  if (row.count == 0) {
    row = runs;
  } else {
    if (row.shape != runs.shape) row.shape = "various";
    if (row.place != runs.place) row.place = starred(row.place);
    row.count += runs.count;
    row.seconds += runs.seconds;
    row.bytes += runs.bytes;
    row.operations += runs.operations;
  }
  if (!has_limits(activity)) return;
  const double bytes_rate = memory_limit(row.device).rate;
  const double operations_rate = arithmetic_limit_of(activity).rate;
  if (bytes_rate == 0 || operations_rate == 0) return;
  const double moving = static_cast<double>(runs.bytes) / bytes_rate;
  const double computing = runs.operations / operations_rate;
  total.least_seconds += std::max(moving, computing);
  if (moving >= computing) total.memory_seconds += moving;
}

std::vector<ProfileRow> rows_of(const Timeline& timeline) {
  const std::vector<ProfileRow> runs = runs_of(timeline);
  const auto key_of = [](const ProfileRow& row) {
    return std::tuple(to_string(row.device), row.name, starred(row.place));
  };
  using Key = decltype(key_of({}));
  std::map<Key, std::set<std::string>> shapes;
  for (const ProfileRow& row : runs) shapes[key_of(row)].insert(row.shape);
  std::map<std::pair<Key, std::string>, Total> totals;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const Key key = key_of(runs[i]);
    add(totals[{key, shapes[key].size() > kMaxShapes ? "" : runs[i].shape}], runs[i],
        timeline.activities[i]);
  }
  std::vector<ProfileRow> rows;
  for (auto& [key, total] : totals) {
    ProfileRow& row = rows.emplace_back(std::move(total.row));
    if (total.least_seconds == 0 || row.seconds == 0) continue;
    row.share_of_limit = total.least_seconds / row.seconds;
    row.limited_by = 2 * total.memory_seconds >= total.least_seconds ? "memory" : "arithmetic";
  }
  std::ranges::stable_sort(rows, std::greater(), &ProfileRow::seconds);
  return rows;
}

using Cells = std::vector<std::string>;

/// The first columns are figures, and are set to the right. One that has only its title is left
/// out.
std::string aligned(const std::vector<Cells>& lines, std::size_t figures) {
  std::vector<std::string> out(lines.size());
  for (std::size_t column = 0; column < lines.front().size(); ++column) {
    std::size_t width = 0;
    for (const Cells& cells : std::span(lines).subspan(1))
      width = std::max(width, cells[column].size());
    if (width == 0) continue;
    width = std::max(width, lines.front()[column].size());
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const std::string& cell = lines[i][column];
      const std::string padding(width - cell.size(), ' ');
      out[i] += (column < figures ? padding + cell : cell + padding) + "  ";
    }
  }
  std::string table;
  for (const std::string& line : out)
    table += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  return table;
}

std::string headline(const Timeline& timeline) {
  struct Sum {
    std::int64_t count = 0;
    double seconds = 0;
  };
  std::map<std::string, std::array<Sum, 2>> devices;
  for (const Timeline::Event& event : timeline.events) {
    const Activity& activity = timeline.activities[event.activity];
    Sum& sum = devices[to_string(activity.device)][activity.is_transfer ? 1 : 0];
    ++sum.count;
    sum.seconds += static_cast<double>(event.length) / 1e9;
  }
  std::string out;
  for (const auto& [device, sums] : devices) {
    const auto& [kernels, transfers] = sums;
    out += text("{}: {} in {}", device, with_prefix(kernels.seconds, "s"),
                counted(kernels.count, "kernel"));
    if (transfers.count > 0)
      out += text(", and {} in {}", with_prefix(transfers.seconds, "s"),
                  counted(transfers.count, "transfer"));
    out += '\n';
  }
  return out;
}

/// How the times and the limits were found.
std::string methods(const Timeline& timeline) {
  std::map<std::string, std::vector<const Activity*>> devices;
  for (const Activity& activity : timeline.activities) {
    if (has_limits(activity)) devices[to_string(activity.device)].push_back(&activity);
  }
  std::string out;
  const auto add_limit = [&](const Limit& limit, const std::string& unit) {
    if (limit.rate > 0) out += text("  {}, {}\n", with_prefix(limit.rate, unit), limit.method);
  };
  for (const auto& [device, activities] : devices) {
    out += text(
        "{}'s kernels are timed by {} clock, on which the shortest takes {}. Its limits are "
        "plait's best:\n",
        device, activities.front()->is_device_time ? "its own" : "the host's",
        with_prefix(shortest_kernel(device), "s"));
    add_limit(memory_limit(device), "B/s");
    std::set<std::string> seen;
    for (const Activity* activity : activities) {
      const kernel::Summary& summary = activity->summary;
      const std::string unit =
          text("op/s in {}{}", summary.dtype, summary.allows_tf32 ? " as TF32" : "");
      if (seen.insert(unit).second) add_limit(arithmetic_limit_of(*activity), unit);
    }
  }
  return out;
}

}  // namespace

struct Profile::State {
  /// A copy, since measuring a limit must not hold up other threads' kernels.
  Timeline seen() {
    const std::lock_guard guard(mutex);
    return timeline;
  }

  std::mutex mutex;
  Timeline timeline;
  std::optional<runtime::Observer> observer;
};

Profile::Profile() {
  synchronize();
  state_ = std::make_unique<State>();
  state_->observer.emplace(runtime::Threads::all, runtime::Timing::yes,
                           [state = state_.get()](const Activity& activity) {
                             const std::lock_guard guard(state->mutex);
                             state->timeline.add(activity);
                           });
}

Profile::~Profile() = default;

void Profile::stop() {
  if (!state_->observer) return;
  try {
    synchronize();
  } catch (...) {
    state_->observer.reset();
    throw;
  }
  state_->observer.reset();
}

std::vector<ProfileRow> Profile::rows() const { return rows_of(state_->seen()); }

std::string Profile::table(int most) const {
  if (most < 1) fail<ValueError>("profile: a table needs at least 1 row, not {}", most);
  const Timeline timeline = state_->seen();
  const std::vector<ProfileRow> rows = rows_of(timeline);
  if (rows.empty())
    return "no kernels ran; work waits until its result is read, or is given to `synchronize`";
  double seconds = 0;
  for (const ProfileRow& row : rows) seconds += row.seconds;
  const bool has_one_device =
      std::ranges::count(rows, rows[0].device, &ProfileRow::device) == std::ssize(rows);
  const auto percent = [](double share) { return text("{:.0f}%", 100 * share); };

  std::vector<Cells> lines{{"time", "share", "count", "bytes", "operations", "of", "limit",
                            "device", "kernel", "shape", "where"}};
  const std::span shown = std::span(rows).first(std::min<std::size_t>(most, rows.size()));
  double left = seconds;
  for (const ProfileRow& row : shown) {
    left -= row.seconds;
    lines.push_back({with_prefix(row.seconds, "s"), percent(row.seconds / seconds),
                     std::to_string(row.count), with_prefix(static_cast<double>(row.bytes), "B"),
                     row.operations > 0 ? with_prefix(row.operations, "") : "",
                     row.limited_by.empty() ? "" : percent(row.share_of_limit), row.limited_by,
                     has_one_device ? "" : to_string(row.device), shortened(row.name, kNameWidth),
                     row.shape, to_string(row.place)});
  }
  constexpr std::size_t kFigures = 6;
  std::string out = headline(timeline) + '\n' + aligned(lines, kFigures);
  if (shown.size() < rows.size()) {
    out += text("and {} in {}\n", with_prefix(left, "s"),
                counted(std::ssize(rows) - std::ssize(shown), "more row"));
  }
  out += '\n' + methods(timeline);
  return out.substr(0, out.find_last_not_of('\n') + 1);
}

void Profile::save(const std::filesystem::path& path) const { save_trace(path, state_->seen()); }

std::ostream& operator<<(std::ostream& out, const Profile& profile) {
  return out << profile.table();
}

}  // namespace plait
