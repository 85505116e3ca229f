#include "host_kernel.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <vector>

#include "base/environment.h"
#include "lane.h"

namespace plait::test::fake {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kStackBytes = 128 << 10;
constexpr int kMaxThreads = 1024;

[[noreturn]] void stop(const std::string& why) {
  fmt::print(stderr, "fake HIP: {}\n", why);
  std::abort();
}

/// Other processes may be making the same files, so each appears whole.
fs::path build(const std::string& source, int wavefront) {
  const fs::path root = environment("FAKE_HIP_KERNELS").value_or(FAKE_HIP_DEFAULT_KERNELS);
  const std::string name = fmt::format("{:016x}", std::hash<std::string>()(source));
  const fs::path kept = root / fmt::format("wavefront{}", wavefront) / (name + ".hip");
  const fs::path library = root / "host" / (name + ".so");
  const fs::path draft = root / fmt::format("draft{}", ::getpid());
  fs::create_directories(kept.parent_path());
  fs::create_directories(library.parent_path());
  std::ofstream(draft) << source;
  fs::rename(draft, kept);
  if (fs::exists(library) && fs::last_write_time(library) > fs::last_write_time(FAKE_HIP_BUILTINS))
    return library;
  const std::string command = fmt::format(
      "(cat '{}'; echo FAKE_ENTRY_POINTS) | '{}' -x c++ - -include '{}' -o '{}' -std=c++17 -Og "
      "-march=native -ffp-contract=off -fno-strict-aliasing -fno-math-errno -fvisibility=hidden "
      "-fPIC -shared -nostartfiles -nostdlib -pipe -w",
      kept.string(), FAKE_HIP_COMPILER, FAKE_HIP_BUILTINS, draft.string());
  // NOLINTNEXTLINE(bugprone-command-processor): the command is the test's own.
  if (std::system(command.c_str()) != 0) stop("cannot compile " + kept.string());
  fs::rename(draft, library);
  return library;
}

/// Where a fibre goes on from. Unlike `swapcontext`, a jump makes no system call.
using Place = std::array<void*, 5>;

[[gnu::noinline]] void jump(Place& to) { __builtin_longjmp(to.data(), 1); }

[[gnu::noinline]] void change(Place& from, Place& to) {
  if (__builtin_setjmp(from.data()) == 0) jump(to);
}

using Entry = void(const FakeLane*, const std::byte*);

/// The threads of one block at a time.
class Block {
 public:
  static Block& get() {
    static Block* const block = std::make_unique<Block>().release();  // Kernels may run at exit.
    return *block;
  }

  void run(Entry* entry, const std::byte* arguments, FakeLane shape, int threads) {
    entry_ = entry;
    arguments_ = arguments;
    lane_ = {shape.block, 0, shape.wavefront, [] { get().pause(State::at_barrier); }, exchange};
    const int width = static_cast<int>(shape.wavefront);
    for (int thread = 0; thread < threads; ++thread) fibres_[thread].state = State::at_barrier;
    for (bool is_running = true; is_running;) {
      is_running = false;
      for (int first = 0; first < threads; first += width) {
        is_running |= run_to_barrier(first, std::min(first + width, threads));
      }
    }
  }

 private:
  enum class State : std::uint8_t { done, at_barrier, at_exchange };

  struct Fibre {
    std::unique_ptr<std::array<std::byte, kStackBytes>> stack;
    Place place;
    State state;
    unsigned from;
    unsigned offered;
    unsigned taken;
  };

  /// False if all of the wavefront had ended already.
  bool run_to_barrier(int first, int end) {
    if (!resume_all(first, end, State::at_barrier)) return false;
    do {
      for (int thread = first; thread < end; ++thread) {
        Fibre& fibre = fibres_[thread];
        if (fibre.state != State::at_exchange) continue;
        const int other = first + static_cast<int>(fibre.from);
        if (other >= end || fibres_[other].state != State::at_exchange)
          stop("a shuffle reads a lane that takes no part in it");
        fibre.taken = fibres_[other].offered;
      }
    } while (resume_all(first, end, State::at_exchange));
    return true;
  }

  bool resume_all(int first, int end, State state) {
    bool any = false;
    for (int thread = first; thread < end; ++thread) {
      Fibre& fibre = fibres_[thread];
      if (fibre.state != state) continue;
      any = true;
      lane_.thread = thread;
      if (fibre.stack == nullptr) start(fibre);
      change(scheduler_, fibre.place);
    }
    return any;
  }

  [[gnu::noinline]] void start(Fibre& fibre) {
    fibre.stack = std::make_unique_for_overwrite<std::array<std::byte, kStackBytes>>();
    ucontext_t context;
    ::getcontext(&context);
    context.uc_stack = {.ss_sp = fibre.stack->data(), .ss_size = kStackBytes};
    ::makecontext(&context, serve, 0);
    if (__builtin_setjmp(scheduler_.data()) == 0) ::setcontext(&context);
  }

  static void serve() {
    Block& self = get();
    self.pause(State::at_barrier);
    while (true) {
      self.entry_(&self.lane_, self.arguments_);
      self.pause(State::done);
    }
  }

  static unsigned exchange(unsigned from, unsigned word) {
    Fibre& fibre = get().fibres_[get().lane_.thread];
    fibre.from = from;
    fibre.offered = word;
    get().pause(State::at_exchange);
    return fibre.taken;
  }

  void pause(State state) {
    Fibre& fibre = fibres_[lane_.thread];
    fibre.state = state;
    change(fibre.place, scheduler_);
  }

  std::vector<Fibre> fibres_{kMaxThreads};
  Place scheduler_{};
  FakeLane lane_{};
  Entry* entry_ = nullptr;
  const std::byte* arguments_ = nullptr;
};

int declared_threads(const std::string& source) {
  const std::string attribute = "amdgpu_flat_work_group_size(";
  return std::stoi(source.substr(source.find(attribute) + attribute.size(), 4));
}

}  // namespace

HostKernel::HostKernel(const std::string& source, int wavefront)
    : library_(::dlopen(build(source, wavefront).c_str(), RTLD_NOW), ::dlclose),
      wavefront_(wavefront),
      threads_(declared_threads(source)),
      cooperates_(source.find("s_barrier") != std::string::npos ||
                  source.find("ds_bpermute") != std::string::npos) {
  if (library_ == nullptr) stop(::dlerror());
}

std::size_t HostKernel::argument_bytes() const {
  return reinterpret_cast<std::size_t (*)()>(::dlsym(library_.get(), "measure"))();
}

void HostKernel::run(std::span<const std::byte> arguments, unsigned first, unsigned end) const {
  auto* entry = reinterpret_cast<Entry*>(::dlsym(library_.get(), "run"));
  for (FakeLane lane{first, 0, static_cast<unsigned>(wavefront_)}; lane.block < end; ++lane.block) {
    if (cooperates_) {
      Block::get().run(entry, arguments.data(), lane, threads_);
      continue;
    }
    for (lane.thread = 0; lane.thread < static_cast<unsigned>(threads_); ++lane.thread)
      entry(&lane, arguments.data());
  }
}

}  // namespace plait::test::fake
