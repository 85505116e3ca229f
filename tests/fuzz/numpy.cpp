// npy files, and npz archives of them.
#include "fuzz.h"

namespace plait::fuzz {

void consume(std::string_view input) {
  const Options options = input.size() % 4 == 0 ? Options(complex64) : Options();
  load_and_copy(TensorFile(write_file("x.npy", input), options), "copy.npy");
}

}  // namespace plait::fuzz
