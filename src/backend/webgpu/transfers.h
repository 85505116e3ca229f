// Copies between the host and a device, which moves only whole words.
#pragma once

#include "backend/webgpu/queue.h"

namespace plait::webgpu {

class Transfers : Pinned {
 public:
  Transfers(const LogicalDevice& device, Queue& queue) : device_(device), queue_(queue) {}

  /// `to` is at a word's start. The rest of the last word is cleared.
  void upload(const std::byte* to, std::span<const std::byte> from);
  void download(std::span<std::byte> to, const std::byte* from);

 private:
  struct Staging {
    Owned<WGPUBuffer> buffer;
    std::int64_t bytes;
  };
  struct Piece;

  Staging take_staging(std::int64_t bytes);
  Piece begin(std::span<std::byte> to, const std::byte* from);
  void end(Piece piece);

  const LogicalDevice& device_;
  Queue& queue_;
  std::mutex mutex_;
  std::vector<Staging> idle_;
};

}  // namespace plait::webgpu
