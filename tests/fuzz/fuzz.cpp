#include "fuzz.h"

#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "support/scratch_folder.h"

namespace plait::fuzz {
namespace {

void check_copy(const Tensor& x, const std::string& path) try {
  save(path, x);
  const Tensor copy = load(path, x.dtype());
  if (copy.shape() != x.shape() || !all((copy == x) | (isnan(copy) & isnan(x))).item<bool>())
    throw Error("a tensor has changed");
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  std::abort();
}

}  // namespace

std::string write_file(const std::string& name, std::string_view contents) {
  static const test::ScratchFolder folder;
  return folder.write(name, contents);
}

void load_and_copy(const TensorFile& file, const std::string& copy) {
  for (const TensorFile::Entry& entry : file.entries())
    check_copy(file.load(entry.name), write_file(copy, ""));
}

}  // namespace plait::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    plait::fuzz::consume({reinterpret_cast<const char*>(data), size});
  } catch (const plait::Error& error) {
    if (std::string_view(error.what()).starts_with("internal error")) throw;
  }
  return 0;
}
