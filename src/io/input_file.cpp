#include "io/input_file.h"

#include <algorithm>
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

InputFile::InputFile(std::string path) : file_(std::move(path)), opened_(file_.status()) {
  // The files of /proc claim to be empty, as pipes do.
  if (opened_.size > 0) {
    head_ = read(0, kComparedBytes);
  } else {
    opened_.size = std::ssize(drained_.emplace(file_.read_to_end()));
  }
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
    if (!file_.read_at(offset + at, out.subspan(at, std::min(share, std::ssize(out) - at))))
      refuse(path(), kCutShort);
  });
}

std::string InputFile::read(std::int64_t offset, std::int64_t count) const {
  std::string bytes(std::min(count, size() - offset), '\0');
  read(offset, bytes);
  return bytes;
}

void InputFile::check_unchanged() const {
  if (drained_) return;
  const os::ReadableFile::Status now = file_.status();
  if (now.size < size()) refuse(path(), kCutShort);
  if (now != opened_ || read(0, kComparedBytes) != head_)
    refuse(path(), "has changed since it was opened; open it again");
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
