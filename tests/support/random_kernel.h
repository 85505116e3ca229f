// Programs for a backend itself, made at random, over memory that ends where their operands do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <span>
#include <vector>

#include "kernel/program.h"

namespace plait::test {

/// Bytes that touch an inaccessible page at one end.
class FencedBuffer {
 public:
  FencedBuffer(std::int64_t bytes, bool fences_end);
  FencedBuffer(const FencedBuffer&) = delete;
  FencedBuffer& operator=(const FencedBuffer&) = delete;
  ~FencedBuffer();

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> pages_;
  std::span<std::byte> bytes_;
};

/// Whether a Program may have `op` on arguments of a compute type. Casts and sources aside.
bool takes(kernel::Op op, DType dtype);

class RandomKernel {
 public:
  /// The first `outer_rank` axes are not reduced. `specials` is the share of inputs that are NaN,
  /// infinite, tiny or at the limits of their dtype.
  RandomKernel(std::uint32_t seed, const Shape& extents, int outer_rank, double specials);

  /// Row-major, or laid out in any way: broadcast, a window, strided, transposed. It is the same
  /// all along the `repeated` axes.
  kernel::Value load(DType dtype, bool is_plain, const Shape& repeated = {});
  kernel::Value scalar(DType dtype);
  kernel::Value cast(kernel::Value value, DType to);
  kernel::Value apply(kernel::Op op, std::span<const kernel::Value> arguments);
  void store(kernel::Value value, DType dtype, bool is_plain);

  /// Adds so many operations on values of `dtypes`, and stores some of them.
  void grow(int operations, std::span<const DType> dtypes);

  const kernel::Program& program() const { return program_; }

  /// Every buffer, and the dtype of its elements.
  struct Buffer {
    DType dtype;
    std::unique_ptr<FencedBuffer> memory;
  };
  const std::vector<Buffer>& buffers() const { return buffers_; }

 private:
  std::uint16_t add_operand(DType dtype, const std::vector<bool>& varies, bool is_plain);
  void fill(std::span<std::byte> bytes, DType dtype);
  kernel::Value pick(DType dtype);
  DType held_as(kernel::Value value) const;
  int below(std::size_t count) { return static_cast<int>(random_() % count); }

  std::mt19937_64 random_;
  double specials_;
  kernel::Program program_;
  std::vector<Buffer> buffers_;
  std::vector<std::uint16_t> overwritable_;  // Operands that a store may take the place of.
};

}  // namespace plait::test
