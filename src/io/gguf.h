// GGUF, the format of llama.cpp: typed metadata, a list of tensors, and their aligned bytes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "io/contents.h"
#include "io/input_file.h"
#include "os/atomic_file.h"

namespace plait::io {

/// The first of a model's files gives the tensors of them all.
Contents read_gguf(const SharedFile& file);
void write_gguf(const Parcel& parcel, AtomicFile& file);

namespace gguf {

inline constexpr std::string_view kSignature = "GGUF";
inline constexpr std::uint32_t kVersion = 3;
inline constexpr const char* kAlignmentKey = "general.alignment";

/// As many axes as the format has room for.
inline constexpr int kMaxRank = 4;

/// What is read of metadata, and so what is written. Each number or list takes far more memory than
/// bytes of a file; real files have a few dozen.
inline constexpr std::int64_t kMaxHeaderBytes = 256LL << 20U;
inline constexpr std::int64_t kMaxValues = 1 << 16;
inline constexpr std::int64_t kMaxTensors = 1 << 20;
inline constexpr int kMaxNesting = 8;

/// By their numbers. The two gaps are for the next.
inline constexpr std::array<std::optional<DType>, 13> kValueTypes{
    uint8, int8,         uint16,       int16,  uint32, int32,  float32,
    bool_, std::nullopt, std::nullopt, uint64, int64,  float64};
inline constexpr std::uint32_t kString = 8;
inline constexpr std::uint32_t kList = 9;

struct TensorType {
  std::uint32_t number;
  std::string_view name;
  std::optional<DType> dtype = {};  // Unless it is quantised.
};

inline constexpr auto kTensorTypes = std::to_array<TensorType>({
    {0, "F32", float32},
    {1, "F16", float16},
    {2, "Q4_0"},
    {3, "Q4_1"},
    {6, "Q5_0"},
    {7, "Q5_1"},
    {8, "Q8_0"},
    {9, "Q8_1"},
    {10, "Q2_K"},
    {11, "Q3_K"},
    {12, "Q4_K"},
    {13, "Q5_K"},
    {14, "Q6_K"},
    {15, "Q8_K"},
    {16, "IQ2_XXS"},
    {17, "IQ2_XS"},
    {18, "IQ3_XXS"},
    {19, "IQ1_S"},
    {20, "IQ4_NL"},
    {21, "IQ3_S"},
    {22, "IQ2_S"},
    {23, "IQ4_XS"},
    {24, "I8", int8},
    {25, "I16", int16},
    {26, "I32", int32},
    {27, "I64", int64},
    {28, "F64", float64},
    {29, "IQ1_M"},
    {30, "BF16", bfloat16},
    {34, "TQ1_0"},
    {35, "TQ2_0"},
    {39, "MXFP4"},
    {40, "NVFP4"},
    {41, "Q1_0"},
});

/// Nothing unless the key has one whole number.
std::optional<std::int64_t> integer_at(const TypedMetadata& metadata, const std::string& key);

/// Nothing if the metadata gives one that is no power of two up to 1 MiB.
std::optional<std::int64_t> alignment_of(const TypedMetadata& metadata);

/// A string as it is, and anything else as JSON.
std::string text_of(const MetadataValue& value);

}  // namespace gguf
}  // namespace plait::io
