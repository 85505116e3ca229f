#include "plait/interop.h"

#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/check.h"
#include "graph/copies.h"
#include "graph/evaluate.h"
#include "graph/record.h"
#include "graph/sharing.h"
#include "graph/transfer.h"
#include "graph/write.h"
#include "tensor/access.h"

namespace plait {
namespace {

Layout checked_layout(const ForeignMemory& memory) {
  check_shape("borrow", memory.shape);
  if (memory.strides.empty()) return row_major(memory.shape);
  if (memory.strides.size() != memory.shape.size()) {
    fail<ShapeError>("borrow: strides {} do not match shape {}", memory.strides, memory.shape);
  }
  Layout layout{memory.shape, memory.strides};
  double reach = 0;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] <= 1) layout.strides[axis] = 0;
    reach += std::abs(static_cast<double>(layout.strides[axis])) *
             static_cast<double>(layout.shape[axis] - 1);
  }
  if (reach >= static_cast<double>(kMaxElements) / 2) {
    fail<ShapeError>("borrow: strides {} reach past any memory", memory.strides);
  }
  return layout;
}

void* address_of(const graph::Node& node) {
  return static_cast<std::byte*>(node.storage->memory()) +
         node.layout.offset * itemsize(node.dtype);
}

}  // namespace

Loan borrow(ForeignMemory memory) {
  Layout layout = checked_layout(memory);
  const bool is_empty = element_count(layout.shape) == 0;
  const int alignment = itemsize(real_type(memory.dtype));
  if (!is_empty && memory.data == nullptr) fail<ValueError>("borrow: the pointer is null");
  if (reinterpret_cast<std::uintptr_t>(memory.data) % alignment != 0) {
    fail<ValueError>("borrow: {} needs a pointer aligned to {} bytes", memory.dtype, alignment);
  }
  graph::Graph& graph = graph::Graph::of(memory.device);
  graph.context().require("borrow", memory.dtype);

  // A buffer begins at its lowest address, which with negative strides is not the first element's.
  const Span span = is_empty ? Span{0, -1} : span_of(layout);
  layout.offset = -span.low;
  auto* lowest =
      static_cast<std::byte*>(const_cast<void*>(memory.data)) + span.low * itemsize(memory.dtype);
  runtime::Buffer buffer = graph.context().borrow(
      lowest, (span.high - span.low + 1) * itemsize(memory.dtype), std::move(memory.release));
  Loan loan;
  loan.lease_ = graph::lease_of(graph::stored(graph, memory.dtype, std::move(buffer), layout));
  return loan;
}

Tensor Loan::tensor() const {
  if (lease_.get() == nullptr) fail<ValueError>("borrow: the loan has ended");
  // Kernels rely on a bool being 0 or 1, which other code's may not be.
  const DType dtype = lease_->dtype;
  return astype(wrap(graph::alias_of(lease_, dtype == bool_ ? uint8 : dtype)), dtype);
}

void Loan::end() noexcept {
  if (lease_.get() != nullptr) graph::finish_readers(std::exchange(lease_, {}));
}

Tensor Loan::dismiss() && {
  Tensor x = tensor();
  lease_ = {};
  return x;
}

const void* native_pointer(const Tensor& x) {
  const graph::Ref& node = node_of(x);
  graph::verify_checks(node);
  const graph::Lock lock(node);
  graph::evaluate(*node);
  // A view of part of a buffer may be moved when the rest is written to. One of all of it never is.
  if (!is_row_major(node->layout) || node->storage->buffer.bytes() != node->bytes()) {
    graph::move_out(*node);
  }
  return address_of(*node);
}

void* mutable_native_pointer(Tensor& x) {
  graph::Ref& node = TensorAccess::node(x);
  graph::verify_checks(node);
  const graph::Lock lock(node);
  graph::expose(node);
  graph::mix_fingerprint(*node, node->serial);
  return address_of(*node);
}

}  // namespace plait
