#pragma once

#include "backend/cpu/interpreter.h"
#include "backend/cpu/products/formula.h"
#include "kernel/backend.h"
#include "kernel/unfusing.h"

namespace plait::cpu {

/// Runs Contractions, each by the fastest way that takes it. An epilogue has no say in the choice,
/// so that it leaves the sums' bits as they are.
class Multiplier {
 public:
  explicit Multiplier(Interpreter& interpreter) : interpreter_(interpreter) {}

  void run(const kernel::Contraction& product, kernel::Workspace workspace);

 private:
  void run_staged(const kernel::Contraction& product, kernel::RoleSet roles,
                  kernel::Workspace workspace);

  Interpreter& interpreter_;
  CodeCache formulas_;
};

}  // namespace plait::cpu
