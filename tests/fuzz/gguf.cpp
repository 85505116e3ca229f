#include <cstdlib>

#include "fuzz.h"

namespace plait::fuzz {

void consume(std::string_view input) {
  const TensorFile file(write_file("x.gguf", input));
  const std::string path = write_file("copy.gguf", "");
  save_weights(path, file.load_weights(),
               {.metadata = file.metadata(), .typed_metadata = file.typed_metadata()});
  const TensorFile copy(path);
  for (const auto& [key, value] : file.metadata()) {
    if (copy.metadata().at(key) != value) std::abort();
  }
  load_and_copy(copy, "one.gguf");
}

}  // namespace plait::fuzz
