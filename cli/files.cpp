// The commands that read files: show and eval.
#include <fmt/core.h>
#include <plait/plait.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "commands.h"
#include "source.h"

namespace plait::cli {
namespace {

bool is_name(std::string_view name) {
  const auto is_letter = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c >= 0x80;
  };
  return !name.empty() && (name[0] < '0' || name[0] > '9') && std::ranges::all_of(name, is_letter);
}

Variables load_variables(const EvalRequest& request) {
  Variables variables;
  for (const std::string& binding : request.bindings) {
    const std::size_t equals = binding.find('=');
    const std::string name = binding.substr(0, equals);
    if (equals == std::string::npos || !is_name(name)) {
      throw ParseError(fmt::format("eval: '{}' is not of the form name=FILE", binding));
    }
    if (variables.contains(name)) throw ParseError(fmt::format("eval: '{}' is given twice", name));
    variables.emplace(name, open_source(binding.substr(equals + 1), request.reading, {}).load());
  }
  return variables;
}

/// Text from a file must not steer the terminal, or break a line.
std::string harmless(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return text;
}

/// A model's metadata lists its whole vocabulary.
std::string shortened(const std::string& text) {
  constexpr std::size_t kMostBytes = 200;
  if (text.size() <= kMostBytes) return text;
  std::size_t end = kMostBytes;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;
  return fmt::format("{}... ({} bytes in all)", text.substr(0, end), text.size());
}

using Line = std::vector<std::string>;

/// The first `left` columns are aligned left, and the others right. A last cell may overhang.
void print_aligned(const std::vector<Line>& lines, std::size_t left) {
  std::vector<std::size_t> widths(lines[0].size());
  const auto width_of = [](const std::string& cell) -> std::size_t {
    return std::ranges::count_if(cell, [](char byte) { return (byte & 0xc0) != 0x80; });
  };
  for (const Line& line : lines) {
    const std::size_t counted = line.size() - (line.size() < widths.size() ? 1 : 0);
    for (std::size_t i = 0; i < counted; ++i) widths[i] = std::max(widths[i], width_of(line[i]));
  }
  for (const Line& line : lines) {
    std::string out;
    for (std::size_t i = 0; i < line.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], width_of(line[i])), ' ');
      out += (i == 0 ? "" : "  ") + (i < left ? line[i] + padding : padding + line[i]);
    }
    fmt::print("{}\n", out.substr(0, out.find_last_not_of(' ') + 1));
  }
}

constexpr std::array kStatistics{"min", "max", "mean", "std", "NaN"};

/// Of the values that are not NaN, and of the magnitudes of complex ones.
Line statistics_of(Tensor x) {
  if (is_complex(x.dtype())) x = abs(std::move(x));
  const auto nans = count_nonzero(isnan(x)).item<std::int64_t>();
  if (nans == x.size()) return {"-", "-", "-", "-", std::to_string(nans)};
  const bool is_whole = !is_real_floating(x.dtype());
  const auto figure = [](const Tensor& value) {
    return fmt::format("{:.6g}", value.item<double>());
  };
  const auto bound = [&](const Tensor& value) {
    return is_whole ? to_string(value) : figure(value);
  };
  if (nans > 0) x = x[!isnan(x)];
  const auto wide = [&] { return astype(x, float64); };
  return {bound(min(x)), bound(max(x)), figure(mean(wide())), figure(plait::std(wide())),
          std::to_string(nans)};
}

Line joined(Line a, const auto& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

/// Names that cannot be decoded do not keep the numbers from being shown.
std::vector<std::string> column_labels(const TensorFile& file) {
  try {
    return file.columns();
  } catch (const ParseError& error) {
    fmt::print(stderr, "plait: {}\n", error.what());
    std::vector<std::string> positions(file.entries()[0].shape[1]);
    for (std::size_t i = 0; i < positions.size(); ++i) positions[i] = std::to_string(i);
    return positions;
  }
}

void show_one(const Tensor& x, const std::vector<std::string>& columns) {
  fmt::print("{} {}\n{}\n\n", to_string(x.dtype()), to_string(x.shape()), to_string(x));
  if (columns.empty()) {
    print_aligned({joined({}, kStatistics), statistics_of(x)}, 0);
    return;
  }
  std::vector<Line> lines{joined({"column"}, kStatistics)};
  for (std::int64_t i = 0; i < std::ssize(columns); ++i)
    lines.push_back(joined({harmless(columns[i])}, statistics_of(x[{ellipsis, i}])));
  print_aligned(lines, 1);
}

/// One tensor is in memory at a time. Those that cannot be loaded are listed, and then the command
/// fails.
void show_all(const TensorFile& file) {
  std::vector<Line> lines{joined({"name", "dtype", "shape"}, kStatistics)};
  std::exception_ptr fault;
  std::int64_t elements = 0;
  for (const TensorFile::Entry& entry : file.entries()) {
    try {
      const Tensor x = file.load(entry.name);
      const std::string dtype = entry.format.empty() ? to_string(x.dtype()) : entry.format;
      lines.push_back(
          joined({harmless(entry.name), dtype, to_string(x.shape())}, statistics_of(x)));
      elements += x.size();
    } catch (const Error&) {
      lines.push_back({harmless(entry.name), "cannot be loaded"});
      if (!fault) fault = std::current_exception();
    }
  }
  print_aligned(lines, 3);
  fmt::print("\n{} tensor{}, {} elements\n", lines.size() - 1, lines.size() == 2 ? "" : "s",
             elements);
  if (fault) std::rethrow_exception(fault);
}

}  // namespace

void show(const ShowRequest& request) {
  const NoGrad untaped;
  const Source source = open_source(request.source, request.reading, "cpu");
  for (const auto& [key, value] : source.file.metadata())
    fmt::print("{}: {}\n", harmless(key), shortened(harmless(value)));
  if (!source.file.metadata().empty()) fmt::print("\n");
  if (source.is_single()) {
    show_one(source.load(), column_labels(source.file));
  } else {
    show_all(source.file);
  }
}

void evaluate(const EvalRequest& request) {
  if (!request.device.empty()) set_default_device(request.device);
  const Variables variables = load_variables(request);
  Tensor result;
  const auto compute = [&] { return result = evaluate_expression(request.expression, variables); };
  if (request.explain) {
    fmt::print("{}", explain(compute));
  } else {
    compute();
  }
  if (request.output.empty()) {
    fmt::print("{}\n", to_string(result));
  } else {
    save(request.output, result, {.compress = request.compress});
  }
}

}  // namespace plait::cli
