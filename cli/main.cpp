// The plait command's arguments and exit status.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "commands.h"

namespace {

constexpr int kFailed = 1;
constexpr int kMisused = 2;

/// An expression such as `-x` would be taken for an option. A space in front changes nothing else.
void protect_leading_minus(std::vector<std::string>& arguments) {
  if (arguments.empty() || arguments[0] != "eval") return;
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    std::string& argument = arguments[i];
    if (argument == "-o" || argument == "--output" || argument == "--device") {
      ++i;
    } else if (!argument.starts_with("--") && argument != "-h") {
      if (argument.starts_with('-')) argument.insert(0, " ");
      return;
    }
  }
}

int run(std::vector<std::string> arguments) {
  CLI::App app("Tensors that fuse by themselves, on any device.", "plait");
  app.set_version_flag("--version", PLAIT_VERSION);
  app.require_subcommand(0, 1);
  app.add_subcommand("devices", "List the devices, and why a backend has none")
      ->callback(plait::cli::list_devices);

  std::string path;
  CLI::App* show =
      app.add_subcommand("show", "Print the dtype, shape and values of a .npy or CSV file");
  show->add_option("FILE", path, "The file")->required();
  show->callback([&] { plait::cli::show(path); });

  plait::cli::EvalRequest request;
  CLI::App* eval = app.add_subcommand("eval", "Compute an expression over tensors in files");
  eval->add_option("EXPRESSION", request.expression,
                   "As in Python: 'softmax(x @ w.T + b, axis=-1)'")
      ->required();
  eval->add_option("TENSORS", request.bindings, "name=FILE for each name that it uses");
  eval->add_option("-o,--output", request.output, "Save the result as .npy rather than print it");
  eval->add_option("--device", request.device,
                   "cpu, cuda, vulkan:1 and so on; by default, the best");
  eval->add_flag("--explain", request.explain, "Describe the kernels that run");
  eval->callback([&] { plait::cli::evaluate(request); });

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

  protect_leading_minus(arguments);
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
    if (app.get_subcommands().empty())
      throw CLI::RequiredError("a command (devices, show, eval or plan)");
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
    std::cerr << "plait: " << error.what() << '\n';
    return kFailed;
  }
}
