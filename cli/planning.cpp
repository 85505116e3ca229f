// The plan command.
#include <fmt/core.h>
#include <plait/plait.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "commands.h"

namespace plait::cli {
namespace {

using nlohmann::json;

/// A whole number, or one as text; or else an ASCII letter, which stands for its code.
std::int64_t label_of(const json& label) {
  if (label.is_number_unsigned() && label <= INT64_MAX) return label;
  const std::string text = label.is_string() ? label.get<std::string>() : "";
  if (text.size() == 1 && std::isalpha(static_cast<unsigned char>(text[0])) != 0) return text[0];
  std::int64_t number = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc() && end == text.data() + text.size() && number >= 0) return number;
  throw ParseError(fmt::format("a label is a whole number or a letter, not {}",
                               label.is_structured() ? "a list or an object" : label.dump()));
}

Labels labels_of(const json& term) {
  Labels labels;
  if (term.is_string()) {
    for (const char letter : term.get<std::string>())
      labels.push_back(label_of(std::string(1, letter)));
  } else if (term.is_array()) {
    for (const json& label : term) labels.push_back(label_of(label));
  } else {
    throw ParseError(fmt::format("a term is a list of labels, not a {}", term.type_name()));
  }
  return labels;
}

Plan plan_network(const json& network, const PlanRequest& request) {
  if (!network.is_object() || !network.contains("inputs") || !network["inputs"].is_array() ||
      !network.contains("output") || !network.contains("sizes") || !network["sizes"].is_object()) {
    throw ParseError(
        "a network is an object with a list 'inputs', an 'output', and an object 'sizes'");
  }
  std::vector<Labels> inputs;
  for (const json& term : network["inputs"]) inputs.push_back(labels_of(term));
  std::map<std::int64_t, std::int64_t> sizes;
  for (const auto& [label, extent] : network["sizes"].items()) {
    if (!extent.is_number_unsigned() || extent > INT64_MAX) {
      throw ParseError(fmt::format("the extent of label {} is not a whole number", label));
    }
    sizes[label_of(label)] = extent;
  }
  SearchOptions options{request.seconds, request.memory_limit, request.seed};
  if (::isatty(STDERR_FILENO) != 0) {
    options.progress = [](const Progress& now) {
      fmt::print(stderr, "{:3.0f}%  10^{:.2f}  \r", 100 * now.done, now.log10_flops);
    };
  }
  return einsum_path(inputs, labels_of(network["output"]), sizes, options);
}

}  // namespace

void plan(const PlanRequest& request) {
  std::ifstream file(request.path);
  if (!file)
    throw FileError(fmt::format("plan: cannot read {}: {}", request.path, std::strerror(errno)),
                    errno);
  try {
    json all = json::parse(file);
    if (!all.is_array()) all = json::array({std::move(all)});
    for (const json& network : all) {
      const Plan found = plan_network(network, request);
      if (!request.as_json && network.contains("name"))
        fmt::print("{}\n", network.value("name", ""));
      fmt::print("{}\n", request.as_json ? found.to_json() : to_string(found));
    }
  } catch (const json::exception& error) {
    const std::string_view reason = error.what();
    throw ParseError(
        fmt::format("plan: {}: {}", request.path, reason.substr(reason.find("] ") + 2)));
  } catch (const ParseError& error) {
    throw ParseError(fmt::format("plan: {}: {}", request.path, error.what()));
  }
}

}  // namespace plait::cli
