// Not part of the API: the layout of DLPack 1's structures.
#pragma once

#include <cstdint>
#include <utility>

#include "plait/device.h"

namespace plait::dlpack {

struct Place {
  std::int32_t type;
  std::int32_t index;
};

struct ElementType {
  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes;
  bool operator==(const ElementType&) const = default;
};

/// DLTensor. Strides count elements, and may be null for row-major.
struct View {
  void* data;
  Place place;
  std::int32_t rank;
  ElementType element;
  std::int64_t* shape;
  std::int64_t* strides;
  std::uint64_t byte_offset;
};

/// DLManagedTensorVersioned.
struct Managed {
  std::uint32_t major = 1;
  std::uint32_t minor = 0;
  void* owner = nullptr;
  void (*deleter)(Managed*) = nullptr;
  std::uint64_t flags = 0;
  View view{};
};
inline constexpr std::uint64_t kReadOnly = 1;
inline constexpr std::uint64_t kIsCopied = 2;

/// DLManagedTensor, from before there were versions.
struct Unversioned {
  View view;
  void* owner;
  void (*deleter)(Unversioned*);
};

Place place_of(Device device);
/// Throws DeviceError for a kind of device that plait has no backend for.
Device device_at(Place place);

}  // namespace plait::dlpack
