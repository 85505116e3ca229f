// From a loop's ops and dtypes to what the processor has.
#pragma once

#include <vector>

#include "backend/cpu/jit/loop.h"
#include "backend/cpu/jit/vector_code.h"

namespace plait::cpu::jit {

/// Whether a loop can compute this, with the interpreter's bits. It may be a reduction.
bool can_lower(const Meaning& meaning);

struct LoweredFold {
  Id term;
  Id identity;
  Id first;  // Two placeholders,
  Id second;
  Id merged;    // what they come to together,
  Id finished;  // and the first as a result.
  int port;
};

struct LoweredLoop {
  VectorCode code;
  std::vector<LoweredFold> folds;
};

LoweredLoop lower(const Loop& loop);

}  // namespace plait::cpu::jit
