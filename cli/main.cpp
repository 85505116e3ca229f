// The plait command's arguments and exit status.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <exception>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

#include "commands.h"

namespace {

constexpr int kFailed = 1;
constexpr int kMisused = 2;

/// An expression such as `-x` would be taken for an option. A space in front changes nothing else.
void protect_leading_minus(const CLI::App& eval, std::vector<std::string>& arguments) {
  if (arguments.empty() || arguments[0] != "eval") return;
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    std::string& argument = arguments[i];
    const bool is_option = argument.starts_with("--") || argument == "-o" || argument == "-h";
    if (!is_option) {
      if (argument.starts_with('-')) argument.insert(0, " ");
      return;
    }
    const CLI::Option* option = eval.get_option_no_throw(argument);
    if (option != nullptr && option->get_items_expected_min() > 0) ++i;
  }
}

std::optional<std::int64_t> whole_number(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

/// A number, or a range such as 1-3.
void add_lines(std::string_view text, std::vector<std::int64_t>& lines) {
  constexpr std::int64_t kLongestRange = 10'000'000;
  const std::size_t dash = text.find('-', 1);
  const auto first = whole_number(text.substr(0, dash));
  const auto last = dash == std::string_view::npos ? first : whole_number(text.substr(dash + 1));
  if (!first || !last || *last < *first || (*first < 0) != (*last < 0) ||
      *last - *first > kLongestRange)
    throw CLI::ValidationError("--skip-lines", "it takes numbers and ranges, such as 1-3,17");
  for (std::int64_t i = 0; i <= *last - *first; ++i) lines.push_back(*first + i);
}

void add_reading_options(CLI::App& command, plait::cli::Reading& reading) {
  plait::TableOptions& table = reading.table;
  using Text = const std::string&;
  const auto add = [&](const char* name, const char* type, const char* help,
                       const std::function<void(Text)>& take) {
    return command.add_option(name)
        ->description(help)
        ->type_name(type)
        ->expected(1)
        ->each(take)
        ->group("Reading files");
  };
  const auto add_list = [&](auto&&... all) { add(all...)->delimiter(',')->take_all(); };
  const auto add_mark = [&](const char* name, const char* help, std::optional<char>& mark) {
    add(name, "CHAR", help, [&mark](Text text) {
      const std::string one = text == "tab" || text == "\\t" ? "\t" : text == "space" ? " " : text;
      if (one.size() != 1) throw CLI::ValidationError("it takes one character");
      mark = one[0];
    });
  };
  const auto add_choice = [&](const char* names, const char* help, std::optional<bool>& choice) {
    command.add_flag_function(
               names, [&choice](std::int64_t votes) { choice = votes > 0; }, help)
        ->group("Reading files");
  };

  add("--encoding", "NAME", "Of text that is not UTF-8, such as cp1252 or utf-16",
      [&](Text name) { table.encoding = name; });
  add("--dtype", "NAME", "Load as this dtype; a model's integers stay as they are",
      [&](Text name) { reading.dtype = plait::parse_dtype(name); });
  add_list("--columns", "LIST", "Of a table, by name or by number from 0: x,y or 0,-1",
           [&](Text column) {
             const auto number = whole_number(column);
             table.columns.push_back(number ? plait::Column(*number) : column);
           });
  add_mark("--delimiter", "What parts a table's cells: a character, tab or space", table.delimiter);
  add_mark("--decimal", "The decimal mark, . or ,", table.decimal);
  add_mark("--thousands", "The mark between thousands: . or , or space", table.thousands);
  add_choice("--header,!--no-header", "Whether a table's first row names its columns",
             table.header);
  add_choice("--comments,!--no-comments", "Whether #, % and // begin comments", table.comments);
  add_list("--skip-lines", "LIST", "By number from 1, or from the end: 1-3,17,-1",
           [&](Text lines) { add_lines(lines, table.skip_lines); });
  add_list("--missing", "LIST", "Words that stand for NaN",
           [&](Text word) { table.missing.push_back(word); });
  command.add_flag("--ragged", table.ragged, "Fill short rows with NaN")->group("Reading files");
  command.add_flag("--keep-totals", table.keep_totals, "Load rows such as Total and Mean")
      ->group("Reading files");
}

int run(std::vector<std::string> arguments) {
  CLI::App app("Tensors that fuse by themselves, on any device.", "plait");
  app.set_version_flag("--version", PLAIT_VERSION);
  app.require_subcommand(0, 1);
  app.add_subcommand("devices", "List the devices, and why a backend has none")
      ->callback(plait::cli::list_devices);

  plait::cli::ShowRequest shown;
  CLI::App* show =
      app.add_subcommand("show", "List a file's tensors, with their shapes, dtypes and statistics");
  show->add_option("FILE", shown.source, "The file, or FILE:NAME for one of its tensors")
      ->required();
  add_reading_options(*show, shown.reading);
  show->callback([&] { plait::cli::show(shown); });

  plait::cli::EvalRequest request;
  CLI::App* eval = app.add_subcommand("eval", "Compute an expression over tensors in files");
  eval->add_option("EXPRESSION", request.expression,
                   "As in Python: 'softmax(x @ w.T + b, axis=-1)'")
      ->required();
  eval->add_option("TENSORS", request.bindings,
                   "name=FILE or name=FILE:NAME for each name that it uses");
  eval->add_option("-o,--output", request.output,
                   "Save the result, in the format that the extension names");
  eval->add_flag("--compress", request.compress, "Compress an .npz output");
  eval->add_option("--device", request.device,
                   "cpu, cuda, vulkan:1 and so on; by default, the best");
  eval->add_flag("--explain", request.explain, "Describe the kernels that run");
  add_reading_options(*eval, request.reading);
  eval->callback([&] { plait::cli::evaluate(request); });

  plait::cli::ConvertRequest conversion;
  CLI::App* convert =
      app.add_subcommand("convert", "Save all of a file's tensors in another format");
  convert->add_option("FILE", conversion.source, "The file, or FILE:NAME for one of its tensors")
      ->required();
  convert->add_option("OUTPUT", conversion.output, "Its extension names the format")->required();
  convert->add_flag("--compress", conversion.compress, "Compress an .npz output");
  convert
      ->add_option("--quantize", conversion.format,
                   "Pack floating matrices: q8_0, q4_0, q4_k, f8_e4m3 and so on")
      ->type_name("FORMAT");
  convert->add_option("--shard-bytes", conversion.shard_bytes,
                      "The most in each shard of a .safetensors.index.json");
  convert->add_flag_function(
      "--progress,!--no-progress",
      [&](std::int64_t votes) { conversion.shows_progress = votes > 0; },
      "Whether to show progress; by default, on a terminal");
  add_reading_options(*convert, conversion.reading);
  convert->callback([&] { plait::cli::convert(conversion); });

  plait::cli::PlanRequest wanted;
  CLI::App* plan =
      app.add_subcommand("plan", "Find an order in which to contract a network of tensors");
  plan->add_option("NETWORK", wanted.path, "A JSON file with inputs, output and sizes")->required();
  plan->add_option("--seconds", wanted.seconds, "How long to search; by default, as long as pays");
  plan->add_option("--memory-limit", wanted.memory_limit,
                   "The most elements that intermediates may hold");
  plan->add_option("--seed", wanted.seed, "For the search's random choices");
  plan->add_flag("--json", wanted.as_json, "Print the plan as JSON, which einsum takes back");
  plan->callback([&] { plait::cli::plan(wanted); });

  protect_leading_minus(*eval, arguments);
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
    if (app.get_subcommands().empty())
      throw CLI::RequiredError("a command (devices, show, eval, convert or plan)");
  } catch (const CLI::Success& request_for_help) {
    return app.exit(request_for_help);
  } catch (const CLI::ParseError& error) {
    std::cerr << "plait: " << error.what() << "; see plait --help\n";
    return kMisused;
  }
  if (std::fflush(stdout) == 0) return 0;
  std::perror("plait: cannot write the output");
  return kFailed;
}

}  // namespace

int main(int argc, char** argv) {
  // A file size limit should fail the write, which removes the draft, rather than end the process.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::cerr << "plait: " << error.what() << '\n';
    return kFailed;
  }
}
