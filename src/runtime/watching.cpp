#include "runtime/watching.h"

#include "runtime/observer.h"

namespace plait {
namespace {

constinit std::atomic<int> watches_of_all = 0;
thread_local int own_watches = 0;

}  // namespace

runtime::Watch::Watch(Threads threads) : threads_(threads) {
  threads_ == Threads::all ? ++watches_of_all : ++own_watches;
  ++count_;
}

runtime::Watch::~Watch() {
  threads_ == Threads::all ? --watches_of_all : --own_watches;
  --count_;
}

detail::Detection& runtime::detection() {
  thread_local detail::Detection own;
  return own;
}

bool detail::is_watched() {
  if (!runtime::Watch::any()) return false;
  if (const runtime::Aside* aside = runtime::Aside::current()) return aside->observer() != nullptr;
  return own_watches > 0 || watches_of_all > 0;
}

bool detail::is_detecting_anomalies() { return runtime::is_detecting(); }

}  // namespace plait
