#pragma once

#include "planner/fuser.h"

namespace plait::planner {

struct ChosenLayout {
  Layout layout;
  Loop::MapId address;
};

/// How an output lies in a new buffer. That is row-major, unless most of what its kernel reads has
/// the channels (axis 1) last, and nobody wants it otherwise. So values stay channels-last
/// from one convolution to the next.
ChosenLayout choose_layout(const Dataflow& flow, Fuser& fuser, const Fuser::Output& output);

}  // namespace plait::planner
