#include "base/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "base/fail.h"

namespace plait {

AtomicFile::AtomicFile(std::string_view name, std::filesystem::path path)
    : name_(name), path_(std::move(path)) {
  struct stat old{};
  const bool exists = ::stat(path_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    // A pipe or a device has no contents to protect, and must not be replaced by a file.
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail_with_errno();
    return;
  }
  if (exists) {
    if (::access(path_.c_str(), W_OK) != 0) fail_with_errno();
    std::error_code error;
    if (auto target = std::filesystem::canonical(path_, error); !error) path_ = std::move(target);
  }
  draft_ = path_.parent_path() / text(".plait-{}-{:08x}.tmp", ::getpid(), std::random_device()());
  descriptor_ = ::open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_with_errno();
  if (exists) ::fchmod(descriptor_, old.st_mode & 0777U);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!draft_.empty()) ::unlink(draft_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_with_errno();
    bytes.remove_prefix(written);
  }
}

void AtomicFile::sync() {
  if (!draft_.empty() && ::fsync(descriptor_) != 0) fail_with_errno();
}

void AtomicFile::commit() {
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_with_errno();
  if (!draft_.empty() && ::rename(draft_.c_str(), path_.c_str()) != 0) fail_with_errno();
  draft_.clear();
}

void AtomicFile::fail_with_errno() const {
  const int code = errno;
  const std::string reason = std::generic_category().message(code);
  throw FileError(text("{}: cannot write {}: {}", name_, path_.string(), reason), code);
}

}  // namespace plait
