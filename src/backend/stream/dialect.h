// What CUDA's dialect and HIP's share, both being C++.
#pragma once

#include <string>
#include <string_view>

#include "backend/gpu/dialect.h"

namespace plait::stream {

/// The scalar and vector types, and `UNROLL`. It includes no header: a compiler would spend most of
/// its time on them, and they may not be there.
std::string common_header();

/// The portable definitions, with loads and stores through plain pointers.
gpu::Prelude common_prelude();

/// As it goes between a function's brackets.
std::string parameter_list(const gpu::Signature& signature);

}  // namespace plait::stream
