// A table's text, cut into rows and cells.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace plait::io {

/// The delimiter of a table that has one column.
inline constexpr char kNoDelimiter = '\n';

struct Row {
  std::string_view source;
  /// Without the blanks and quotes around them.
  std::vector<std::string_view> cells;

  /// How many cells there are up to the last that is not empty.
  int filled() const;
};

/// Takes the next row off `rest`, passing over comments and blank rows. False if there is none.
bool take_row(std::string_view& rest, char delimiter, Row& row);

/// Takes a line off `rest`, and its end too.
std::string_view take_line(std::string_view& rest);

/// What follows a comment's mark; or null data, if `line` is no comment.
std::string_view comment_in(std::string_view line);

/// LF, CR and CRLF each end a line.
std::int64_t count_line_ends(std::string_view text);

inline bool is_line_end(char c) { return c == '\n' || c == '\r'; }

/// Where a table's faults are reported.
class TableSource {
 public:
  TableSource(std::string_view path, std::string_view text) : path_(path), text_(text) {}

  std::string_view path() const { return path_; }
  std::string_view text() const { return text_; }

  /// `place` is a part of the text.
  std::int64_t line_of(std::string_view place) const;
  [[noreturn]] void refuse(std::string_view place, std::string_view fault) const;

 private:
  std::string_view path_;
  std::string_view text_;
};

}  // namespace plait::io
