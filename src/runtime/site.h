// Where in the user's program an operation was called.
#pragma once

#include <string_view>

#include "base/immortal.h"

namespace plait::runtime {

/// See runtime/watching.h. Sites live as long as the process.
struct Site;

/// Where this thread is. Null, and as good as free, unless something is watching the program.
const Site* current_site();

/// While it lives, this thread's work is the derivative of `op`, which was called at `forward`.
/// Either may be unknown.
class [[nodiscard]] BackwardSite : Pinned {
 public:
  BackwardSite(const Site* forward, std::string_view op);
  ~BackwardSite();

 private:
  const Site* outer_;
};

}  // namespace plait::runtime
