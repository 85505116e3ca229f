// A table's text, cut into rows and cells.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/option_speller.h"
#include "plait/io.h"

namespace plait::io {

/// The delimiter of a table that has one column.
inline constexpr char kNoDelimiter = '\n';

struct Dialect {
  char delimiter = ',';
  bool has_comments = true;
};

struct Row {
  /// The comments and blank rows just before it.
  std::string_view skipped;
  std::string_view source;
  /// Without the blanks and quotes around them.
  std::vector<std::string_view> cells;

  /// How many cells there are up to the last that is not empty.
  int filled() const;
  /// The quote that is around a cell, or NUL.
  char quote_of(std::size_t cell) const;
  /// A cell's text, with doubled quotes made single.
  std::string name_in(std::size_t cell) const;
};

/// Takes the next row off `rest`, passing over comments and blank rows. If there is none it
/// returns false, and sets only `row.skipped`.
bool take_row(std::string_view& rest, Dialect dialect, Row& row);

/// Takes a line off `rest`, and its end too.
std::string_view take_line(std::string_view& rest);

/// What follows a comment's mark; or null data, if `line` is no comment.
std::string_view comment_in(std::string_view line);

/// LF, CR and CRLF each end a line.
std::int64_t count_line_ends(std::string_view text);

inline bool is_line_end(char c) { return c == '\n' || c == '\r'; }

/// A table's text and options, and where its faults are reported.
class TableSource {
 public:
  TableSource(std::string_view path, std::string_view text, const TableOptions& options)
      : path_(path), text_(text), options_(options) {}

  std::string_view path() const { return path_; }
  std::string_view text() const { return text_; }
  const TableOptions& options() const { return options_; }
  OptionSpeller spell() const { return OptionSpeller(options_.syntax); }

  /// `place` is a part of the text.
  std::int64_t line_of(std::string_view place) const;
  /// Throws ParseError. If `place` is not UTF-8, the message says that as well.
  [[noreturn]] void refuse(std::string_view place, std::string_view fault) const;

 private:
  std::string_view path_;
  std::string_view text_;
  const TableOptions& options_;
};

}  // namespace plait::io
