// Finding what is slow.
#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "plait/device.h"
#include "plait/label.h"

namespace plait {

/// The runs of one kernel at one place, or the copies to or from a GPU there. Figures are totals.
struct ProfileRow {
  std::string name;   ///< What it computes, as in "matmul, add, tanh".
  std::string shape;  ///< As in "float32 64x784 @ 784x128".
  Device device = "cpu";
  std::int64_t count = 0;
  double seconds = 0;
  std::int64_t bytes = 0;  ///< Read and written, each element once.
  double operations = 0;

  /// The time that the device's limits would allow, over the time taken. Zero if it is unknown.
  double share_of_limit = 0;
  std::string limited_by;  ///< "memory", "arithmetic", or empty.

  /// That of its costliest operation. Where labels differ only in numbers, those are stars.
  Place place;
};

/// Times every kernel, of all threads and devices, from its construction until `stop`. Meanwhile
/// they run one at a time, and each is waited for.
class Profile {
 public:
  /// Work that is queued already runs first, and does not count.
  Profile();
  ~Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  /// Work that is still queued runs first, and counts.
  void stop();

  /// The slowest first. The first time that a device's limit is needed, measuring it takes a
  /// moment.
  std::vector<ProfileRow> rows() const;

  /// The first `most` rows as a table, and how the times and the limits were found.
  std::string table(int most = 20) const;

  /// Writes a Chrome trace, which Perfetto opens. Throws FileError.
  void save(const std::filesystem::path& path) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

inline std::string to_string(const Profile& profile) { return profile.table(); }
std::ostream& operator<<(std::ostream& out, const Profile& profile);

}  // namespace plait
