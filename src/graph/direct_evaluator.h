#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/dtypes.h"
#include "graph/graph.h"
#include "kernel/direct.h"
#include "runtime/counters.h"

namespace plait::graph {

/// PLAIT_DIRECT=0 turns it off, so that small tensors reach the planner and its kernels too.
bool direct_enabled();
void set_direct_enabled(bool enabled);

/// Computes a short formula on small arrays one operation at a time, with no plan, where finding
/// and launching a kernel would take longer than the work. It counts as one kernel. As a kernel
/// does, it stores each value that a handle or another reader needs. The device's lock must be
/// held.
class DirectEvaluator {
 public:
  explicit DirectEvaluator(Graph& graph);

  /// Null if the device has none, or if this thread is to see the kernels that it would run.
  kernel::Direct* loops() const;
  static bool takes(DType dtype, int rank, std::int64_t size) {
    return !is_half(dtype) && rank <= kernel::Direct::kMaxRank &&
           (size <= kernel::Direct::kMaxElements || size <= kMaxNarrowBytes / itemsize(dtype));
  }
  static bool takes(DType dtype, const Shape& shape) {
    return takes(dtype, shape.size(), element_count(shape));
  }
  static bool takes(const Node& node) { return takes(node.dtype, node.shape().size(), node.size); }

  /// Counts work that is about to be done with `loops()`.
  void count_launch(std::int64_t bytes_written);

  /// Stores the node, or does nothing and returns false.
  bool try_store(Node& node) { return !node.is_pending() || try_store_pending(node); }

  /// Whether `write` can take this value. If so, each node behind it is marked with how many of its
  /// uses end with that write.
  bool admits(Node& value);
  /// After `admits`, with nothing recorded in between. The caller has a handle on `value`, and no
  /// other need of it. `region` is in `storage`, and the value may read it.
  void write(Node& value, Storage& storage, const Layout& region);

  /// Of a node that is stored or a constant. It is valid until another call with the same `input`.
  kernel::HostArray array_of(Node& node, int input = 0);

 private:
  /// More nodes than this are always worth a plan, which saves their trips through memory.
  static constexpr int kMaxNodes = 32;
  /// One thread is through so much before a plan has woken another.
  static constexpr std::int64_t kMaxNarrowBytes = 4 * kernel::Direct::kMaxElements;

  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };

  bool try_store_pending(Node& node);
  bool may_run_now() const;
  bool admit(Node& node);
  bool admit_pending(Node& node);
  void run(const Node* unwanted);
  void store(Node& node);
  void compute(Node& node, const kernel::HostArray& out);
  void compute_parts(Node& node, const kernel::HostArray& out);
  void compute_pieces(Node& concat, const kernel::HostArray& out);
  std::byte* slot(int index) const {
    return reinterpret_cast<std::byte*>(scratch_.get()) + index * slot_bytes_;
  }

  Graph& graph_;
  kernel::Direct* loops_;
  runtime::Counters& counters_ = runtime::counters();

  // The formula that was last admitted.
  std::uint64_t walk_ = 0;
  std::array<Node*, kMaxNodes> steps_{};  // Each after its inputs.
  int step_count_ = 0;
  int node_count_ = 0;
  std::int64_t largest_ = 0;
  std::int64_t work_ = 0;

  /// Values that are not stored lie in equal slots. A node's mark has the number of its own.
  std::unique_ptr<Line[]> scratch_;  // NOLINT(*-avoid-c-arrays): a vector would clear it.
  std::int64_t slot_bytes_ = 0;
  std::uint64_t taken_slots_ = 0;
  std::array<std::array<std::uint32_t, 2>, 3> complex64_constants_{};
  const Layout one_element_;
};

}  // namespace plait::graph
