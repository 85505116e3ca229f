// A loop over one tile, as it is given to the assembler.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernel/op.h"
#include "plait/dtype.h"

namespace plait::cpu::jit {

/// An array that a loop reads or writes. The loop goes over some runs of equal length.
struct Port {
  int itemsize = 0;
  bool along = false;    // Whether a run's elements are neighbours, rather than all the same one.
  bool across = false;   // Whether runs differ.
  bool streams = false;  // Whether stores go past the cache. Ports that do are aligned alike.
};

/// What one step computes. `from` is the type of its last argument.
struct Meaning {
  kernel::Op op = kernel::Op::load;
  DType from = bool_;
  DType to = bool_;
  bool is_packed = false;  // Whether a 16-bit float result takes two bytes, rather than four.
};

struct Loop {
  /// The arguments are earlier operations. That of a load is its port.
  struct Operation {
    Meaning meaning;
    std::array<int, 3> args{};
  };
  struct Write {
    int operation;
    int port;
  };
  /// A reduction, whose terms are taken in the order that `simd/reducers.cpp` takes them.
  struct Fold {
    Meaning meaning;
    int operation;
    int port;  // Of its running results.
  };

  std::vector<Port> ports;
  std::vector<Operation> operations;
  std::vector<Write> writes;
  std::vector<Fold> folds;
  std::vector<int> prefetches;  // Ports whose lines are only brought into the cache.
  bool is_vertical = false;     // Whether folds go across the runs, or along each.
  bool is_in_place = false;     // Whether it writes to what it reads.
};

/// Where a port's first run begins, and the bytes from one run to the next.
struct Cursor {
  const std::byte* start;
  std::int64_t stride;
};

/// A loop in machine code, which touches no memory outside its runs. Folds along a run merge into
/// their results after each `piece` of it. With `fresh`, what those held before is ignored.
using Function = void (*)(const Cursor* ports, std::int64_t runs, std::int64_t length, bool fresh,
                          std::int64_t piece);

}  // namespace plait::cpu::jit
