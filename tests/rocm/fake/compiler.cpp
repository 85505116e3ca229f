// The fake's libhiprtc. It leaves the compiling to `hipModuleLoadData`.
#include <memory>
#include <span>
#include <string_view>

#include "control.h"

using namespace plait::hip;
using namespace plait::test::fake;

struct plait::hip::OpaqueProgram {
  std::string source;
  std::string code;
};

namespace {

constexpr std::string_view kLog = "kernel.cu:1:1: error: the fake was told to refuse";

template <class Body>
CompilerError call(const char* name, const Body& body) {
  const std::lock_guard guard(control().mutex);
  const CompilerError result{begin_call(name)};
  if (result == HIPRTC_SUCCESS) body();
  return result;
}

}  // namespace

namespace exported {
extern "C" {

const char* hiprtcGetErrorString(CompilerError /*error*/) { return "HIPRTC_ERROR_COMPILATION"; }

CompilerError hiprtcCreateProgram(Program* program, const char* source, const char* /*name*/,
                                  int /*header_count*/, const char** /*headers*/,
                                  const char** /*names*/) {
  return call(__func__, [&] {
    *program = std::make_unique<OpaqueProgram>(OpaqueProgram{source}).release();
    ++control().alive["program"];
  });
}

CompilerError hiprtcDestroyProgram(Program* program) {
  return call(__func__, [&] {
    const std::unique_ptr<OpaqueProgram> own(*program);
    --control().alive["program"];
  });
}

CompilerError hiprtcCompileProgram(Program program, int option_count, const char** options) {
  return call(__func__, [&] {
    for (const std::string option : std::span(options, option_count)) {
      if (option.starts_with("--offload-arch="))
        program->code = option.substr(option.find('=') + 1) + '\n' + program->source + '\0';
    }
  });
}

// As in HIP, the log has no zero at its end.
CompilerError hiprtcGetProgramLogSize(Program /*program*/, std::size_t* bytes) {
  return call(__func__, [&] { *bytes = kLog.size(); });
}

CompilerError hiprtcGetProgramLog(Program /*program*/, char* log) {
  return call(__func__, [&] { kLog.copy(log, kLog.size()); });
}

CompilerError hiprtcGetCodeSize(Program program, std::size_t* bytes) {
  return call(__func__, [&] { *bytes = program->code.size(); });
}

CompilerError hiprtcGetCode(Program program, char* code) {
  return call(__func__, [&] { program->code.copy(code, program->code.size()); });
}
}
}  // namespace exported
