// Naming the parts of a program, for plait/profiling.h and `explain`.
#pragma once

#include <compare>
#include <cstddef>
#include <source_location>
#include <string>

namespace plait {

/// Where in a program an operation was called. What is unknown is empty, or zero.
struct Place {
  std::string file;
  int line = 0;
  std::string function;
  std::string label;         ///< Those that were open, joined by dots.
  bool is_backward = false;  ///< Whether the work is the derivative of what was called there.

  auto operator<=>(const Place&) const = default;
};

/// As in "model.cpp:41 net.attention, backward", without the file's folder.
std::string to_string(const Place& place);

/// Names the operations that this thread records while it lives, and gives them its own line.
/// Labels nest. They change no result, and cost next to nothing while nothing watches.
class [[nodiscard]] Label {
 public:
  explicit Label(std::string name, std::source_location where = std::source_location::current());
  ~Label();
  Label(const Label&) = delete;
  Label& operator=(const Label&) = delete;

 private:
  std::size_t depth_;
};

}  // namespace plait
