#include "os/readable_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "base/arithmetic.h"
#include "base/fail.h"

namespace plait::os {

ReadableFile::ReadableFile(std::string path)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), "rbe"), std::fclose) {
  if (file_ == nullptr) fail_with_errno();
}

ReadableFile::Status ReadableFile::status() const {
  struct stat status{};
  if (::fstat(::fileno(file_.get()), &status) != 0) fail_with_errno();
  // It wraps around after the year 2262, and is only ever compared.
  const std::uint64_t modified = status.st_mtim.tv_sec * 1'000'000'000ULL + status.st_mtim.tv_nsec;
  return {S_ISREG(status.st_mode) ? status.st_size : 0, static_cast<std::int64_t>(modified)};
}

bool ReadableFile::read_at(std::int64_t offset, std::span<char> out) const {
  while (!out.empty()) {
    const ssize_t count = ::pread(::fileno(file_.get()), out.data(), out.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno();
    if (count == 0) return false;
    out = out.subspan(count);
    offset += count;
  }
  return true;
}

std::string ReadableFile::read_to_end() const {
  std::string all;
  std::string piece(64 * kKiB, '\0');
  while (const std::size_t count = std::fread(piece.data(), 1, piece.size(), file_.get()))
    all.append(piece, 0, count);
  if (std::ferror(file_.get()) != 0) fail_with_errno();
  return all;
}

void ReadableFile::fail_with_errno() const {
  const int code = errno;
  throw FileError(text("load: cannot read {}: {}", path_, std::generic_category().message(code)),
                  code);
}

}  // namespace plait::os
