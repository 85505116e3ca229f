#include "inspection/timeline.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "os/atomic_file.h"

namespace plait::inspection {
namespace {

using Event = Timeline::Event;
using Json = nlohmann::json;

/// A file's name need not be UTF-8, though JSON must be.
std::string dumped(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json details_of(const runtime::Activity& activity) {
  const kernel::Summary& summary = activity.summary;
  Json details{{"bytes", summary.bytes_read + summary.bytes_written}};
  if (!activity.is_transfer) {
    details["kernel"] = summary.title;
    details["operations"] = summary.operations;
    details["ends because"] = activity.reason;
  }
  std::set<std::string> seen;
  for (const runtime::Site* site : activity.sites) {
    const std::string line = text("{}:{}", site->file, site->line);
    if (!site->file.empty() && seen.insert(line).second) details["lines"].push_back(line);
  }
  return details;
}

/// The names of the spans that an activity lies in, the outermost first.
std::vector<std::string> spans_of(const runtime::Activity& activity) {
  const Place place = place_of(activity);
  std::vector<std::string> names;
  if (place.is_backward) names.emplace_back("backward");
  for (const auto part : std::views::split(place.label, '.'))
    names.emplace_back(part.begin(), part.end());
  return names;
}

/// Each device is a process, with a track for each thread that gave it work.
class TraceWriter {
 public:
  TraceWriter(const std::filesystem::path& path, const Timeline& timeline)
      : file_("save", path), timeline_(timeline) {}

  void write() {
    std::map<std::string, std::map<int, std::vector<Event>>> tracks;
    for (const Event& event : timeline_.events)
      tracks[to_string(timeline_.activities[event.activity].device)][event.thread].push_back(event);
    for (const runtime::Activity& activity : timeline_.activities) {
      details_.push_back(dumped(details_of(activity)));
      spans_.push_back(spans_of(activity));
    }
    file_.write(R"({"displayTimeUnit":"ns","traceEvents":[)");
    for (const auto& [device, threads] : tracks) {
      ++process_;
      name("process_name", device);
      for (const auto& [thread, events] : threads) {
        ++track_;
        name("thread_name", text("thread {}", thread + 1));
        write_spans(events, 0);
      }
    }
    file_.write(pending_ + "\n]}\n");
    file_.commit();
  }

 private:
  static constexpr std::size_t kBatchBytes = 1 << 16;

  /// Runs of events that have the same label at this depth lie in one span.
  void write_spans(std::span<const Event> events, std::size_t depth) {
    while (!events.empty()) {
      const Event& first = events.front();
      const std::vector<std::string>& own = spans_[first.activity];
      if (depth == own.size()) {
        const runtime::Activity& activity = timeline_.activities[first.activity];
        slice(activity.name, activity.is_transfer ? "transfer" : "kernel", events.first(1),
              details_[first.activity]);
        events = events.subspan(1);
        continue;
      }
      const auto end = std::ranges::find_if(events, [&](const Event& event) {
        const std::vector<std::string>& names = spans_[event.activity];
        return depth == names.size() || names[depth] != own[depth];
      });
      slice(own[depth], "label", {events.begin(), end}, "{}");
      write_spans({events.begin(), end}, depth + 1);
      events = {end, events.end()};
    }
  }

  void slice(const std::string& title, std::string_view category, std::span<const Event> events,
             const std::string& details) {
    const auto microseconds = [](std::int64_t nanoseconds) {
      return text("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
    };
    const std::int64_t start = events.front().start;
    add(text(R"("ph":"X","name":{},"cat":"{}","ts":{},"dur":{},"args":{})", dumped(title), category,
             microseconds(start), microseconds(events.back().start + events.back().length - start),
             details));
  }

  void name(std::string_view what, const std::string& title) {
    add(text(R"("ph":"M","name":"{}","args":{{"name":{}}})", what, dumped(title)));
  }

  void add(const std::string& fields) {
    pending_ += text("{}\n{{\"pid\":{},\"tid\":{},{}}}", std::exchange(separator_, ","), process_,
                     track_, fields);
    if (pending_.size() >= kBatchBytes) file_.write(std::exchange(pending_, {}));
  }

  AtomicFile file_;
  const Timeline& timeline_;
  std::vector<std::string> details_;             // By activity.
  std::vector<std::vector<std::string>> spans_;  // The same.
  std::string pending_;
  std::string_view separator_;
  int process_ = 0;
  int track_ = 1000;  // Apart from the processes' numbers, which are their main threads'.
};

}  // namespace

void Timeline::add(const runtime::Activity& activity) {
  const std::string kind =
      text("{} {} {} {}", activity.device, activity.name, activity.summary, activity.reason);
  const auto [known, is_new] = kinds_.try_emplace({kind, activity.sites}, activities.size());
  if (is_new) activities.push_back(activity);
  const std::chrono::nanoseconds since = activity.start - start;
  events.push_back({known->second,
                    threads_.try_emplace(std::this_thread::get_id(), threads_.size()).first->second,
                    std::max<std::int64_t>(since.count(), 0),
                    std::llround(activity.seconds * 1e9)});
}

void save_trace(const std::filesystem::path& path, const Timeline& timeline) {
  TraceWriter(path, timeline).write();
}

}  // namespace plait::inspection
