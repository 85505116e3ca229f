#include "backend/vulkan/adapted_shader.h"

#include <charconv>
#include <limits>
#include <string_view>

#include "base/fail.h"

namespace plait::vulkan {
namespace {

constexpr std::string_view kHeader = R"glsl(#version 460
#extension GL_EXT_buffer_reference : require
)glsl";

/// Goes through a shader from its start.
class Reader {
 public:
  explicit Reader(std::string_view source) : rest_(source) {}

  std::string_view rest() const { return rest_; }
  bool has(std::string_view mark) const { return rest_.find(mark) != std::string_view::npos; }

  /// What comes before the mark. Both are passed.
  std::string_view until(std::string_view mark) {
    const std::size_t at = rest_.find(mark);
    if (at == std::string_view::npos) internal_error(text("VkFFT's shader has no '{}'", mark));
    const std::string_view before = rest_.substr(0, at);
    rest_.remove_prefix(at + mark.size());
    return before;
  }

  int number_after(std::string_view mark) {
    until(mark);
    int number = 0;
    std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    return number;
  }

  /// The next word, and the space after it.
  std::string_view word() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    return until(" ");
  }

 private:
  std::string_view rest_;
};

/// Of float, double, vec2 or dvec2.
int bytes_of(std::string_view type) {
  return (type.starts_with('d') ? 8 : 4) * (type.ends_with('2') ? 2 : 1);
}

int threads_of(Reader reader) {
  int threads = 1;
  for (const char axis : {'x', 'y', 'z'})
    threads *= reader.number_after(text("local_size_{} = ", axis));
  return threads;
}

std::int64_t shared_bytes_of(Reader reader) {
  if (!reader.has("\nshared ")) return 0;
  reader.until("\nshared ");
  const std::int64_t each = bytes_of(reader.word());
  return each * reader.number_after("[");
}

/// The last extent is left out, so that batches of different sizes may share a shader.
std::string block_place(const std::array<std::int64_t, 3>& grid) {
  const auto [x, y, z] = grid;
  if (z > 1) return text("block % {0}u, block / {0}u % {1}u, block / {2}u", x, y, x * y);
  return y > 1 ? text("block % {0}u, block / {0}u, 0", x) : "block, 0, 0";
}

}  // namespace

std::optional<AdaptedShader> adapt(const Script::Pass& pass, const gpu::Limits& limits) {
  Reader reader(pass.shader);
  AdaptedShader adapted{std::string(kHeader), pass.grid[0] * pass.grid[1] * pass.grid[2],
                        threads_of(reader)};
  if (adapted.threads > limits.max_threads || shared_bytes_of(reader) > limits.shared_bytes ||
      adapted.blocks > std::numeric_limits<int>::max()) {
    return std::nullopt;
  }

  reader.until("#version 450");
  std::string addresses;
  for (std::size_t i = 0; i < pass.arrays.size(); ++i) {
    adapted.source += reader.until(text("layout(std430, binding = {})", i));
    const std::string_view access = reader.until("buffer ");
    reader.until("{");
    const std::string_view type = reader.word();
    const std::string_view name = reader.until("[");
    reader.until("};");
    adapted.source += text(
        "layout(buffer_reference, buffer_reference_align = {1}){2}buffer Array{0} {{ {3} at[]; "
        "}};\n"
        "#define {4} array{0}.at\n",
        i, bytes_of(type), access, type, name);
    addresses += text(" Array{0} array{0};", i);
  }
  adapted.source +=
      text("layout(push_constant) uniform Pushed {{ uint first_block, padding;{} }};\n", addresses);
  adapted.source += reader.until("void main() {");
  adapted.source += text(
      "void main() {{\n"
      "const uint block = first_block + gl_WorkGroupID.x;\n"
      "const uvec3 block_place = uvec3({});\n"
      "#define gl_WorkGroupID block_place\n"
      "#define gl_GlobalInvocationID (block_place * gl_WorkGroupSize + gl_LocalInvocationID)\n{}",
      block_place(pass.grid), reader.rest());
  return adapted;
}

}  // namespace plait::vulkan
