// How this thread's operations are recorded.
#pragma once

#include <optional>
#include <utility>

#include "base/immortal.h"
#include "plait/dtype.h"

namespace plait::tape {

class Region;

struct Mode {
  bool records = true;
  std::optional<DType> autocast;  // The dtype in which products of floats are computed.
  bool allows_tf32 = false;
  bool allows_int8 = false;
  Region* region = nullptr;  // The innermost checkpoint that is running.
};

Mode& mode();

class [[nodiscard]] ModeScope : Pinned {
 public:
  explicit ModeScope(const Mode& inner) : outer_(std::exchange(mode(), inner)) {}
  ~ModeScope() { mode() = outer_; }

 private:
  Mode outer_;
};

inline ModeScope recording(bool records) {
  Mode inner = mode();
  inner.records = records;
  return ModeScope(inner);
}

/// For derivatives, which choose their own dtypes and roundings.
inline ModeScope without_rounding() {
  return ModeScope({.records = mode().records, .region = mode().region});
}

}  // namespace plait::tape
