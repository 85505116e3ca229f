// What a device can be asked to do.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/fail.h"
#include "base/function_ref.h"
#include "base/immortal.h"
#include "kernel/attention.h"
#include "kernel/contraction.h"
#include "kernel/factorisation.h"
#include "kernel/fourier.h"
#include "kernel/kernel_cache.h"
#include "kernel/program.h"
#include "kernel/scan.h"
#include "kernel/scatter.h"
#include "kernel/sort.h"

namespace plait::kernel {

using AnyKernel =
    std::variant<Program, Contraction, Attention, Scatter, Scan, Sort, Factorisation, Fourier>;

/// Whether it is left to a library, which may wait for the device and so cannot be recorded.
inline bool is_extra(const AnyKernel& kernel) {
  return std::holds_alternative<Factorisation>(kernel) || std::holds_alternative<Fourier>(kernel);
}

struct Properties {
  std::string name;
  std::int64_t memory = 0;
  std::vector<DType> dtypes;
  std::string caveat;    // If not empty, why it is used only when it is named.
  bool is_host = false;  // Whether its Memory is an ordinary pointer, and its kernels end at once.
  bool is_software = false;    // A GPU that the CPU imitates.
  bool is_integrated = false;  // A GPU that shares a chip with the CPU.
  bool selects = false;        // Whether it finds a part of a sorted row without sorting the rest.
  bool guards_loads = false;   // Whether its Programs may have a `guarded_load`.
  bool replays = false;        // Whether `run_or_replay` ever does the second.
  int max_operands = 0;        // The most tensors that one Program may load and store.
  std::int64_t max_allocation = std::numeric_limits<std::int64_t>::max();

  bool has(DType dtype) const { return std::ranges::count(dtypes, dtype) > 0; }
};

/// Gives memory that stays valid for the work queued by the current call.
using Workspace = FunctionRef<Memory(std::int64_t bytes)>;

/// What a device may offer beyond the kernels that all of them run.
enum class Extra : std::uint8_t { factorisation, fourier };

/// A device. Work runs in the order in which it was asked for, perhaps after the call returns.
/// Calls to `run` come from one thread at a time, and the others from any. Failures are
/// DeviceErrors.
class Backend : Pinned {
 public:
  Backend() = default;
  virtual ~Backend() = default;

  virtual const Properties& properties() const = 0;

  /// Null if there is no room.
  virtual Memory allocate(std::int64_t bytes) = 0;
  /// Queued work may still be using the memory.
  virtual void free(Memory memory, std::int64_t bytes) noexcept = 0;

  /// Returns once `from` may be reused.
  virtual void upload(Memory to, std::int64_t offset, std::span<const std::byte> from) = 0;
  /// Returns once `to` is filled.
  virtual void download(std::span<std::byte> to, Memory from, std::int64_t offset) = 0;
  virtual void synchronize() = 0;

  virtual void run(const Program& program, Workspace workspace) = 0;
  /// Also calls `edges`, perhaps meanwhile. That only runs small Programs, which neither read nor
  /// store what this one stores.
  virtual void run_beside(const Program& program, Workspace workspace, FunctionRef<void()> edges) {
    run(program, workspace);
    edges();
  }
  virtual void run(const Contraction& contraction, Workspace workspace) = 0;
  virtual void run(const Attention& attention, Workspace workspace) = 0;
  virtual void run(const Scatter& scatter, Workspace workspace) = 0;
  virtual void run(const Scan& scan, Workspace workspace) = 0;
  virtual void run(const Sort& sort, Workspace workspace) = 0;

  /// Why the device has no library for such kernels, unless it has, which this loads. A GPU
  /// factorises even so. Calls take turns with those to `run`.
  virtual std::optional<std::string> lacks(Extra /*extra*/) { return "it has no library for that"; }
  virtual void factorise(const Factorisation& /*factorisation*/, Workspace /*workspace*/) {
    internal_error("a factorisation went to a device that has none");
  }
  virtual void transform(const Fourier& /*fourier*/, Workspace /*workspace*/) {
    internal_error("a Fourier transform went to a device that has none");
  }

  /// Calls whichever of those takes the kernel.
  void run_any(const AnyKernel& kernel, Workspace workspace);
  /// The same. Equal keys promise the same kernel on the same memory.
  virtual void run_known(const Key& /*key*/, const AnyKernel& kernel, Workspace workspace) {
    run_any(kernel, workspace);
  }

  /// Compiles side by side what `kernels` will need, so far as it can. Here their calls to `run`
  /// launch nothing and touch no memory. Calls take turns with those to `run`, as do the next's.
  virtual void prepare(FunctionRef<void()> /*kernels*/) {}

  /// Calls `kernels`, which only calls `run`. Equal keys promise the same kernels on the same
  /// memory, so a device may instead replay what it has recorded, and then returns true.
  virtual bool run_or_replay(const Key& /*key*/, FunctionRef<void()> kernels) {
    kernels();
    return false;
  }

  /// The queue that the work goes to, in the vendor's own type.
  virtual void* native_stream() { return nullptr; }
  /// Makes later work on another such queue wait for the work so far on this one.
  virtual void precede(void* /*stream*/) {}
  /// Makes later work wait for all that other code has queued, which may still use memory that it
  /// has given back.
  virtual void follow_other_streams() noexcept {}
};

}  // namespace plait::kernel
