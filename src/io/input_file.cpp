#include "io/input_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "backend/cpu/thread_pool.h"
#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/interrupt.h"

namespace plait::io {
namespace {

/// What one thread reads at a time. Neighbours that meet in a huge page both clear it, so less
/// wastes work; more leaves threads idle at the end, and an interrupt waiting.
constexpr std::int64_t kLeastShare = 2 * kMiB;
constexpr std::int64_t kMostShare = 32 * kMiB;

/// A file system's clock may not tick between two writes, so this much of the start is compared
/// too. It is read again for each tensor.
constexpr std::int64_t kComparedBytes = 4 * kKiB;

constexpr std::string_view kCutShort = "has been cut short since it was opened; open it again";

}  // namespace

InputFile::InputFile(std::string path)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), "rbe"), std::fclose) {
  struct stat status{};
  if (file_ == nullptr || ::fstat(::fileno(file_.get()), &status) != 0) fail_with_errno();
  size_ = status.st_size;
  // The files of /proc claim to be empty.
  if (S_ISREG(status.st_mode) && size_ > 0) {
    modified_ = status.st_mtim;
    head_ = read(0, kComparedBytes);
    return;
  }

  drained_.emplace();
  std::string piece(64 * kKiB, '\0');
  while (const std::size_t count = std::fread(piece.data(), 1, piece.size(), file_.get())) {
    drained_->append(piece, 0, count);
  }
  if (std::ferror(file_.get()) != 0) fail_with_errno();
  size_ = std::ssize(*drained_);
}

void InputFile::read(std::int64_t offset, std::span<char> out) const {
  if (drained_) {
    drained_->copy(out.data(), out.size(), offset);
    return;
  }
  const Interrupt interrupt = Interrupt::current();
  const std::int64_t share =
      std::clamp(ceil_div(std::ssize(out), cpu::thread_count()), kLeastShare, kMostShare);
  cpu::parallel_for(ceil_div(std::ssize(out), share), [&](std::int64_t part) {
    interrupt.check();
    const std::int64_t at = part * share;
    read_part(offset + at, out.subspan(at, std::min(share, std::ssize(out) - at)));
  });
}

std::string InputFile::read(std::int64_t offset, std::int64_t count) const {
  std::string bytes(std::min(count, size_ - offset), '\0');
  read(offset, bytes);
  return bytes;
}

void InputFile::check_unchanged() const {
  if (drained_) return;
  struct stat status{};
  if (::fstat(::fileno(file_.get()), &status) != 0) fail_with_errno();
  if (status.st_size < size_) refuse(path_, kCutShort);
  if (status.st_size != size_ || status.st_mtim.tv_sec != modified_.tv_sec ||
      status.st_mtim.tv_nsec != modified_.tv_nsec || read(0, kComparedBytes) != head_)
    refuse(path_, "has changed since it was opened; open it again");
}

void InputFile::read_part(std::int64_t offset, std::span<char> out) const {
  while (!out.empty()) {
    const ssize_t count = ::pread(::fileno(file_.get()), out.data(), out.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno();
    if (count == 0) refuse(path_, kCutShort);
    out = out.subspan(count);
    offset += count;
  }
}

void InputFile::fail_with_errno() const {
  const int code = errno;
  throw FileError(text("load: cannot read {}: {}", path_, std::generic_category().message(code)),
                  code);
}

void refuse(std::string_view subject, std::string_view fault) {
  fail<FileError>("load: {} {}", subject, fault);
}

void check_room(std::string_view subject, std::int64_t found, std::int64_t wanted,
                std::string_view reason) {
  if (found < wanted)
    refuse(subject, text("ends after {} of the {} bytes that {}", found, wanted, reason));
}

void check_size(std::string_view subject, std::int64_t found, std::int64_t wanted,
                std::string_view reason) {
  check_room(subject, found, wanted, reason);
  if (found > wanted)
    refuse(subject, text("has {} bytes more than the {} that {}", found - wanted, wanted, reason));
}

}  // namespace plait::io
