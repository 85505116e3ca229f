// Forward mode. Where nothing else needs the tape, tangents go along with the values as these are
// recorded (tape::Forward). They go over the steps that were kept afterwards.
#pragma once

#include <memory>
#include <span>

#include "tensor/tape.h"

namespace plait::autograd {

std::shared_ptr<tape::Forward> start_forward();

/// The tangents of `outputs`, from those of `sources`, each the start of a call of a function, and
/// from the Carriers of `forward`, which has ended or is null. A source's tangent with no value is
/// zero. The rules are recorded if this thread records.
Tensors walk_forward(std::span<const Tensor> outputs, std::span<const Tensor> sources,
                     const Tensors& tangents, const tape::Forward* forward, bool releases);

}  // namespace plait::autograd
