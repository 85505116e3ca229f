// usage: rocm_compile_kernels ARCHITECTURE FILE...
// Compiles each kernel with the real hiprtc, and leaves its code beside it. Fails unless all of
// them compile, for the size of wavefront that their folder is named for.
#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <span>

#include "backend/rocm/hiprtc.h"

namespace {

namespace fs = std::filesystem;

/// A code object describes itself in MessagePack, where a small number is one byte.
int wavefront_of(const std::string& code) {
  const std::string key = ".wavefront_size";
  const std::size_t at = code.find(key);
  return at == std::string::npos ? 0 : code[at + key.size()];
}

void compile(const plait::rocm::Hiprtc& hiprtc, const fs::path& path, const char* architecture) {
  std::ifstream file(path);
  const std::string code = hiprtc.compile({std::istreambuf_iterator(file), {}}, architecture);
  const std::string wavefront = fmt::format("wavefront{}", wavefront_of(code));
  if (wavefront != path.parent_path().filename())
    throw plait::DeviceError("the code is for " + wavefront);
  std::ofstream(fs::path(path).replace_extension(architecture), std::ios::binary) << code;
}

}  // namespace

int main(int argc, char** argv) try {
  const plait::rocm::Hiprtc hiprtc({"hiprtc", std::array<std::string, 1>{PLAIT_HIPRTC}});
  int status = 0;
  for (const char* path : std::span(argv, argc).subspan(std::min(argc, 2))) {
    try {
      compile(hiprtc, path, argv[1]);
    } catch (const plait::DeviceError& error) {
      fmt::print(stderr, "{} for {}: {}\n", path, argv[1], error.what());
      status = 1;
    }
  }
  return status;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
