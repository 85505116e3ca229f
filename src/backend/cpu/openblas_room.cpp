#include "backend/cpu/openblas_room.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "os/machine.h"
#include "os/memory.h"

namespace plait::cpu {
namespace {

/// The largest that common builds use, and room for a thread's stack.
constexpr std::int64_t kBufferBytes = (128 + 16) * kMiB;

/// How many of `wanted` more buffers the system would grant.
int room_for(int wanted) {
  std::vector<os::Pages> granted;
  granted.reserve(wanted);
  while (std::ssize(granted) < wanted) {
    os::Pages pages = os::map_pages(kBufferBytes);
    if (pages == nullptr) break;
    granted.push_back(std::move(pages));
  }
  return static_cast<int>(granted.size());
}

/// How many threads OpenBLAS starts with.
int first_threads() {
  const auto cores = static_cast<int>(os::allowed_cores().count());
  for (const char* name : {"OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS", "OMP_NUM_THREADS"}) {
    const char* value = std::getenv(name);
    const std::int64_t count = value == nullptr ? 0 : std::strtoll(value, nullptr, 10);
    if (count > 0) return static_cast<int>(std::min<std::int64_t>(count, cores));
  }
  return cores;
}

}  // namespace

void check_room_to_load_openblas() {
  // The library's code takes less than the caller's buffer, which is reserved later.
  const int threads = first_threads();
  if (room_for(threads) == threads) return;
  fail<OutOfMemoryError>(
      "linalg: there is no room for the {} MiB of address space that OpenBLAS takes for {} "
      "thread{}; raise the limit, or lower OPENBLAS_NUM_THREADS",
      threads * kBufferBytes / kMiB, threads, threads == 1 ? "" : "s");
}

OpenblasBuffers::OpenblasBuffers(const SharedLibrary& library, int threads)
    : threads_(threads), started_(threads) {
  // Until a thread has mapped its buffer, the room that is left cannot be told. The latch gives
  // each thread exactly one of these jobs. Builds with OpenMP map the buffers as they load.
  if (library.has("gotoblas_pthread")) {
    const auto on_threads =
        library.function<int(int, void (*)(void*), void*, int)>("gotoblas_pthread");
    on_threads(
        threads, [](void* latch) { static_cast<std::latch*>(latch)->arrive_and_wait(); }, &started_,
        0);
  }
  if (!library.has("blas_memory_alloc")) return;
  take_ = library.function<void*(int)>("blas_memory_alloc");
  give_back_ = library.function<void(void*)>("blas_memory_free");
}

int OpenblasBuffers::reserve_callers(int wanted) {
  if (wanted <= callers_) return wanted;
  const int more = room_for(wanted - callers_);
  if (more == 0 && callers_ > 0) return callers_;
  if (more == 0) {
    fail<OutOfMemoryError>(
        "linalg: there is no room for the {} MiB of address space that OpenBLAS works in",
        kBufferBytes / kMiB);
  }
  callers_ += more;
  // They are mapped now, before a factorisation's own workspace can take the room.
  std::vector<void*> buffers(take_ != nullptr ? callers_ : 0);
  for (void*& buffer : buffers) buffer = take_(0);
  for (void* buffer : buffers) give_back_(buffer);
  return callers_;
}

int OpenblasBuffers::reserve_threads(int wanted) {
  if (wanted <= threads_) {
    reserve_callers(1);
    return wanted;
  }
  // Each new thread keeps a buffer that a caller could have had.
  const int started = reserve_callers(1 + wanted - threads_) - 1;
  callers_ -= started;
  return threads_ += started;
}

}  // namespace plait::cpu
