#pragma once

#include <memory>
#include <string>

#include "backend/gpu/arguments.h"
#include "backend/gpu/dialect.h"
#include "kernel/backend.h"
#include "kernel/kernel_cache.h"

namespace plait::gpu {

/// A kernel that a driver has loaded.
class Module : Pinned {
 public:
  Module() = default;
  virtual ~Module() = default;
};

/// All that GPUs share: it schedules kernels, writes their source and keeps them compiled. A driver
/// derives from it, and adds memory, copies and the four calls below.
class GpuBackend : public kernel::Backend {
 public:
  void run(const kernel::Program& program, kernel::Workspace workspace) final;
  void run(const kernel::Contraction& product, kernel::Workspace workspace) final;
  void run(const kernel::Scatter& scatter, kernel::Workspace workspace) final;
  void run(const kernel::Scan& scan, kernel::Workspace workspace) final;
  void run(const kernel::Sort& sort, kernel::Workspace workspace) final;

 protected:
  GpuBackend(const Dialect& dialect, const Limits& limits) : dialect_(dialect), limits_(limits) {}

  /// Names all that a binary depends on besides its source: the compiler, its options, the device.
  virtual std::string compiler_identity() = 0;
  virtual std::string compile(const std::string& source) = 0;
  virtual std::unique_ptr<Module> load(const std::string& binary) = 0;
  virtual void launch(const Module& module, std::int64_t blocks, int threads,
                      std::span<const std::byte> arguments) = 0;

  /// Runs the product in a vendor's library and returns true, if there is one that takes it.
  virtual bool multiply_natively(const kernel::Contraction& /*product*/) { return false; }

 private:
  enum class Family : std::uint8_t { program, contraction, scatter, scan, sort };

  void begin_key(Family family);

  /// The kernel of `key_`. On a miss `collect` declares its arguments, and `emit` writes it.
  const Module& find(bool wide, FunctionRef<void()> collect, FunctionRef<std::string()> emit);

  /// Finds the module of one of the fixed kernels, and launches it with `collect(arguments_,
  /// how...)`.
  template <class Kernel, class... How>
  void launch_fixed(Family family, const Kernel& kernel, std::int64_t blocks, int threads,
                    const How&... how);

  const Dialect& dialect_;
  Limits limits_;
  kernel::Key key_;
  Arguments arguments_;
  kernel::KernelCache<std::unique_ptr<Module>> cache_;
};

}  // namespace plait::gpu
