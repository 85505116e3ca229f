#include "plait/webgpu.h"

#include "backend/webgpu/native.h"
#include "base/fail.h"
#include "plait/autograd.h"
#include "plait/interop.h"
#include "runtime/registry.h"

namespace plait::webgpu {

std::vector<Tensor> run(std::string_view wgsl, const std::vector<Tensor>& inputs,
                        std::vector<Tensor> outputs, const Shape& workgroups) {
  if (outputs.empty()) fail<ValueError>("webgpu::run: a shader needs an output");
  if (workgroups.empty() || workgroups.size() > 3) {
    fail<ShapeError>("webgpu::run: workgroups have one to three axes, not {}", workgroups);
  }
  const Device device = outputs.front().device();
  runtime::Context& context = runtime::context_of(device);
  auto* native = dynamic_cast<Native*>(&context.backend());
  if (native == nullptr) fail<DeviceError>("webgpu::run: {} is not a WebGPU device", device);

  const auto bytes_of = [&](const Tensor& x) {
    if (x.device() != device) {
      fail<DeviceError>("webgpu::run: operands are on {} and {}; move one with .to(\"{}\")",
                        x.device(), device, device);
    }
    if (x.size() == 0)
      fail<ShapeError>("webgpu::run: a tensor of shape {} cannot be bound", x.shape());
    return x.size() * itemsize(x.dtype());
  };
  std::vector<Region> regions(inputs.size() + outputs.size());
  // Making an output exclusive may move the other tensors that share its buffer.
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::int64_t bytes = bytes_of(outputs[i]);
    outputs[i] = detach(std::move(outputs[i]));
    regions[inputs.size() + i] = {mutable_native_pointer(outputs[i]), bytes, true};
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::int64_t bytes = bytes_of(inputs[i]);
    regions[i] = {native_pointer(inputs[i]), bytes, false};
  }
  std::array<std::int64_t, 3> counts{1, 1, 1};
  std::ranges::copy(workgroups, counts.begin());
  const runtime::Lock lock(context);
  native->run_shader(wgsl, regions, counts);
  return outputs;
}

}  // namespace plait::webgpu
