// From the emitter's C to WGSL, which needs no device.
#include <gmock/gmock.h>

#include "backend/webgpu/wgsl/statements.h"

namespace plait::test {
namespace {

TEST(Wgsl, AnUnrolledLoopOfNoTurnsLeavesNothing) {
  const auto translated = [](const std::string& body) {
    webgpu::wgsl::Buffers buffers({});
    return webgpu::wgsl::translate("i32 f(i32 x) { i32 y = x; " + body + " return y; }", {},
                                   buffers);
  };
  EXPECT_EQ(translated("UNROLL for (i32 c = 1; c < 1; ++c) { y += c; }"), translated(""));
  EXPECT_EQ(translated("UNROLL for (i32 c = 1; c < 2; ++c) y += c;"), translated("{ y += 1; }"));
}

}  // namespace
}  // namespace plait::test
