#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace plait::test::fake {

/// A HIP kernel's source, compiled by the host's compiler with `builtins.h` in place of the GPU's
/// instructions. Each thread of a block is a fibre. A wavefront runs alone until it meets a
/// barrier, so one that is missing gives a wrong answer.
class HostKernel {
 public:
  /// Leaves the source in FAKE_HIP_KERNELS, in a folder for the size of wavefront.
  HostKernel(const std::string& source, int wavefront);

  int threads() const { return threads_; }
  std::size_t argument_bytes() const;

  /// Blocks from `first` up to `end`. One kernel runs at a time.
  void run(std::span<const std::byte> arguments, unsigned first, unsigned end) const;

 private:
  std::unique_ptr<void, int (*)(void*)> library_;
  int wavefront_;
  int threads_;
  bool cooperates_;
};

}  // namespace plait::test::fake
