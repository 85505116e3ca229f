#include "backend/webgpu/transfers.h"

#include <algorithm>
#include <cstring>

namespace plait::webgpu {
namespace {

constexpr std::int64_t kWord = 4;

/// A slot's buffer has this size until a larger read comes.
constexpr std::int64_t kSmallBytes = 64 * kKiB;

}  // namespace

void Transfers::send(int slot, std::int64_t /*offset*/, std::byte* to,
                     std::span<const std::byte> from) {
  if (offset_of(to) % kWord != 0) internal_error("an upload begins within a word");
  const std::int64_t whole = std::ssize(from) / kWord * kWord;
  if (whole > 0) slots_[slot].batch = queue_.write(to, from.first(whole));
  if (whole == std::ssize(from)) return;
  std::array<std::byte, kWord> last{};
  std::ranges::copy(from.subspan(whole), last.begin());
  slots_[slot].batch = queue_.write(to + whole, last);
}

void Transfers::request(int slot, const std::byte* from, std::int64_t bytes) {
  Slot& own = slots_[slot];
  own.skipped = offset_of(from) % kWord;
  bytes = round_up(own.skipped + bytes, kWord);
  if (own.bytes < bytes || own.status != nullptr) {
    const std::int64_t size = bytes <= kSmallBytes ? kSmallBytes : kSlotBytes + kWord;
    own.buffer = device_.make_buffer(size, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst);
    own.bytes = size;
  }
  own.status = std::make_shared<std::atomic<int>>();
  own.batch = queue_.copy(own.buffer.get(), from - own.skipped, bytes);
  const auto on_mapped = [](WGPUMapAsyncStatus answer, WGPUStringView, void* reference, void*) {
    const std::unique_ptr<MapStatus> status(static_cast<MapStatus*>(reference));
    **status = answer;
  };
  device_.api.map(own.buffer.get(), WGPUMapMode_Read, 0, bytes,
                  {nullptr, WGPUCallbackMode_AllowSpontaneous, on_mapped,
                   std::make_unique<MapStatus>(own.status).release()});
}

void Transfers::receive(int slot, std::span<std::byte> to) {
  constexpr std::string_view kReading = "copying from the device";
  Slot& own = slots_[slot];
  while (*own.status == 0) queue_.poll();
  device_.check(kReading);
  if (*own.status != WGPUMapAsyncStatus_Success)
    fail<DeviceError>("webgpu: {}: a buffer cannot be mapped", kReading);
  const auto* words = static_cast<const std::byte*>(
      device_.api.mapped_range(own.buffer.get(), 0, round_up(own.skipped + std::ssize(to), kWord)));
  std::memcpy(to.data(), words + own.skipped, to.size());
  device_.api.unmap(own.buffer.get());
  own.status = nullptr;
}

}  // namespace plait::webgpu
