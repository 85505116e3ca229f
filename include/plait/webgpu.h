// Running a WGSL shader of your own on plait's tensors.
#pragma once

#include <string_view>
#include <vector>

#include "plait/tensor.h"

namespace plait::webgpu {

/// Runs the shader's one compute entry point, after the work so far, over up to three axes of
/// workgroups. Group 0 binds each tensor's row-major values: first the inputs, as
/// `var<storage, read>`, and then the outputs, as `var<storage, read_write>`.
///
/// Returns the outputs as the shader leaves them, with no gradient. One that is moved in is written
/// in place. Throws ValueError, with wgpu's message, if the shader is wrong or does not fit the
/// tensors, and DeviceError unless they are on one WebGPU device.
std::vector<Tensor> run(std::string_view wgsl, const std::vector<Tensor>& inputs,
                        std::vector<Tensor> outputs, const Shape& workgroups);

}  // namespace plait::webgpu
