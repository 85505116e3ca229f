#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "backend/gpu/arguments.h"
#include "backend/gpu/contraction_route.h"
#include "backend/gpu/dialect.h"
#include "backend/gpu/launch_cache.h"
#include "backend/gpu/limits.h"
#include "backend/gpu/module.h"
#include "backend/gpu/replay_cache.h"
#include "kernel/backend.h"
#include "kernel/kernel_cache.h"

namespace plait::gpu {

/// The dtypes of a device that may lack those of 64 bits.
std::vector<DType> dtypes_with(bool has_int64, bool has_float64);

/// Why ordinary programs are better off on another device, if they are.
std::string caveat_for(bool is_software, bool has_64_bits);

/// All that GPUs share: it schedules kernels, writes their source and keeps them compiled. A driver
/// derives from it, and adds memory, copies and the calls below.
class GpuBackend : public kernel::Backend {
 public:
  void run(const kernel::Program& program, kernel::Workspace workspace) final;
  void run(const kernel::Contraction& product, kernel::Workspace workspace) override;
  void run(const kernel::Attention& attention, kernel::Workspace workspace) final;
  void run(const kernel::Scatter& scatter, kernel::Workspace workspace) final;
  void run(const kernel::Scan& scan, kernel::Workspace workspace) final;
  void run(const kernel::Sort& sort, kernel::Workspace workspace) final;
  /// Any method but `eig`, even though the device `lacks` a library.
  void factorise(const kernel::Factorisation& job, kernel::Workspace workspace) override;

  void run_known(const kernel::Key& key, const kernel::AnyKernel& kernel,
                 kernel::Workspace workspace) final;
  void prepare(FunctionRef<void()> kernels) override;
  bool run_or_replay(const kernel::Key& key, FunctionRef<void()> kernels) final;

 protected:
  explicit GpuBackend(Limits limits) : limits_(std::move(limits)) {}

  virtual const Dialect& dialect() = 0;
  /// Names all that a binary depends on besides its source: the compiler, its options, the device.
  virtual std::string compiler_identity() = 0;
  /// Several threads may be in these two at once.
  virtual Compiled compile(const std::string& source) = 0;
  virtual std::unique_ptr<Module> load(const std::string& binary) = 0;
  virtual void launch(const Module& module, const Launch& launch) = 0;
  /// Calls `launches`, during which `is_recording`, and keeps them rather than run them. Null if
  /// they cannot be kept.
  virtual std::unique_ptr<Recording> record(FunctionRef<void()> /*launches*/) { return nullptr; }
  /// For a language in which a kernel's code depends on which of its addresses share a buffer.
  virtual void add_aliasing(kernel::Key& /*key*/, std::span<const Touch> /*addresses*/) {}
  /// Whether there is a vendor's library for plain products of this dtype.
  virtual bool has_library(DType /*dtype*/) { return false; }
  /// Whether that library takes the product. If so, and unless `is_preparing`, it has run it.
  virtual bool multiply_natively(const kernel::Contraction& /*product*/) { return false; }

  bool is_preparing() const { return mode_ == Mode::preparing; }
  bool is_recording() const { return mode_ == Mode::recording; }

  /// For a language that does not say whether `fma` rounds once. The first call makes the dialect,
  /// and tries that on the device.
  const Dialect& probed_dialect(FunctionRef<Dialect()> make);
  /// Runs one warp of a kernel that stores so many words to its argument `answers`, and waits for
  /// them. `write` may add other arguments.
  std::vector<std::uint32_t> probe(const Dialect& dialect, int words,
                                   FunctionRef<void(Source&, Arguments&)> write);

 private:
  /// Lets the portable maths count on `fma` for each float type whose `fma` is fused.
  void use_fma_where_fused(Dialect& dialect);

  enum class Family : std::uint8_t {
    program,
    contraction,
    attention,
    scatter,
    scatter_add,
    scan,
    sort,
    radix,
    factorisation
  };

  enum class Mode : std::uint8_t { launching, preparing, recording };

  void in_mode(Mode mode, FunctionRef<void()> work);
  std::unique_ptr<Recording> try_recording(FunctionRef<void()> kernels);
  const Module& find_module(const kernel::Key& key, FunctionRef<std::unique_ptr<Module>()> make);

  /// Finds or builds the kernel's module, and launches it. `how` tells one launch of a kernel that
  /// takes several from another.
  template <class Kernel, class... How>
  void launch_kernel(Family family, const Kernel& kernel, const How&... how);
  bool try_library(const kernel::Contraction& product);
  void multiply(const kernel::Contraction& product, Route::Kernel how, kernel::Workspace workspace);
  void scatter_add(kernel::Scatter scatter, kernel::Workspace workspace);
  std::unique_ptr<Module> build(const std::string& source);

  Limits limits_;
  std::unique_ptr<Dialect> probed_;
  kernel::Key key_;
  Arguments arguments_;
  kernel::KernelCache<std::unique_ptr<Module>> cache_;
  // These two refer to the modules.
  ReplayCache replays_;
  LaunchCache launches_;
  Mode mode_ = Mode::launching;
  /// The sources of the kernels that `prepare` has found missing.
  std::unordered_map<kernel::Key, std::string, kernel::Key::Hash> missing_;
};

}  // namespace plait::gpu
