// What the real hiprtc makes of plait's dialect and options.
#include <elf.h>
#include <gtest/gtest.h>

#include <cstring>

#include "backend/gpu/source.h"
#include "backend/rocm/dialect.h"
#include "backend/rocm/hiprtc.h"
#include "support/expect.h"

namespace plait::test {
namespace {

template <class T>
T read_at(const std::string& bytes, std::size_t at) {
  T value;
  std::memcpy(&value, &bytes.at(at), sizeof value);
  return value;
}

std::string instructions_in(const std::string& code) {
  const auto header = read_at<Elf64_Ehdr>(code, 0);
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const auto section = read_at<Elf64_Shdr>(code, header.e_shoff + i * header.e_shentsize);
    if (section.sh_flags & SHF_EXECINSTR) return code.substr(section.sh_offset, section.sh_size);
  }
  return "";
}

class RocmCompiler : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (std::string_view(PLAIT_HIPRTC).ends_with("NOTFOUND")) GTEST_SKIP() << "there is no hiprtc";
  }

  /// Those of a kernel that stores a word, made from the floats a, b and c.
  static std::string instructions_for(const std::string& word) {
    gpu::Arguments arguments;
    arguments.reset(false, true);
    arguments.output("out", nullptr, uint32, 0);
    for (const char* name : {"a", "b", "c"}) arguments.scalar(name, float32, 0);
    gpu::Source body(false);
    body.line("store_u32(out, {});", word);
    const rocm::Hiprtc hiprtc({"hiprtc", std::array<std::string, 1>{PLAIT_HIPRTC}});
    return instructions_in(hiprtc.compile(body.finish(rocm::dialect(), arguments, 64), GetParam()));
  }
};

INSTANTIATE_TEST_SUITE_P(For, RocmCompiler,
                         testing::Values("gfx90a", "gfx942:sramecc+:xnack-", "gfx1100"));

TEST_P(RocmCompiler, AProductAndASumStayApart) {
  const std::string fused = instructions_for("bits_f32(fma(a, b, c))");
  EXPECT_NE(instructions_for("bits_f32(a * b + c)"), fused);
  EXPECT_EQ(instructions_for("bits_f32(({ _Pragma(\"clang fp contract(fast)\") a * b + c; }))"),
            fused);
}

TEST_P(RocmCompiler, AProductIsRoundedBeforeItIsNarrowed) {
  EXPECT_EQ(instructions_for("narrow_float16(a * b)"),
            instructions_for(R"(narrow_float16(({ f32 p = a * b; asm("" : "+v"(p)); p; })))"));
}

TEST_P(RocmCompiler, AWrongKernelIsRefusedWithTheLog) {
  EXPECT_FAILS(DeviceError, "undeclared identifier 'absent'", instructions_for("absent"));
}

}  // namespace
}  // namespace plait::test
