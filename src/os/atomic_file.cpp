#include "os/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/fail.h"

namespace plait {
namespace {

namespace fs = std::filesystem;

/// As many as the system follows.
constexpr int kMaxLinks = 40;

/// Unlike `canonical`, this follows a link to a file that is yet to be made.
fs::path follow_links(fs::path path) {
  std::error_code error;
  for (int i = 0; i < kMaxLinks && fs::is_symlink(path, error); ++i)
    path = path.parent_path() / fs::read_symlink(path, error);
  return path;
}

std::string draft_name() {
  return text(".plait-{}-{:08x}.tmp", ::getpid(), std::random_device()());
}

std::string path_of(int descriptor) { return text("/proc/self/fd/{}", descriptor); }

}  // namespace

AtomicFile::AtomicFile(std::string_view name, fs::path path) : name_(name), path_(std::move(path)) {
  struct stat old{};
  const bool exists = ::stat(path_.c_str(), &old) == 0;
  if (!exists && (errno != ENOENT || path_.empty())) fail_with_errno();
  if (exists && !S_ISREG(old.st_mode)) {
    // A pipe or a device has no contents to protect, and must not be replaced by a file.
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail_with_errno();
    return;
  }
  if (exists && ::access(path_.c_str(), W_OK) != 0) fail_with_errno();
  target_ = follow_links(path_);
  open_draft();
  if (exists) {
    std::ignore = ::fchown(descriptor_, old.st_uid, old.st_gid);
    ::fchmod(descriptor_, old.st_mode & 0777U);
  }
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!draft_.empty()) ::unlink(draft_.c_str());
}

/// A draft without a name leaves nothing behind if the process is killed. Not every file system has
/// those.
void AtomicFile::open_draft() {
  descriptor_ = ::open(folder().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor_ >= 0) {
    if (::access(path_of(descriptor_).c_str(), F_OK) == 0) return;
    ::close(descriptor_);
  }
  draft_ = folder() / draft_name();
  descriptor_ = ::open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_with_errno();
}

fs::path AtomicFile::folder() const {
  return target_.has_parent_path() ? target_.parent_path() : ".";
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_with_errno();
    bytes.remove_prefix(written);
  }
}

std::int64_t AtomicFile::seek(std::int64_t offset, int whence) {
  const off_t position = ::lseek(descriptor_, offset, whence);
  if (position < 0) fail_with_errno();
  return position;
}

void AtomicFile::commit() {
  if (!target_.empty() && draft_.empty()) {
    fs::path draft = folder() / draft_name();
    const std::string unnamed = path_of(descriptor_);
    if (::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, draft.c_str(), AT_SYMLINK_FOLLOW) != 0)
      fail_with_errno();
    draft_ = std::move(draft);
  }
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_with_errno();
  if (!target_.empty() && ::rename(draft_.c_str(), target_.c_str()) != 0) fail_with_errno();
  draft_.clear();
}

void AtomicFile::commit_durably() {
  if (!target_.empty() && ::fsync(descriptor_) != 0) fail_with_errno();
  commit();
  if (target_.empty()) return;
  // The file is in place by now, so a folder that cannot be synchronised is no failure to report.
  descriptor_ = ::open(folder().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor_ >= 0) ::fsync(descriptor_);
}

void AtomicFile::fail_with_errno() const {
  const int code = errno;
  const std::string reason = std::generic_category().message(code);
  throw FileError(text("{}: cannot write {}: {}", name_, path_.string(), reason), code);
}

}  // namespace plait
