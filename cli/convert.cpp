// The convert command.
#include <fmt/core.h>
#include <plait/plait.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <string_view>

#include "commands.h"
#include "source.h"

namespace plait::cli {
namespace {

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

/// On a terminal it is one line, which goes at the end. Elsewhere each tenth gets a line.
FileProgress progress_of(const ConvertRequest& request, std::string_view doing) {
  const bool is_terminal = ::isatty(STDERR_FILENO) != 0;
  return [=, is_shown = request.shows_progress.value_or(is_terminal)](std::int64_t done,
                                                                      std::int64_t all) {
    if (!is_shown || (!is_terminal && 10 * done / all == 10 * (done - 1) / all)) return;
    const std::string line = fmt::format("{}: {} of {} tensors", doing, done, all);
    if (is_terminal) {
      fmt::print(stderr, "\r{}\033[K", done < all ? line : "");
    } else {
      fmt::print(stderr, "{}\n", line);
    }
  };
}

/// Vectors, such as the gains of norms, are small and gain the least.
void quantize_matrices(Weights& weights, std::string_view format, const ConvertRequest& request) {
  const FileProgress progress = progress_of(request, "quantising");
  std::int64_t done = 0;
  std::int64_t misfits = 0;
  for (auto& [name, weight] : weights) {
    const Tensor x = std::visit([](const auto& own) -> Tensor { return own; }, weight);
    const auto* packed = std::get_if<Quantized>(&weight);
    const bool is_done = packed != nullptr && packed->format() == format;
    try {
      if (x.ndim() >= 2 && is_real_floating(x.dtype()) && !is_done) weight = quantize(x, format);
    } catch (const ShapeError&) {
      ++misfits;
    }
    progress(++done, std::ssize(weights));
  }
  if (misfits > 0) {
    fmt::print(stderr,
               "plait: {} of the matrices are left as they were, since their rows are not whole "
               "blocks of {}\n",
               misfits, request.format);
  }
}

}  // namespace

void convert(const ConvertRequest& request) {
  const std::string output = lower_case(request.output);
  const bool is_gguf = output.ends_with(".gguf");
  const bool is_safetensors =
      output.ends_with(".safetensors") || request.output.ends_with(".safetensors.index.json");
  // This refuses an unknown format before anything is read, and gives a known one's own spelling.
  const std::string_view format =
      request.format.empty() ? "" : quantize(zeros({0}, {float32, "cpu"}), request.format).format();
  if (!format.empty()) {
    const bool is_float8 = format.starts_with("f8");
    if (is_float8 ? !is_safetensors : !is_gguf) {
      throw ValueError(fmt::format("convert: only {} holds {}",
                                   is_float8 ? ".safetensors" : ".gguf", request.format));
    }
  }

  const Source source = open_source(request.source, request.reading, "cpu");
  const TensorFile& file = source.file;
  const std::string single = source.name.value_or("");
  Weights weights = source.is_single() ? Weights{{single, file.load_weight(single)}}
                                       : file.load_weights(progress_of(request, "reading"));
  SaveOptions options{.compress = request.compress,
                      .shard_bytes = request.shard_bytes,
                      .progress = progress_of(request, "writing")};
  if (is_gguf) options.typed_metadata = file.typed_metadata();
  if (!format.empty()) {
    quantize_matrices(weights, format, request);
    options.typed_metadata.erase("general.file_type");  // It named the old format.
  }
  if (is_safetensors || (is_gguf && file.typed_metadata().empty()))
    options.metadata = file.metadata();
  if (source.is_single()) {
    std::visit([&](const auto& x) { save(request.output, x, options); }, weights.at(single));
  } else {
    save_weights(request.output, weights, options);
  }
}

}  // namespace plait::cli
