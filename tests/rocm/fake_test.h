#pragma once

#include <gtest/gtest.h>
#include <plait/plait.h>

#include <string>

#include "backend/rocm/rocm_backend.h"
#include "fake/control.h"
#include "support/expect.h"

namespace plait::test {

/// Runs on the fake's first GPU, with no kernels kept on disk, and then undoes what a test has told
/// the fake.
class FakeTest : public testing::Test {
 protected:
  FakeTest() { set_cache_dir(""); }

  void TearDown() override {
    hip_.failures.clear();
    hip_.watch = nullptr;
    hip_.runs_only_last_blocks = false;
    hip_.version = version_;
    hip_.architectures = architectures_;
    hip_.memory = memory_;
    synchronize();
  }

  template <class Error>
  void fail_in(const std::string& call, Error error) {
    const std::lock_guard guard(hip_.mutex);
    hip_.failures[call] = static_cast<int>(error);
  }

  /// One apart from the registry's, which may launch from a second thread whatever the cores.
  static std::unique_ptr<kernel::Backend> make_deferring_backend() {
    const int threads = num_threads();
    set_num_threads(3);
    auto backend = rocm::make_backend(0);
    backend->free(backend->allocate(1), 1);  // This starts it.
    set_num_threads(threads);
    return backend;
  }

  static void launch(kernel::Backend& backend, const kernel::Program& program) {
    backend.run(program, [](std::int64_t /*bytes*/) -> kernel::Memory { return nullptr; });
  }

  fake::Control& hip_ = fake::control();

 private:
  int version_ = hip_.version;
  std::vector<std::string> architectures_ = hip_.architectures;
  std::size_t memory_ = hip_.memory;
  DeviceScope device_{"rocm"};
};

}  // namespace plait::test
