#include "tensor/dlpack.h"

#include <algorithm>
#include <array>
#include <memory>

#include "backend/vulkan/native.h"
#include "backend/webgpu/native.h"
#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/check.h"
#include "graph/graph.h"
#include "graph/sharing.h"
#include "graph/transfer.h"
#include "graph/write.h"
#include "plait/dlpack.h"
#include "runtime/registry.h"
#include "tensor/access.h"

namespace plait {
namespace dlpack {
namespace {

struct Kind {
  std::int32_t type;
  std::string_view backend;
};

/// DLPack's kinds of device. A backend exports as the first that names it. The last three are
/// CUDA's and ROCm's pinned host memory, and CUDA's managed memory.
constexpr auto kKinds = std::to_array<Kind>({{1, "cpu"},
                                             {2, "cuda"},
                                             {7, "vulkan"},
                                             {10, "rocm"},
                                             {15, "webgpu"},
                                             {3, "cpu"},
                                             {11, "cpu"},
                                             {13, "cuda"}});

ElementType element_of(DType dtype) {
  const int code = dtype == bool_               ? 6
                   : is_signed_integer(dtype)   ? 0
                   : is_unsigned_integer(dtype) ? 1
                   : dtype == bfloat16          ? 4
                   : is_complex(dtype)          ? 5
                                                : 2;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * itemsize(dtype)), 1};
}

DType dtype_for(ElementType element) {
  const auto* found = std::ranges::find(all_dtypes, element, element_of);
  if (found != all_dtypes.end()) return *found;
  fail<DTypeError>("from_dlpack: plait has no dtype of code {}, {} bits and {} lanes",
                   +element.code, +element.bits, element.lanes);
}

struct Export {
  Managed managed;
  Layout layout;
  Terms terms;
  graph::Ref lease;
};

void end_export(Managed* managed) {
  const std::unique_ptr<Export> own(static_cast<Export*>(managed->owner));
  if (own->terms == Terms::shared) graph::stop_sharing(own->lease);
  own->lease->graph->context().backend().follow_other_streams();
}

/// DLPack leaves open what a Vulkan or WebGPU tensor's pointer is, and each library has a device of
/// its own.
void refuse_foreign_memory(const View& view) {
  const Device device = device_at(view.place);
  if (view.data == nullptr) return;
  kernel::Backend& backend = runtime::context_of(device).backend();
  auto* on_vulkan = dynamic_cast<vulkan::Native*>(&backend);
  auto* on_webgpu = dynamic_cast<webgpu::Native*>(&backend);
  if ((on_vulkan != nullptr && on_vulkan->place_of(view.data).buffer == nullptr) ||
      (on_webgpu != nullptr && !on_webgpu->owns(view.data))) {
    fail<DeviceError>("from_dlpack: another library's memory on {} cannot be shared; copy it",
                      device);
  }
}

}  // namespace

Place place_of(Device device) {
  return {std::ranges::find(kKinds, device.backend(), &Kind::backend)->type, device.index()};
}

Device device_at(Place place) {
  const auto* kind = std::ranges::find(kKinds, place.type, &Kind::type);
  if (kind == kKinds.end())
    fail<DeviceError>("dlpack: plait has no backend for device type {}", place.type);
  return text("{}:{}", kind->backend, kind->backend == "cpu" ? 0 : place.index);
}

Managed* share(Tensor& x, const Layout& part, std::optional<void*> stream, Terms terms) {
  graph::Ref& node = TensorAccess::node(x);
  graph::verify_checks(node);
  auto shared = std::make_unique<Export>(Managed(), part, x.size() > 0 ? terms : Terms::lent);
  Managed& managed = shared->managed;
  {
    const graph::Lock lock(node);
    graph::expose(node, graph::Leases::stay);
    shared->lease = graph::lease_of(node);
    managed.view.data =
        static_cast<std::byte*>(node->storage->memory()) + part.offset * itemsize(x.dtype());
  }
  kernel::Backend& backend = node->graph->context().backend();
  if (stream) {
    backend.precede(*stream);
  } else {
    backend.synchronize();
  }

  if (shared->terms == Terms::shared) graph::start_sharing(node);
  if (terms == Terms::lent) managed.flags |= kReadOnly;
  managed.view = {managed.view.data,
                  place_of(x.device()),
                  part.rank(),
                  element_of(x.dtype()),
                  shared->layout.shape.begin(),
                  shared->layout.strides.begin(),
                  0};
  managed.deleter = end_export;
  managed.owner = shared.release();
  return &managed;
}

}  // namespace dlpack

Loan from_dlpack(DLManagedTensorVersioned* managed) {
  auto* own = reinterpret_cast<dlpack::Managed*>(managed);
  if (own == nullptr) fail<ValueError>("from_dlpack: the pointer is null");
  if (own->major != 1)
    fail<ValueError>("from_dlpack: version {} of DLPack is not known", own->major);
  const dlpack::View& view = own->view;
  if (view.rank < 0 || view.rank > max_rank)
    fail<ShapeError>("from_dlpack: a rank of {} is not from 0 to {}", view.rank, max_rank);
  if (view.rank > 0 && view.shape == nullptr) fail<ValueError>("from_dlpack: the shape is null");
  dlpack::refuse_foreign_memory(view);
  const auto axes = [&](const std::int64_t* values) {
    return values == nullptr ? Shape() : Shape(std::span(values, view.rank));
  };
  return borrow({static_cast<const std::byte*>(view.data) + view.byte_offset,
                 dlpack::dtype_for(view.element), axes(view.shape), axes(view.strides),
                 dlpack::device_at(view.place), [own] {
                   if (own->deleter != nullptr) own->deleter(own);
                 }});
}

DLManagedTensorVersioned* to_dlpack(Tensor& x, std::optional<void*> stream) {
  return reinterpret_cast<DLManagedTensorVersioned*>(
      dlpack::share(x, row_major(x.shape()), stream, dlpack::Terms::lent));
}

}  // namespace plait
