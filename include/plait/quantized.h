// Weights that stay packed in memory, and that products unpack as they read them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>

#include "plait/creation.h"

namespace plait {

namespace quantized {
struct Format;
}

/// An array of floats in a format of a few bits each: GGUF's "q8_0", "q4_0", "q4_1", "q5_0",
/// "q5_1", "q4_k", "q5_k" or "q6_k", in blocks along the last axis; or "f8_e4m3" or "f8_e5m2". It
/// never changes, and a copy costs O(1). It goes wherever a Tensor does, as `dequantize` of it.
class Quantized {
 public:
  /// From what `parts` gave. Throws ValueError, ShapeError or DTypeError unless they fit the
  /// format.
  Quantized(std::string_view format, const std::map<std::string, Tensor>& parts,
            DType dtype = float32);

  std::string_view format() const;
  const Shape& shape() const { return shape_; }
  int ndim() const { return shape_.size(); }
  std::int64_t size() const;
  /// What it unpacks to.
  DType dtype() const { return dtype_; }
  Device device() const;
  /// The memory that it takes.
  std::int64_t nbytes() const;
  /// The tensors that it is made of: "codes", and those of "high_bits", "scales", "offsets",
  /// "group_scales" and "group_offsets" that the format has.
  std::map<std::string, Tensor> parts() const;

  /// On another device, or unpacking to another real floating dtype, which costs nothing.
  Quantized to(const Options& options) const;
  /// Picks along the first axis, and stays packed. Throws IndexError if that is the only one.
  Quantized operator[](const Index& rows) const;

  operator Tensor() const;
  Tensor T() const;

 private:
  friend struct QuantizedAccess;
  Quantized(const quantized::Format& format, Tensors parts, DType dtype);

  const quantized::Format* format_;
  Tensors parts_;  // By quantized::Part.
  Shape shape_;
  DType dtype_;
  Tensor formula_;  // If it has a value, what `dequantize` gives duplicates of.
};

/// Rounds real floats to a format, named in any case. The result unpacks to their dtype, and has no
/// gradient. Throws ShapeError unless the last axis is of whole blocks: 256 long for the formats
/// that end in k, and 32 for the others that begin with q. Throws OverflowError for a finite number
/// that the format cannot hold.
Quantized quantize(const Tensor& x, std::string_view format);

/// The values, as a pending formula. A product computes them in passing, and stores none. In
/// float32 they are exact; in a 16-bit dtype each step is rounded.
Tensor dequantize(const Quantized& weights);

/// Either kind of array that a file may hold.
using Weight = std::variant<Tensor, Quantized>;
using Weights = std::map<std::string, Weight>;

/// While it lives, this thread's products with weights in blocks may round their other operand to 8
/// bits, with a scale for each 32 elements, and multiply integers. Gradients stay as they are. A
/// CPU with AVX2 does so in float32, and a GPU for up to three rows of floats of up to 32 bits.
class [[nodiscard]] AllowInt8 {
 public:
  explicit AllowInt8(bool allowed = true);
  ~AllowInt8();
  AllowInt8(const AllowInt8&) = delete;
  AllowInt8& operator=(const AllowInt8&) = delete;

 private:
  bool outer_;
};

}  // namespace plait
