// safetensors files, and indexes of them.
#include "fuzz.h"

namespace plait::fuzz {

void consume(std::string_view input) {
  [[maybe_unused]] static const bool has_shard = [] {
    save(write_file("a.safetensors", ""), {{"w", ones({2})}, {"b", zeros({})}});
    return true;
  }();
  const bool is_index = input.find("weight_map") != std::string_view::npos;
  std::string contents(input);
  if (!is_index && input.starts_with('{')) {
    // Without this, nearly every change to a header would end at the check of its length.
    const std::uint64_t length = input.rfind('}') + 1;
    contents.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  }
  load_and_copy(TensorFile(write_file(is_index ? "x.json" : "x.safetensors", contents)),
                "copy.safetensors");
}

}  // namespace plait::fuzz
