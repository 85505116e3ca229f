// Any model of Llama's architecture, in plain plait. llama_files.cpp loads one.
#pragma once

#include <plait/plait.h>

#include <filesystem>
#include <string>
#include <vector>

namespace llama {

using plait::Tensor;

struct Model {
  /// Counts the layers and heads. Joins matrices that have one input, since one product is faster
  /// than several.
  void prepare();

  /// The keys and values of each layer.
  plait::Tensors new_cache(std::int64_t length) const;
  /// The scores of the token after these, which follow the `start` that are in the cache.
  Tensor next_scores(Tensor tokens, plait::Tensors& cache, std::int64_t start) const;

  plait::Weights weights;  // By GGUF's names.
  plait::DType dtype;      // Of the activations.
  double eps;
  std::vector<double> frequencies;  // The angle of each pair of a head, for one position.
  bool interleaved;                 // Whether a pair are neighbours, or one from each half.
  bool rounds = false;  // Activations to int8 and the cache to float16, as llama.cpp does.
  int layers = 0;
  std::int64_t key_heads = 0;
};

/// From a GGUF file, or a folder as Hugging Face has them. In float32, 16-bit weights stay as they
/// are, and are widened as they are read.
Model load(const std::filesystem::path& path, plait::DType dtype);

}  // namespace llama
