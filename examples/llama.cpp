// Continues a text with any model of Llama's architecture: ./run llama MODEL "A prompt"
//
// Hugging Face's tokenizers has no C++ interface, so it runs as a child: llama_tokenizer.py, in the
// Python that PYTHON names.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "llama_model.h"

namespace {

using Clock = std::chrono::steady_clock;
using Pipe = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

struct Request {
  std::string model;
  std::string prompt;
  int tokens = 128;
  double temperature = 0;
  bool rounds = false;
};

/// The arguments go through the environment, so that the shell reads nothing into them.
Pipe start_tokenizer(const Request& request, const std::string& command, const char* direction) {
  ::setenv("LLAMA_TOKENIZER", LLAMA_TOKENIZER, 1);
  ::setenv("LLAMA_MODEL", request.model.c_str(), 1);
  ::setenv("LLAMA_PROMPT", request.prompt.c_str(), 1);
  const std::string line = R"("${PYTHON:-python3}" "$LLAMA_TOKENIZER" )" + command +
                           R"( "$LLAMA_MODEL" "$LLAMA_PROMPT")";
  Pipe pipe(::popen(line.c_str(), direction), ::pclose);  // NOLINT(bugprone-command-processor)
  if (pipe == nullptr) throw std::runtime_error("cannot start the tokenizer");
  return pipe;
}

double rate(std::int64_t count, Clock::duration time) {
  return static_cast<double>(count) / std::chrono::duration<double>(time).count();
}

int run(const Request& request) {
  const auto text =
      nlohmann::json::parse(start_tokenizer(request, "encode", "r").get(), nullptr, false);
  if (text.is_discarded()) return 1;  // The tokenizer has said why.
  const std::vector<std::int32_t> prompt = text["prompt"];
  const std::vector<std::int32_t> ends = text["ends"];
  Pipe output = start_tokenizer(request, "show", "w");

  const bool on_gpu = plait::default_device() != plait::Device("cpu");
  llama::Model model = llama::load(request.model, on_gpu ? plait::bfloat16 : plait::float32);
  model.rounds = request.rounds;
  plait::Tensors cache = model.new_cache(std::ssize(prompt) + request.tokens);
  plait::Tensor tokens = plait::asarray(prompt);
  std::vector times{Clock::now()};
  for (std::int64_t start = 0; std::ssize(times) <= request.tokens;) {
    const plait::Tensor scores = model.next_scores(tokens, cache, start);
    start += tokens.size();
    tokens = plait::nn::sample(scores, {.temperature = request.temperature});
    const auto token = tokens.item<std::int32_t>();
    times.push_back(Clock::now());
    if (std::ranges::count(ends, token) > 0) break;
    std::fprintf(output.get(), "%d\n", token);
    std::fflush(output.get());
  }
  output.reset();
  if (times.size() > 2) {
    std::fprintf(stderr, "(%.0f tokens a second in the prompt, and %.1f after it)\n",
                 rate(std::ssize(prompt), times[1] - times[0]),
                 rate(std::ssize(times) - 2, times.back() - times[1]));
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  Request request;
  CLI::App app("Continues a text with a Llama.", "llama");
  app.add_option("MODEL", request.model, "A GGUF file, or a folder with safetensors")->required();
  app.add_option("PROMPT", request.prompt)->required();
  app.add_option("--tokens", request.tokens, "The most to add")->check(CLI::NonNegativeNumber);
  app.add_option("--temperature", request.temperature, "At zero, each token is the likeliest");
  app.add_flag("--round", request.rounds, "Round activations, for speed");
  CLI11_PARSE(app, argc, argv);
  return run(request);
} catch (const std::exception& error) {
  std::fprintf(stderr, "llama: %s\n", error.what());
  return 1;
}
