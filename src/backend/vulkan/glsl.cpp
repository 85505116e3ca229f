#include "backend/vulkan/glsl.h"

#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>

#include <memory>

#include "base/fail.h"

namespace plait::vulkan {

std::string glslang_version() {
  return text("glslang {}.{}.{}", GLSLANG_VERSION_MAJOR, GLSLANG_VERSION_MINOR,
              GLSLANG_VERSION_PATCH);
}

std::vector<std::uint32_t> compile_glsl(const std::string& source) {
  [[maybe_unused]] static const int started = glslang_initialize_process();
  const glslang_input_t input{.language = GLSLANG_SOURCE_GLSL,
                              .stage = GLSLANG_STAGE_COMPUTE,
                              .client = GLSLANG_CLIENT_VULKAN,
                              .client_version = GLSLANG_TARGET_VULKAN_1_2,
                              .target_language = GLSLANG_TARGET_SPV,
                              .target_language_version = GLSLANG_TARGET_SPV_1_5,
                              .code = source.c_str(),
                              .default_version = 460,
                              .default_profile = GLSLANG_NO_PROFILE,
                              .messages = GLSLANG_MSG_DEFAULT_BIT,
                              .resource = glslang_default_resource()};
  const std::unique_ptr<glslang_shader_t, void (*)(glslang_shader_t*)> shader(
      glslang_shader_create(&input), glslang_shader_delete);
  if (glslang_shader_preprocess(shader.get(), &input) == 0 ||
      glslang_shader_parse(shader.get(), &input) == 0) {
    fail<DeviceError>("glslang: {}", glslang_shader_get_info_log(shader.get()));
  }
  const std::unique_ptr<glslang_program_t, void (*)(glslang_program_t*)> program(
      glslang_program_create(), glslang_program_delete);
  glslang_program_add_shader(program.get(), shader.get());
  if (glslang_program_link(program.get(),
                           GLSLANG_MSG_SPV_RULES_BIT | GLSLANG_MSG_VULKAN_RULES_BIT) == 0) {
    fail<DeviceError>("glslang: {}", glslang_program_get_info_log(program.get()));
  }
  // Drivers optimise anyway, and glslang's optimiser would not keep to strict floats.
  glslang_spv_options_t options{.disable_optimizer = true};
  glslang_program_SPIRV_generate_with_options(program.get(), GLSLANG_STAGE_COMPUTE, &options);
  std::vector<std::uint32_t> words(glslang_program_SPIRV_get_size(program.get()));
  glslang_program_SPIRV_get(program.get(), words.data());
  return words;
}

}  // namespace plait::vulkan
