#include "io/input_file.h"

#include <sys/stat.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "base/arithmetic.h"
#include "base/fail.h"

namespace plait::io {
namespace {

[[noreturn]] void cannot_read(const std::string& path) {
  const int code = errno;
  throw FileError(text("load: cannot read {}: {}", path, std::generic_category().message(code)),
                  code);
}

}  // namespace

InputFile::InputFile(std::string path)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), "rbe"), std::fclose) {
  if (file_ == nullptr) cannot_read(path_);
  struct stat status{};
  if (::fstat(::fileno(file_.get()), &status) == 0 && S_ISREG(status.st_mode))
    left_ = status.st_size;
}

std::int64_t InputFile::read_some(std::span<char> out) {
  if (out.empty()) return 0;
  const auto count = static_cast<std::int64_t>(std::fread(out.data(), 1, out.size(), file_.get()));
  if (std::ferror(file_.get()) != 0) cannot_read(path_);
  if (left_) *left_ -= count;
  return count;
}

std::string InputFile::read(std::int64_t count) {
  std::string bytes(count, '\0');
  bytes.resize(read_some(bytes));
  return bytes;
}

std::string InputFile::read_rest() {
  std::string bytes = read(std::max<std::int64_t>(left_.value_or(0), 0));
  for (std::string more = read(64 * kKiB); !more.empty(); more = read(64 * kKiB)) bytes += more;
  return bytes;
}

void InputFile::read_exactly(std::span<char> out, std::string_view reason) {
  const std::int64_t found = read_some(out);
  if (found < std::ssize(out)) ends_early(found, std::ssize(out), reason);
}

std::string InputFile::read_exactly(std::int64_t count, std::string_view reason) {
  std::string bytes(count, '\0');
  read_exactly(bytes, reason);
  return bytes;
}

void InputFile::check_room(std::int64_t count, std::string_view reason) const {
  if (left_ && *left_ < count) ends_early(*left_, count, reason);
}

void InputFile::ends_early(std::int64_t found, std::int64_t wanted, std::string_view reason) const {
  refuse(text("ends after {} of the {} bytes that {}", found, wanted, reason));
}

void InputFile::refuse(std::string_view fault) const {
  fail<FileError>("load: {} {}", path_, fault);
}

std::string printable_excerpt(std::string_view bytes) {
  constexpr std::size_t kLongest = 40;
  std::string excerpt;
  for (const char byte : bytes.substr(0, kLongest)) {
    excerpt += byte >= ' ' && byte <= '~' ? std::string(1, byte) : text("\\x{:02x}", byte & 0xff);
  }
  return bytes.size() > kLongest ? excerpt + "..." : excerpt;
}

}  // namespace plait::io
