#pragma once

namespace plait::test {

/// Unless it is null, each `operator new` on this thread calls it first.
extern thread_local void (*before_new)();

}  // namespace plait::test
