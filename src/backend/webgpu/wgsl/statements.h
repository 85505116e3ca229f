#pragma once

#include "backend/webgpu/wgsl/expressions.h"

namespace plait::webgpu::wgsl {

/// The functions and shared arrays of the emitter's C, in WGSL. Each name that it declares gains an
/// underscore, which keeps it clear of WGSL's many reserved words.
std::string translate(std::string_view code, Names globals, Buffers& buffers);

}  // namespace plait::webgpu::wgsl
