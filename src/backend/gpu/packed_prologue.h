// A prologue that unpacks weights, computed on whole words: four bytes or two 16-bit floats an
// instruction, with the bits that each would have alone.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backend/gpu/product_tensor.h"

namespace plait::gpu {

class PackedPrologue {
 public:
  /// How four neighbours' values are held.
  enum class Form : std::uint8_t {
    uniform,    // They are equal, and held once.
    bytes,      // In a word.
    halves,     // In two words, which takes a dialect with tensor cores.
    unrounded,  // Likewise, though the formula has yet to round them.
    none,       // It has other ops than masks, shifts, casts, sums and products.
  };

  /// The tensor's packs are of whole fours.
  explicit PackedPrologue(const ProductTensor& tensor);

  kernel::Value result() const { return formula_.stores.front().value; }
  Form form(kernel::Value value) const { return forms_[value]; }
  /// See `ProductTensor::uniform_run`.
  int uniform_run(kernel::Value value) const { return runs_[value]; }

  /// Computes each value whose form is at most `last`, for the four elements from `first` on.
  void write(Source& out, int first, Form last) const;
  std::string name(kernel::Value value, int first) const;

 private:
  bool is_rounded(kernel::Value value) const;
  Form form_of(const kernel::Instruction& each) const;
  std::string uniform(const kernel::Instruction& each, int first) const;
  std::string packed(const kernel::Instruction& each, int first) const;

  const ProductTensor& tensor_;
  const kernel::Program& formula_;
  std::vector<int> runs_;
  std::vector<Form> forms_;
};

}  // namespace plait::gpu
