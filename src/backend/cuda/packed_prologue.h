// A prologue that unpacks weights, computed on whole words: four bytes or two 16-bit floats an
// instruction, with the bits that each would have alone.
#pragma once

#include <string>
#include <vector>

#include "backend/gpu/product_tensor.h"

namespace plait::cuda {

/// The words of pack `g` of an operand of 16-bit floats. Packs are of whole fours. A prologue with
/// other ops than masks, shifts, casts, sums and products is computed an element at a time.
std::vector<std::string> words_of_pack(gpu::Source& out, const gpu::ProductTensor& tensor);

}  // namespace plait::cuda
