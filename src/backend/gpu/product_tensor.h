// How a contraction kernel reads or writes one of its three tensors, with what is fused with it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "backend/gpu/source.h"
#include "base/dtypes.h"
#include "kernel/contraction.h"
#include "kernel/kernel_cache.h"

namespace plait::gpu {

/// A thread takes the tensor in packs: neighbours along one group, which form a box of its last
/// axes. The tensor's arrays are its own memory and its bounds, or else its formula's operands.
///
/// Generated code has the coordinates of each group as `Source::coordinates` declares them under
/// `batch_`, `m_`, `n_` and `k_`, and counts a thread's packs by `g`.
class ProductTensor {
 public:
  using Group = kernel::AxisGroup kernel::Contraction::*;

  /// `dtype` is that of its own memory. `pack` is one, or what `widest_pack` gives for some tensor.
  ProductTensor(const kernel::Contraction& product, int tensor, DType dtype, Group run, int pack);

  /// The most elements, up to `most`, of which its largest array takes one access.
  static int widest_pack(const kernel::Contraction& product, int tensor, DType dtype, Group run,
                         int most);

  DType dtype() const { return dtype_; }
  int pack() const { return pack_; }
  const kernel::Program& formula() const { return fused_.formula; }
  bool has_formula() const { return fused_.has_formula(); }
  bool is_one_access() const {
    return !has_formula() && access_of(0).width == pack_ * part_count(dtype_);
  }
  /// How many of its arrays take an access for each element.
  int scattered_arrays() const;
  bool spans_far() const;
  void add_to(kernel::Key& key) const;
  void collect(Arguments& arguments) const;

  /// Declares room for `count` packs: their places and, unless they are never `loaded`, their bits.
  void declare(Source& out, int count, bool loaded = true) const;
  /// Notes where pack `g` is, but for k, and `further` on in its own memory.
  void locate(Source& out, std::string_view further = "0") const;

  // These need k's coordinates, but for `c`.
  /// Whether the pack is within its bounds, and `also` holds.
  std::string is_inside(const Source& out, std::string_view also) const;
  std::string address() const;
  /// Loads what pack `g` needs, or takes zeros unless `is_inside(also)`.
  void load(Source& out, std::string_view also) const;

  /// Those of a pack that has been loaded, if it `is_one_access`.
  std::string bits() const;
  /// For a writer that computes the prologue in its own way.
  std::string element(int array, int element) const;
  std::string scalar(int value) const { return text("{}_v{}", name_, value); }
  /// The longest runs, of a power of two, into which a pack can be cut so that each has one value.
  int uniform_run(int array) const;
  /// Whether each four neighbours lie together in whole words, and the one that `element` begins.
  bool has_words(int array) const;
  std::string word(int array, int element) const;
  /// Writes any prologue. Gives each element or, for complex numbers, each part.
  std::vector<std::string> elements(Source& out) const;
  /// A prologue leaves its 16-bit floats unrounded, for a writer that packs them. Others need this.
  std::string rounded(const std::string& element) const;
  /// Writes any epilogue, which takes them rounded, and the stores.
  void store(Source& out, std::span<const std::string> values) const;

 private:
  /// How a pack lies in one array. Elements along which the array stays the same are one.
  struct Access {
    int count = 1;
    int width = 1;          // The elements of one load or store.
    bool is_dense = false;  // Whether they are neighbours, in order.
    bool is_known = false;  // For an index, whether each pack has the same.
  };

  int arrays() const;
  bool is_loaded(int array) const;
  DType dtype_of(int array) const;
  kernel::Origin origin_of(int array) const;
  Access access_of(int array) const;
  bool varies(int array, int box_axis) const;
  int index_of(int array, int element) const;
  std::string offset_of(int array, int index) const;
  std::string dot(int array, std::size_t group) const;
  std::string position(int array) const;
  std::string address(int array, int index) const;
  void compute(Source& out, std::span<const std::string> own) const;
  void store_array(Source& out, int array, std::span<const std::string> values) const;

  const kernel::Contraction& product_;
  const kernel::Fused& fused_;
  int tensor_;
  std::string_view name_;
  DType dtype_;
  Group run_;
  int pack_;
  Shape box_;  // Empty if a pack is one element, or no box.
};

}  // namespace plait::gpu
