// What every format's reader gives, and its writer takes.
#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "plait/io.h"

namespace plait::io {

/// What a tensor is to be loaded as.
struct Destination {
  DType dtype;
  Device device;
  /// How a message names the tensor.
  std::string subject;
};

/// A tensor in a file. Its values may not have been read yet.
struct Item {
  std::string name;
  DType dtype = float32;
  Shape shape;
  bool requires_grad = false;
  std::string_view format;  // That of a Quantized, if it is one.
  std::function<Weight(const Destination&)> read;
  /// Why it cannot be read, if it cannot. The file's other tensors still can.
  std::exception_ptr fault;
};

struct Contents {
  bool has_names = false;
  std::vector<Item> items;
  Metadata metadata;
  TypedMetadata typed_metadata;
  std::vector<std::string> columns;
  /// Why `columns` cannot be given, if they cannot. The numbers still can.
  std::exception_ptr columns_fault;
};

/// For values that are on the CPU already.
Item item_of(Tensor values);

struct NamedTensor {
  /// What is packed is unpacked anew, so that it is in memory only while it is written.
  Tensor values() const {
    return std::visit([](const auto& x) -> Tensor { return x; }, weight);
  }
  /// Null unless it is packed.
  const Quantized* packed() const { return std::get_if<Quantized>(&weight); }

  std::string name;
  Weight weight;
  bool requires_grad = false;
};

struct Parcel {
  std::string path;
  bool has_names = false;  // If not, there is one tensor.
  std::vector<NamedTensor> tensors;
  SaveOptions options;

  void report(std::int64_t written) const {
    if (options.progress) options.progress(written, std::ssize(tensors));
  }
};

/// In formats that must name every tensor, the mark of a file that was saved from one alone.
inline constexpr std::string_view kUnnamedMark = "plait.unnamed";

}  // namespace plait::io
