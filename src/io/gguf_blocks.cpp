#include "io/gguf_blocks.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <string>
#include <vector>

#include "backend/cpu/thread_pool.h"
#include "base/arithmetic.h"
#include "base/interrupt.h"
#include "quantized/access.h"
#include "tensor/access.h"
#include "tensor/primitives.h"

namespace plait::io {
namespace {

using namespace quantized;
using Byte = std::uint8_t;

/// Of a file, at one go, and for one thread. Less stays in the cache; more takes fewer calls.
constexpr std::int64_t kPieceBytes = 4 * kMiB;
constexpr std::int64_t kTaskBytes = 64 * kKiB;

/// Rewrites one block's share of a part. It may set bits in a block that began as zeros.
using Rewrite = void (*)(Byte* to, const Byte* from);

template <int bytes>
void copy_field(Byte* to, const Byte* from) {
  std::memcpy(to, from, bytes);
}

/// Fields of some bits go from runs of one length to runs of another. See quantized/format.h.
template <int bytes, int bits, int from_run, int to_run>
void regroup(Byte* to, const Byte* from) {
  constexpr int kFields = 8 / bits;
  std::array<Byte, std::size_t{bytes} * kFields> integers;
  for (int run = 0; run < bytes; run += from_run) {
    for (int field = 0; field < kFields; ++field) {
      for (int i = 0; i < from_run; ++i)
        integers[run * kFields + field * from_run + i] =
            from[run + i] >> field * bits & ((1 << bits) - 1);
    }
  }
  std::array<Byte, bytes> packed{};
  for (int run = 0; run < bytes; run += to_run) {
    for (int field = 0; field < kFields; ++field) {
      for (int i = 0; i < to_run; ++i)
        packed[run + i] |= integers[run * kFields + field * to_run + i] << field * bits;
    }
  }
  std::memcpy(to, packed.data(), bytes);
}

// Eight scales and eight offsets of 6 bits share 12 bytes. The first four of each kind have the low
// bits of a byte. The others have a nibble of the last four bytes, and the bits that those leave.
template <int kind>
void read_sixes(Byte* to, const Byte* from) {
  for (int i = 0; i < 4; ++i) {
    to[i] = from[4 * kind + i] & 63;
    to[4 + i] = (from[8 + i] >> 4 * kind & 15) | from[4 * kind + i] >> 6 << 4;
  }
}

template <int kind>
void write_sixes(Byte* to, const Byte* from) {
  for (int i = 0; i < 4; ++i) {
    to[4 * kind + i] = from[i] | from[4 + i] >> 4 << 6;
    to[8 + i] |= (from[4 + i] & 15) << 4 * kind;
  }
}

struct Field {
  Part part;
  int bytes;  // From its start to that of the next.
  Rewrite read;
  Rewrite write;
};

template <int bytes>
constexpr Field plain(Part part) {
  return {part, bytes, copy_field<bytes>, copy_field<bytes>};
}

template <int bytes, int run>
constexpr Field kNibbles{codes, bytes, regroup<bytes, 4, run, kNibbleRun>,
                         regroup<bytes, 4, kNibbleRun, run>};

template <int bytes, int bits, int run>
constexpr Field kHighBits{high_bits, bytes, regroup<bytes, bits, run, kHighBitsRun>,
                          regroup<bytes, bits, kHighBitsRun, run>};

/// In the order that they have in a block.
std::vector<Field> fields_in(const Format& format) {
  constexpr Field kScale = plain<2>(scales);
  if (format.bits == 8) return {kScale, plain<32>(codes)};
  if (format.bits == 6)
    return {kNibbles<128, 64>, kHighBits<64, 2, 32>, plain<16>(group_scales), kScale};
  std::vector fields{kScale};
  if (format.has_offsets) fields.push_back(plain<2>(offsets));
  if (format.has_groups()) {
    fields.push_back({group_scales, 0, read_sixes<0>, write_sixes<0>});
    fields.push_back({group_offsets, 12, read_sixes<1>, write_sixes<1>});
  }
  if (format.bits == 5)
    fields.push_back(format.has_groups() ? kHighBits<32, 1, 32> : kHighBits<4, 1, 1>);
  fields.push_back(format.has_groups() ? kNibbles<128, 32> : plain<16>(codes));
  return fields;
}

/// Calls `visit(field, block, share)` for each field of each block of a piece, on all threads.
/// `share` is where that lies in its part.
template <class Visit>
void for_each_field(const Format& format, std::int64_t first, std::span<char> piece,
                    const Visit& visit) {
  const std::vector<Field> fields = fields_in(format);
  const std::int64_t size = bytes_of_block(format);
  const std::int64_t count = std::ssize(piece) / size;
  const std::int64_t step = kTaskBytes / size;
  cpu::parallel_for(ceil_div(count, step), [&](std::int64_t task) {
    auto* start = reinterpret_cast<Byte*>(piece.data());
    for (const Field& field : fields) {
      const std::int64_t share =
          std::int64_t{format.count(field.part)} * itemsize(format.dtype(field.part));
      for (std::int64_t i = task * step; i < std::min(count, (task + 1) * step); ++i)
        visit(field, start + i * size, (first + i) * share);
      start += field.bytes;
    }
  });
}

/// Calls `visit(first, piece)` with zeroed room for some of the blocks, until all have had a turn.
template <class Visit>
void for_each_piece(const Format& format, std::int64_t elements, const Visit& visit) {
  const std::int64_t size = bytes_of_block(format);
  const std::int64_t blocks = elements / format.block;
  std::string piece;
  for (std::int64_t first = 0; first < blocks; first += kPieceBytes / size) {
    Interrupt::current().check();
    piece.assign(std::min(kPieceBytes / size, blocks - first) * size, '\0');
    visit(first, piece);
  }
}

}  // namespace

std::int64_t bytes_of_block(const Format& format) {
  std::int64_t bytes = 0;
  for (const Field& field : fields_in(format)) bytes += field.bytes;
  return bytes;
}

Quantized read_blocks(const Format& format, const Shape& shape, ByteSource next,
                      const Destination& to) {
  Tensors parts(kParts);
  std::array<Byte*, kParts> memory{};
  for (int i = 0; i < kParts; ++i) {
    if (format.count(i) == 0) continue;
    Shape own = shape;
    own.back() = shape.back() / format.block * format.count(i);
    parts[i] = primitive::unwritten("cpu", format.dtype(i), own);
    memory[i] = static_cast<Byte*>(node_of(parts[i])->storage->memory());
  }
  for_each_piece(format, element_count(shape), [&](std::int64_t first, std::span<char> piece) {
    next(piece);
    for_each_field(format, first, piece,
                   [&](const Field& field, const Byte* block, std::int64_t share) {
                     field.read(memory[field.part] + share, block);
                   });
  });
  return QuantizedAccess::make(format, std::move(parts), to.dtype).to(to.device);
}

void write_blocks(const Quantized& weights, AtomicFile& file) {
  const Format& format = format_of(weights);
  const Quantized on_host = weights.to("cpu");
  std::deque<graph::Lease> leases;
  std::array<const Byte*, kParts> memory{};
  for (int i = 0; i < kParts; ++i) {
    if (format.count(i) > 0)
      memory[i] = reinterpret_cast<const Byte*>(
          leases.emplace_back(node_of(parts_of(on_host)[i])).bytes().data());
  }
  for_each_piece(format, weights.size(), [&](std::int64_t first, std::span<char> piece) {
    for_each_field(format, first, piece, [&](const Field& field, Byte* block, std::int64_t share) {
      field.write(block, memory[field.part] + share);
    });
    file.write({piece.data(), piece.size()});
  });
}

}  // namespace plait::io
