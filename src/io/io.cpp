#include "plait/io.h"

#include <filesystem>
#include <utility>

#include "base/atomic_file.h"
#include "base/fail.h"
#include "graph/transfer.h"
#include "io/csv.h"
#include "io/npy.h"
#include "tensor/access.h"
#include "tensor/promotion.h"

namespace plait {
namespace {

std::string extension_of(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  for (char& letter : extension) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return extension;
}

Tensor read_on_host(const std::string& path, std::optional<DType> dtype) {
  io::InputFile file(path);
  const std::string start = file.read(std::ssize(io::kNpySignature));
  if (start == io::kNpySignature) return io::read_npy(file);
  if (extension_of(path) == ".npy") file.refuse("does not begin as an npy file does");
  return io::parse_csv(start + file.read_rest(), path, dtype);
}

}  // namespace

Tensor load(const std::string& path, const Options& options) {
  const Device device = options.device ? *options.device : default_device();
  Tensor x = read_on_host(path, options.dtype);
  const DType dtype = options.dtype.value_or(x.dtype());
  graph::Graph::of(device).context().require("load", dtype);
  return converted(std::move(x), dtype, device);
}

void save(const std::string& path, const Tensor& x) {
  const std::string extension = extension_of(path);
  if (!extension.empty() && extension != ".npy") {
    fail<FileError>(
        "save: cannot write {}: only the npy format is written, so end the name in .npy", path);
  }
  const std::string header = io::npy_header(x);
  AtomicFile file("save", path);
  const graph::Lease values(node_of(x.to("cpu")));
  file.write(header);
  file.write({reinterpret_cast<const char*>(values.bytes().data()), values.bytes().size()});
  file.sync();
  file.commit();
}

}  // namespace plait
