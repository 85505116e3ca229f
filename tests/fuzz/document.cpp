// Tensors in JSON and MessagePack.
#include "fuzz.h"

namespace plait::fuzz {

void consume(std::string_view input) {
  const Options options = input.size() % 4 == 0 ? Options(float16) : Options();
  load_and_copy(TensorFile(write_file("x.json", input), options),
                input.size() % 2 == 0 ? "copy.json" : "copy.msgpack");
}

}  // namespace plait::fuzz
