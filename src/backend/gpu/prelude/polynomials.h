#pragma once

#include <string>

namespace plait::gpu {

/// Definitions of the polynomials that the portable maths functions rest on.
std::string polynomials();

}  // namespace plait::gpu
