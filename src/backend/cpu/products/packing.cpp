#include "backend/cpu/products/packing.h"

#include <array>
#include <cstring>

#include "backend/cpu/scratch.h"

namespace plait::cpu {
namespace {

/// Rows of B that are packed together: enough to fill lines of the panels, few enough for the
/// processor to follow each as a stream.
constexpr std::int64_t kPackedRows = 16;

std::byte* spare_room(std::int64_t bytes) {
  thread_local Scratch spare;
  return spare.reserve(bytes);
}

/// Every other row of the panels, which is a copy of the one before it, becomes that times i.
template <class T>
void turn_odd_rows(std::byte* panels, std::int64_t bytes, std::int64_t width) {
  auto* row = reinterpret_cast<T*>(panels);
  for (const T* end = reinterpret_cast<T*>(panels + bytes); row != end; row += 2 * width) {
    for (std::int64_t j = 0; j < width; j += 2) {
      row[width + j] = -row[j + 1];
      row[width + j + 1] = row[j];
    }
  }
}

}  // namespace

RowPacker::RowPacker(const kernel::Contraction& product, const Microkernel& kernel,
                     CodeCache& cache)
    : kernel_(kernel),
      reader_(product, 0, {product.batch, product.m, product.k}, kernel.a, cache) {}

std::uint16_t RowPacker::pack(const Block& block, std::byte* to) const {
  const int size = itemsize(kernel_.a);
  const std::int64_t rows = block.rows.count;
  const std::int64_t filled = block.columns.count * size;
  const std::int64_t bytes = words_for(kernel_, block.columns.count) * kernel_.word_bytes;
  reader_.read(block, {to, kernel_.pitch / size});
  const std::int64_t padded = kernel_.flushes ? round_up(bytes, kLine) : bytes;
  for (std::int64_t row = 0; row < rows && filled < padded; ++row)
    std::memset(to + row * kernel_.pitch + filled, 0, padded - filled);
  for (std::int64_t row = rows; row % kernel_.row_unit != 0; ++row)
    std::memset(to + row * kernel_.pitch, 0, bytes);
  return kernel_.flushes ? find_least_magnitude()(to, padded, rows, kernel_.pitch) : kNoMagnitude;
}

PanelPacker::PanelPacker(const kernel::Contraction& product, const Microkernel& kernel,
                         bool is_complex, CodeCache& cache)
    : kernel_(kernel),
      is_complex_(is_complex),
      runs_along_k_(least_step(product.k, 1) < least_step(product.n, 1)),
      reader_(product, 1,
              runs_along_k_ ? Groups{product.batch, product.n, product.k}
                            : Groups{product.batch, product.k, product.n},
              kernel.b, cache),
      goes_by_panels_(runs_along_k_) {
  // Runs that cannot be read where they lie go straight to their panels.
  const Matrices* plain = reader_.plain();
  if (plain != nullptr && kernel.word_elements() == 1 && !plain->is_strided() &&
      product.n.rank() > 0 && product.n.b.back() == 1) {
    goes_by_panels_ = true;
  }
}

std::uint16_t PanelPacker::pack(const Block& block, std::byte* to) const {
  const std::int64_t depth = block.rows.count;
  const std::int64_t width = block.columns.count;
  const std::int64_t panel_bytes = bytes(depth, 1);
  const std::int64_t all_bytes = bytes(depth, width);
  const std::int64_t row_bytes = std::int64_t{kernel_.columns} * kernel_.word_bytes;
  if (width % kernel_.columns != 0) std::memset(to + all_bytes - panel_bytes, 0, panel_bytes);
  const std::int64_t filled = ceil_div(depth, kernel_.word_elements()) * row_bytes;
  for (std::int64_t at = 0; at < all_bytes && filled < panel_bytes; at += panel_bytes)
    std::memset(to + at + filled, 0, panel_bytes - filled);

  if (goes_by_panels_) {
    for (std::int64_t j = 0, at = 0; j < width; j += kernel_.columns, at += panel_bytes)
      pack_panel({block.entry, block.rows, block.columns.part(j, kernel_.columns)}, to + at);
  } else {
    for (std::int64_t i = 0; i < depth; i += kPackedRows) {
      pack_rows({block.entry, block.rows.part(i, kPackedRows), block.columns},
                to + i / kernel_.word_elements() * row_bytes, panel_bytes);
    }
  }
  if (is_complex_) {
    (kernel_.b == float32 ? turn_odd_rows<float> : turn_odd_rows<double>)(to, all_bytes,
                                                                          kernel_.columns);
  }
  return kernel_.flushes ? find_least_magnitude()(to, all_bytes, 1, 0) : kNoMagnitude;
}

void PanelPacker::pack_panel(const Block& panel, std::byte* to) const {
  const int in_word = kernel_.word_elements();
  if (in_word == 1) {
    const Dense dense{to, kernel_.columns};
    runs_along_k_ ? reader_.read(panel.transposed(), dense.transposed())
                  : reader_.read(panel, dense);
    return;
  }
  const std::int64_t words = ceil_div(panel.rows.count, in_word);
  const std::int64_t size = words * panel.columns.count * kernel_.word_bytes;
  std::byte* const spare = spare_room(size);
  const bool is_whole = panel.rows.count % in_word == 0;
  Dense from = is_whole ? reader_.view(panel.transposed(), spare) : Dense{};
  if (!is_whole || from.row_step % in_word != 0 ||
      reinterpret_cast<std::uintptr_t>(from.data) % kernel_.word_bytes != 0) {
    std::memset(spare, 0, size);
    reader_.read(panel.transposed(), from = {spare, words * in_word});
  }
  find_copy_box(kernel_.word_bytes)(
      to, from.data,
      std::array{CopyAxis{panel.columns.count, 1, from.row_step / in_word},
                 CopyAxis{words, kernel_.columns, 1}});
}

void PanelPacker::pack_rows(const Block& rows, std::byte* to, std::int64_t panel_bytes) const {
  const int size = itemsize(kernel_.b);
  const int in_word = kernel_.word_elements();
  const std::int64_t count = rows.rows.count;
  const std::int64_t width = rows.columns.count;
  Dense from{spare_room(kPackedRows * width * size), width};
  if (count % in_word == 0) {
    from = reader_.view(rows, from.data);
  } else {
    std::memset(from.data, 0, kPackedRows * width * size);
    reader_.read(rows, from);
  }
  const std::int64_t panel = kernel_.columns;
  if (in_word > 1) {
    const Interleave interleave = find_word_interleaving(size);
    const std::int64_t pitch = from.row_step * size;
    for (std::int64_t row = 0; row < count; row += in_word, to += panel * kernel_.word_bytes)
      interleave(to, panel_bytes, from.data + row * pitch, pitch, width);
    return;
  }
  const CopyBox copy = find_copy_box(size);
  const CopyAxis down{count, panel, from.row_step};
  const std::int64_t whole = width / panel;
  if (whole > 0) {
    copy(to, from.data,
         std::array{CopyAxis{whole, panel_bytes / size, panel}, down, CopyAxis{panel, 1, 1}});
  }
  if (width % panel != 0) {
    copy(to + whole * panel_bytes, from.data + whole * panel * size,
         std::array{down, CopyAxis{width % panel, 1, 1}});
  }
}

void PanelPacker::list_lines(const Block& block, Lines& lines) const {
  reader_.list_lines(runs_along_k_ ? block.transposed() : block, lines);
}

}  // namespace plait::cpu
