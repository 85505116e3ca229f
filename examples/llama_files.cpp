#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numbers>
#include <stdexcept>
#include <utility>

#include "llama_model.h"

namespace llama {
namespace {

using Json = nlohmann::json;
using plait::TensorFile;

/// Hugging Face's names, and GGUF's for them.
constexpr auto kNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"model.embed_tokens", "token_embd"},
    {"model.layers", "blk"},
    {"model.norm", "output_norm"},
    {"lm_head", "output"},
    {"input_layernorm", "attn_norm"},
    {"post_attention_layernorm", "ffn_norm"},
    {"self_attn.q_proj", "attn_q"},
    {"self_attn.k_proj", "attn_k"},
    {"self_attn.v_proj", "attn_v"},
    {"self_attn.o_proj", "attn_output"},
    {"mlp.gate_proj", "ffn_gate"},
    {"mlp.up_proj", "ffn_up"},
    {"mlp.down_proj", "ffn_down"},
});

constexpr double kUsualBase = 10'000;

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

std::vector<double> plain_frequencies(double base, std::int64_t width) {
  std::vector<double> frequencies;
  for (std::int64_t i = 0; i < width; i += 2)
    frequencies.push_back(std::pow(base, -static_cast<double>(i) / static_cast<double>(width)));
  return frequencies;
}

Model from_gguf(const TensorFile& file, plait::DType dtype) {
  const auto text = [&](const char* key, const char* otherwise) {
    return file.metadata().contains(key) ? file.metadata().at(key) : otherwise;
  };
  const auto number = [&](const char* key, double otherwise) {
    const auto& all = file.typed_metadata();
    return all.contains(key) ? std::get<Tensor>(all.at(key)).item() : otherwise;
  };
  require(text("general.architecture", "") == "llama" && number("llama.expert_count", 0) == 0,
          "the file is not of Llama's architecture");
  const std::string scaling = text("llama.rope.scaling.type", "none");
  require(scaling == "none" || scaling == "linear",
          "the model's positions are scaled in an unknown way");

  Model model{
      file.load_weights(), dtype, number("llama.attention.layer_norm_rms_epsilon", 1e-5), {}, true};
  const auto rows = std::visit([](const auto& w) { return w.shape()[0]; },
                               model.weights.at("blk.0.attn_q.weight"));
  model.frequencies =
      plain_frequencies(number("llama.rope.freq_base", kUsualBase),
                        rows / std::llround(number("llama.attention.head_count", 1)));
  std::vector<double> slowing(model.frequencies.size(), 1);
  if (model.weights.contains("rope_freqs.weight"))
    slowing = file.load("rope_freqs.weight").to_vector<double>();
  for (std::size_t i = 0; i < slowing.size(); ++i)
    model.frequencies.at(i) /= slowing[i] * std::max(number("llama.rope.scaling.factor", 1), 1.0);
  model.prepare();
  return model;
}

std::vector<double> frequencies_in(const Json& config) {
  const auto given = [&](const char* key, const Json& otherwise) {
    return config.contains(key) && !config[key].is_null() ? config[key] : otherwise;
  };
  const Json rope = given("rope_parameters", given("rope_scaling", Json::object()));
  const std::string kind = rope.value("rope_type", rope.value("type", "default"));
  require(kind == "default" || kind == "linear" || kind == "llama3",
          "the model's positions are scaled in an unknown way");
  const int width = given("head_dim", config.at("hidden_size").get<int>() /
                                          config.at("num_attention_heads").get<int>());
  std::vector frequencies =
      plain_frequencies(rope.value("rope_theta", config.value("rope_theta", kUsualBase)), width);
  for (double& frequency : frequencies) {
    double kept = 0;  // Llama 3 slows only the pairs that made few turns in training.
    if (kind == "llama3") {
      const double turns = rope.at("original_max_position_embeddings").get<double>() * frequency /
                           (2 * std::numbers::pi);
      const double low = rope.at("low_freq_factor");
      kept =
          std::clamp((turns - low) / (rope.at("high_freq_factor").get<double>() - low), 0.0, 1.0);
    }
    frequency *= kept + (1 - kept) / rope.value("factor", 1.0);
  }
  return frequencies;
}

}  // namespace

Model load(const std::filesystem::path& path, plait::DType dtype) {
  const plait::Options stored = dtype == plait::float32 ? plait::Options() : dtype;
  if (!is_directory(path)) return from_gguf(TensorFile(path, stored), dtype);
  const Json config = Json::parse(std::ifstream(path / "config.json"));
  require((config.at("model_type") == "llama" || config.at("model_type") == "mistral") &&
              config.value("sliding_window", Json()).is_null(),
          "the model is not of Llama's architecture");
  require(!config.contains("quantization_config"),
          "the model is quantised in a way of its own; use GGUF");
  Model model{{}, dtype, config.at("rms_norm_eps"), frequencies_in(config), false};
  const std::filesystem::path index = path / "model.safetensors.index.json";
  for (auto& [given, weight] :
       TensorFile(exists(index) ? index : path / "model.safetensors", stored).load_weights()) {
    std::string name = given;
    for (const auto& [theirs, ours] : kNames) {
      if (const std::size_t at = name.find(theirs); at != std::string::npos)
        name.replace(at, theirs.size(), ours);
    }
    model.weights.emplace(name, std::move(weight));
  }
  model.prepare();
  return model;
}

}  // namespace llama
