// The order in which a network of tensors is contracted, found from labels and extents alone.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace plait {

/// None is negative. The label of a letter in an equation is its code point.
using Labels = std::vector<std::int64_t>;

struct Plan {
  /// In opt_einsum's format: each step takes operands out of the list by position, and appends
  /// their contraction.
  std::vector<std::vector<int>> path;
  /// The path is run once for each combination of pieces of these labels. `slice_extents` has the
  /// extent of each one's pieces.
  Labels sliced_labels;
  std::vector<std::int64_t> slice_extents;

  // What it costs. `einsum` does not read these.
  double log10_flops = 0;           ///< Of the multiplications in all steps and slices.
  double largest_intermediate = 0;  ///< In elements, within one slice. The result counts too.
  double peak_elements = 0;         ///< The most that intermediates hold at once.
  double slices = 1;

  std::string to_json() const;
  /// Throws ParseError.
  static Plan from_json(std::string_view json);

  bool operator==(const Plan&) const = default;
};

std::string to_string(const Plan& plan);
std::ostream& operator<<(std::ostream& out, const Plan& plan);

struct Progress {
  enum class Stage : std::uint8_t { searching, contracting };

  Stage stage;
  double done;         ///< From 0 to 1.
  double log10_flops;  ///< Of the best order so far.
};

struct SearchOptions {
  /// How long to search. By default the effort follows the work that it could save, and is counted
  /// in steps, so that the result is the same on every machine.
  std::optional<double> seconds;
  /// The most elements that intermediates may hold at once. Labels are sliced until they fit.
  std::optional<std::int64_t> memory_limit;
  std::uint64_t seed = 0;
  /// Called on the caller's thread, after each round of a search and each slice. What it throws
  /// ends the work.
  std::function<void(const Progress&)> progress;
};

/// Throws ValueError for a label that has no extent, an output label that no input has or that
/// comes twice, or a limit that no slicing meets.
Plan einsum_path(const std::vector<Labels>& inputs, const Labels& output,
                 const std::map<std::int64_t, std::int64_t>& sizes,
                 const SearchOptions& options = {});

}  // namespace plait
