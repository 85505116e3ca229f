#include "backend/webgpu/transfers.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"

namespace plait::webgpu {
namespace {

constexpr std::int64_t kWord = 4;

/// Two pieces are under way at a time. Larger ones take more of the host's memory.
constexpr std::int64_t kPieceBytes = 8 * kMiB;
/// Staging buffers come in this size too, for the many small reads.
constexpr std::int64_t kSmallBytes = 64 * kKiB;
constexpr std::size_t kMaxIdle = 4;

/// Zero until wgpu has answered. Its callback holds a reference, since a wait may be given up.
using MapStatus = std::shared_ptr<std::atomic<int>>;

}  // namespace

struct Transfers::Piece {
  std::span<std::byte> to;
  std::int64_t skipped;  // Of the first word.
  Staging staging;
  MapStatus status = std::make_shared<std::atomic<int>>();

  std::int64_t bytes() const { return round_up(skipped + std::ssize(to), kWord); }
};

void Transfers::upload(const std::byte* to, std::span<const std::byte> from) {
  if (offset_of(to) % kWord != 0) internal_error("an upload begins within a word");
  const std::int64_t whole = std::ssize(from) / kWord * kWord;
  std::uint64_t previous = 0;
  for (std::int64_t at = 0; at < whole; at += kPieceBytes) {
    const auto piece = from.subspan(at, std::min(kPieceBytes, whole - at));
    queue_.wait(std::exchange(previous, queue_.write(to + at, piece)));
  }
  if (whole == std::ssize(from)) return;
  std::array<std::byte, kWord> last{};
  std::ranges::copy(from.subspan(whole), last.begin());
  queue_.write(to + whole, last);
}

void Transfers::download(std::span<std::byte> to, const std::byte* from) {
  // Each leaves room for the rest of its first word.
  constexpr std::int64_t kStep = kPieceBytes - kWord;
  const auto begin_at = [&](std::int64_t at) {
    return begin(to.subspan(at, std::min(kStep, std::ssize(to) - at)), from + at);
  };
  Piece piece = begin_at(0);
  for (std::int64_t at = kStep; at < std::ssize(to); at += kStep) {
    end(std::exchange(piece, begin_at(at)));
  }
  end(std::move(piece));
}

Transfers::Staging Transfers::take_staging(std::int64_t bytes) {
  const std::int64_t size = bytes + kWord <= kSmallBytes ? kSmallBytes : kPieceBytes;
  {
    const std::lock_guard guard(mutex_);
    if (const auto found = std::ranges::find(idle_, size, &Staging::bytes); found != idle_.end()) {
      Staging staging = std::move(*found);
      idle_.erase(found);
      return staging;
    }
  }
  return {device_.make_buffer(size, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst), size};
}

Transfers::Piece Transfers::begin(std::span<std::byte> to, const std::byte* from) {
  Piece piece{to, offset_of(from) % kWord, take_staging(std::ssize(to))};
  queue_.copy(piece.staging.buffer.get(), from - piece.skipped, piece.bytes());
  const auto on_mapped = [](WGPUMapAsyncStatus answer, WGPUStringView, void* reference, void*) {
    const std::unique_ptr<MapStatus> status(static_cast<MapStatus*>(reference));
    **status = answer;
  };
  device_.api.map(piece.staging.buffer.get(), WGPUMapMode_Read, 0, piece.bytes(),
                  {nullptr, WGPUCallbackMode_AllowSpontaneous, on_mapped,
                   std::make_unique<MapStatus>(piece.status).release()});
  return piece;
}

void Transfers::end(Piece piece) {
  constexpr std::string_view kReading = "copying from the device";
  queue_.wait_until([&] { return *piece.status != 0; });
  device_.check(kReading);
  if (*piece.status != WGPUMapAsyncStatus_Success) {
    fail<DeviceError>("webgpu: {}: a buffer cannot be mapped", kReading);
  }
  WGPUBuffer buffer = piece.staging.buffer.get();
  const auto* words =
      static_cast<const std::byte*>(device_.api.mapped_range(buffer, 0, piece.bytes()));
  std::memcpy(piece.to.data(), words + piece.skipped, piece.to.size());
  device_.api.unmap(buffer);

  const std::lock_guard guard(mutex_);
  if (idle_.size() == kMaxIdle) idle_.erase(idle_.begin());
  idle_.push_back(std::move(piece.staging));
}

}  // namespace plait::webgpu
