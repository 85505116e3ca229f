#include "io/csv.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <utility>
#include <vector>

#include "base/dtypes.h"
#include "base/fail.h"
#include "io/input_file.h"
#include "plait/creation.h"

namespace plait::io {
namespace {

std::string_view trimmed(std::string_view cell) {
  constexpr std::string_view kBlank = " \t";
  cell.remove_prefix(std::min(cell.find_first_not_of(kBlank), cell.size()));
  return cell.substr(0, cell.find_last_not_of(kBlank) + 1);
}

/// Takes the text before the first of `separators` off `rest`, and the separator too.
std::string_view take_until(std::string_view& rest, std::string_view separators) {
  const std::size_t end = std::min(rest.find_first_of(separators), rest.size());
  const std::size_t next = end + (rest.substr(end).starts_with("\r\n") ? 2 : 1);
  return std::exchange(rest, rest.substr(std::min(next, rest.size()))).substr(0, end);
}

template <class T>
std::optional<Scalar> parse_as(std::string_view cell) {
  T value{};
  const auto [end, error] = std::from_chars(cell.begin(), cell.end(), value);
  if (error != std::errc() || end != cell.end()) return std::nullopt;
  return value;
}

class CsvParser {
 public:
  CsvParser(std::string_view contents, const std::string& path) : contents_(contents), path_(path) {
    if (contents_.starts_with("\xef\xbb\xbf")) contents_.remove_prefix(3);
    if (contents_.starts_with("\xff\xfe") || contents_.starts_with("\xfe\xff")) {
      fail<ParseError>("load: {} is UTF-16 text; save it as UTF-8", path);
    }
    if (contents_.find('\0') != std::string_view::npos) {
      fail<FileError>("load: {} is neither an npy file nor text", path);
    }
  }

  /// Calls `each` with every number in turn, and returns the shape. It may return false to stop.
  template <class Each>
  Shape scan(const Each& each) {
    Shape shape{0, 0};
    std::int64_t first_line = 0;
    line_ = 0;
    for (std::string_view rest = contents_; !rest.empty();) {
      std::string_view line = take_until(rest, "\r\n");
      ++line_;
      if (trimmed(line).empty()) continue;
      const std::int64_t cells = std::ranges::count(line, ',') + 1;
      for (column_ = 1; column_ <= cells; ++column_) {
        if (!each(number(trimmed(take_until(line, ","))))) return shape;
      }
      if (shape[0]++ == 0) {
        shape[1] = cells;
        first_line = line_;
      } else if (cells != shape[1]) {
        fail<ParseError>("load: {}, line {}: there are {} numbers, but line {} has {}", path_,
                         line_, cells, first_line, shape[1]);
      }
    }
    if (shape[0] == 0) fail<ParseError>("load: {} holds no numbers", path_);
    return shape;
  }

  [[noreturn]] void refuse(std::string_view fault) const {
    fail<ParseError>("load: {}, line {}, column {}: {}", path_, line_, column_, fault);
  }

 private:
  Scalar number(std::string_view cell) const {
    if (cell.size() > 1 && cell.front() == '"' && cell.back() == '"')
      cell = trimmed(cell.substr(1, cell.size() - 2));
    if (cell.empty()) refuse("the cell is empty");
    const std::string_view digits =
        cell.substr(cell.starts_with('+') && !cell.starts_with("+-") ? 1 : 0);
    if (const auto whole = parse_as<std::int64_t>(digits)) return *whole;
    if (const auto large = parse_as<std::uint64_t>(digits)) return *large;
    if (const auto real = parse_as<double>(digits)) return *real;
    refuse(text(
        "'{}' is not a float64 or an integer; only numbers between commas are read, with no header",
        printable_excerpt(cell)));
  }

  std::string_view contents_;
  const std::string& path_;
  std::int64_t line_ = 0;
  std::int64_t column_ = 0;
};

}  // namespace

Tensor parse_csv(std::string_view contents, const std::string& path, std::optional<DType> dtype) {
  CsvParser parser(contents, path);
  if (!dtype) {
    bool whole = true;
    parser.scan([&](const Scalar& value) { return whole = value.is_integral(); });
    dtype = whole ? int64 : float64;
  }
  return with_type(*dtype, [&]<class T>() {
    std::vector<std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>> values;
    const Shape shape = parser.scan([&](const Scalar& value) {
      const T typed = convert<T>(value);
      const bool is_changed = is_integer(*dtype) && Scalar(typed).real() != value.real();
      if (is_changed || !fits(value, *dtype))
        parser.refuse(text("{} does not fit {}", value, *dtype));
      values.push_back(typed);
      return true;
    });
    return asarray(std::as_bytes(std::span(values)), *dtype, shape, "cpu");
  });
}

}  // namespace plait::io
