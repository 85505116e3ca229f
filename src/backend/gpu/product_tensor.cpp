#include "backend/gpu/product_tensor.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "base/dtypes.h"
#include "kernel/arranging.h"

namespace plait::gpu {
namespace {

using kernel::AxisGroup;
using kernel::Contraction;
using kernel::Op;

struct NamedGroup {
  ProductTensor::Group group;
  std::string_view name;
};

constexpr std::array<NamedGroup, 4> kGroups{{{&Contraction::batch, "_batch"},
                                             {&Contraction::m, "_m"},
                                             {&Contraction::n, "_n"},
                                             {&Contraction::k, "_k"}}};

/// The widest load that one thread can make.
constexpr int kAccessBytes = 16;

/// The extents of the last axes that `pack` neighbours span, if those of every pack do.
Shape box_of(const AxisGroup& group, int pack) {
  Shape box;
  for (int axis = group.rank() - 1; axis >= 0 && pack > 1; --axis) {
    const std::int64_t extent = std::min<std::int64_t>(group.extents[axis], pack);
    if (group.extents[axis] % extent != 0 || pack % extent != 0) break;
    box.insert(0, extent);
    pack /= static_cast<int>(extent);
  }
  return pack == 1 ? box : Shape();
}

Name named(std::string_view tensor, std::string_view stem, int first, int second = -1) {
  Name name(stem, first, second);
  name.prefix = tensor;
  return name;
}

}  // namespace

ProductTensor::ProductTensor(const Contraction& product, int tensor, DType dtype, Group run,
                             int pack)
    : product_(product),
      fused_(product.fused[tensor]),
      tensor_(tensor),
      name_(std::string_view("abc").substr(tensor, 1)),
      dtype_(dtype),
      run_(run),
      pack_(pack),
      box_(box_of(product.*run, pack)) {}

int ProductTensor::widest_pack(const Contraction& product, int tensor, DType dtype, Group run,
                               int most) {
  for (int pack = is_complex(dtype) ? 1 : most; pack > 1; pack /= 2) {
    const ProductTensor trial(product, tensor, dtype, run, pack);
    if (trial.box_.empty()) continue;
    int largest = 0;
    std::int64_t most_bytes = 0;
    for (int array = 0; array < trial.arrays(); ++array) {
      std::int64_t bytes = itemsize(trial.dtype_of(array));
      for (const auto& [group, name] : kGroups) {
        const AxisGroup& axes = product.*group;
        bytes *=
            element_count(without_broadcast({axes.extents, axes.strides(tensor, array)}).shape);
      }
      if (trial.origin_of(array).memory != nullptr && bytes > most_bytes) {
        largest = array;
        most_bytes = bytes;
      }
    }
    const auto is_even = [&](int bound) { return trial.access_of(bound + 1).count == 1; };
    const Access access = trial.access_of(largest);
    if ((most_bytes == 0 || access.width > 1 || access.count == 1) &&
        std::ranges::all_of(std::views::iota(0, static_cast<int>(trial.fused_.bounds.size())),
                            is_even)) {
      return pack;
    }
  }
  return 1;
}

int ProductTensor::arrays() const {
  return static_cast<int>(has_formula() ? fused_.formula.operands.size()
                                        : 1 + fused_.bounds.size());
}

bool ProductTensor::is_loaded(int array) const {
  if (!has_formula()) return array == 0 && tensor_ < 2;
  return fused_.formula.operands[array].memory != nullptr &&
         std::ranges::count(fused_.formula.stores, array, &kernel::Store::operand) == 0;
}

DType ProductTensor::dtype_of(int array) const {
  return has_formula() ? fused_.formula.operands[array].dtype : real_type(dtype_);
}

kernel::Origin ProductTensor::origin_of(int array) const {
  if (has_formula())
    return {fused_.formula.operands[array].memory, fused_.formula.operands[array].offset};
  return array == 0 ? product_.*kernel::kRoles[tensor_].origin : kernel::Origin();
}

bool ProductTensor::varies(int array, int box_axis) const {
  const Strides& strides = (product_.*run_).strides(tensor_, array);
  return strides[strides.size() - box_.size() + box_axis] != 0;
}

ProductTensor::Access ProductTensor::access_of(int array) const {
  if (is_complex(dtype_)) return {.count = array == 0 ? 2 : 1, .is_dense = true};
  const auto [memory, offset, packed] = origin_of(array);
  const int size = itemsize(dtype_of(array));
  Access access{.is_dense = true};
  std::int64_t outer = 0;  // The bits of each step from one pack to another.
  for (const auto& [group, name] : kGroups) {
    const AxisGroup& axes = product_.*group;
    for (int axis = axes.rank() - 1; axis >= 0; --axis) {
      const std::int64_t stride = axes.strides(tensor_, array)[axis];
      const int in_box = group == run_ ? axis - axes.rank() + box_.size() : -1;
      const std::int64_t extent = in_box < 0 ? 1 : box_[in_box];
      if (extent < axes.extents[axis]) outer |= stride * extent;
      if (in_box < 0 || stride == 0) continue;
      access.is_dense &= stride == access.count;
      access.count *= static_cast<int>(extent);
    }
  }
  access.is_known = has_formula() && memory == nullptr && access.is_dense && (outer | offset) == 0;
  const std::int64_t starts =
      outer | fused_.shift | (reinterpret_cast<std::intptr_t>(memory) / size + offset);
  if (access.is_dense && memory != nullptr) {
    access.width = std::min(access.count, kAccessBytes / size);
    while (starts % access.width != 0) access.width /= 2;
  }
  return access;
}

int ProductTensor::scattered_arrays() const {
  int count = 0;
  for (int array = 0; array < arrays(); ++array) {
    const Access access = access_of(array);
    if (origin_of(array).memory != nullptr && access.width == 1 && access.count == pack_) ++count;
  }
  return count;
}

bool ProductTensor::spans_far() const {
  for (int array = 0; array < arrays(); ++array) {
    std::int64_t reach = std::abs(fused_.shift);
    for (const auto& [group, name] : kGroups) {
      const AxisGroup& axes = product_.*group;
      const Strides& strides = axes.strides(tensor_, array);
      for (int axis = 0; axis < axes.rank(); ++axis)
        reach += (axes.extents[axis] - 1) * std::abs(strides[axis]);
    }
    if (reach >= kNarrowIndexLimit / part_count(dtype_)) return true;
  }
  return std::ranges::any_of(fused_.bounds, [](const kernel::Bound& bound) {
    return std::max(bound.extent, std::abs(bound.start)) >= kNarrowIndexLimit;
  });
}

void ProductTensor::add_to(kernel::Key& key) const {
  key.add(dtype_, fused_.bounds.size(), box_.size());
  for (const std::int64_t extent : box_) key.add(extent);
  key.add_code(fused_.formula);
  for (int array = has_formula() ? 1 : 0; array < arrays(); ++array) {
    const Access access = access_of(array);
    std::uint64_t varying = 0;
    for (const auto& [group, name] : kGroups) {
      for (const std::int64_t stride : (product_.*group).strides(tensor_, array))
        varying = varying << 1U | (stride != 0 ? 1U : 0U);
    }
    key.add(dtype_of(array), access.width, access.is_dense, access.is_known, varying);
  }
}

void ProductTensor::collect(Arguments& arguments) const {
  for (int array = has_formula() ? 1 : 0; array < arrays(); ++array) {
    const auto [memory, offset, packed] = origin_of(array);
    const Name name = named(name_, "_p", array);
    if (has_formula() && memory == nullptr) {
      arguments.scalar(name, dtype_of(array), offset);
    } else if (is_loaded(array)) {
      arguments.input(name, memory, dtype_of(array), offset * part_count(dtype_));
    } else if (has_formula() || array == 0) {
      arguments.output(name, memory, dtype_of(array), offset * part_count(dtype_));
    } else {
      arguments.index(named(name_, "_end", array), fused_.bounds[array - 1].extent);
    }
    if (!fused_.bounds.empty())
      arguments.index(named(name_, "_start", array),
                      array == 0 ? fused_.shift : fused_.bounds[array - 1].start);
    for (const auto& [group, stem] : kGroups) {
      const Strides& strides = (product_.*group).strides(tensor_, array);
      for (int axis = 0; axis < strides.size(); ++axis) {
        if (strides[axis] != 0) arguments.index(named(name_, stem, array, axis), strides[axis]);
      }
    }
  }
  const kernel::Program& formula = fused_.formula;
  for (int value = 0; value < std::ssize(formula.code); ++value) {
    const kernel::Instruction& each = formula.code[value];
    if (each.op == Op::scalar)
      arguments.scalar(named(name_, "_v", value), compute_type(each.dtype),
                       formula.scalars[each.slot()]);
  }
}

/// Among the distinct elements of the array's pack.
int ProductTensor::index_of(int array, int element) const {
  if (is_complex(dtype_)) return element;
  int index = 0;
  for (int axis = box_.size() - 1, step = 1; axis >= 0; --axis) {
    const auto extent = static_cast<int>(box_[axis]);
    if (varies(array, axis)) index += element % extent * std::exchange(step, step * extent);
    element /= extent;
  }
  return index;
}

std::string ProductTensor::offset_of(int array, int index) const {
  if (access_of(array).is_dense) return std::to_string(index);
  const std::string_view stem = std::ranges::find(kGroups, run_, &NamedGroup::group)->name;
  std::string sum = "0";
  for (int axis = box_.size() - 1; axis >= 0; --axis) {
    if (!varies(array, axis)) continue;
    sum += text(" + {} * {}{}{}_{}", index % box_[axis], name_, stem, array,
                (product_.*run_).rank() - box_.size() + axis);
    index /= static_cast<int>(box_[axis]);
  }
  return sum;
}

/// The terms of a position that one group gives.
std::string ProductTensor::dot(int array, std::size_t group) const {
  const std::string_view stem = kGroups[group].name;
  const Strides& strides = (product_.*kGroups[group].group).strides(tensor_, array);
  std::string terms;
  for (int axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] != 0)
      terms += text(" + {0}_c{1} * {2}{3}{4}_{1}", stem.substr(1), axis, name_, stem, array);
  }
  return terms;
}

std::string ProductTensor::position(int array) const {
  return text("({}_at{}[g]{})", name_, array, dot(array, 3));
}

std::string ProductTensor::address(int array, int index) const {
  const std::string first = address_of(has_formula() ? dtype_of(array) : dtype_,
                                       text("{}_p{}", name_, array), position(array));
  return index == 0 ? first : address_of(dtype_of(array), first, offset_of(array, index));
}

std::string ProductTensor::address() const { return address(0, 0); }

void ProductTensor::declare(Source& out, int count, bool loaded) const {
  for (int array = has_formula() ? 1 : 0; array < arrays(); ++array) {
    out.line("idx {}_at{}[{}];", name_, array, count);
    const Access access = access_of(array);
    if (loaded && is_loaded(array)) {
      out.line("{} {}_bits{}[{}];", Pack{dtype_of(array), access.width}.type(), name_, array,
               count * access.count / access.width);
    } else if (has_formula() && origin_of(array).memory == nullptr) {
      out.line("idx {}_index{}[{}];", name_, array, count);
    }
  }
}

void ProductTensor::locate(Source& out, std::string_view further) const {
  for (int array = has_formula() ? 1 : 0; array < arrays(); ++array) {
    out.line("{}_at{}[g] = {}{}{}{};", name_, array,
             fused_.bounds.empty() ? std::string(further) : text("{}_start{}", name_, array),
             dot(array, 0), dot(array, 1), dot(array, 2));
  }
}

std::string ProductTensor::is_inside(const Source& out, std::string_view also) const {
  std::string test(also);
  for (int array = 1; array <= std::ssize(fused_.bounds); ++array) {
    test += text("{0}{1}({2}) < {1}({3}_end{4})", test.empty() ? "" : " && ",
                 out.is_wide() ? "u64" : "u32", position(array), name_, array);
  }
  return test;
}

void ProductTensor::load(Source& out, std::string_view also) const {
  const std::string test = is_inside(out, also);
  const auto assign_all = [&](bool are_zeros) {
    for (int array = has_formula() ? 1 : 0; array < arrays(); ++array) {
      if (has_formula() && origin_of(array).memory == nullptr && (are_zeros || test.empty()))
        out.line("{}_index{}[g] = {};", name_, array, position(array));
      if (!is_loaded(array)) continue;
      const Access access = access_of(array);
      const Pack pack{dtype_of(array), access.width};
      for (int first = 0; first < access.count; first += access.width) {
        out.line("{}_bits{}[g * {} + {}] = {};", name_, array, access.count / access.width,
                 first / access.width, are_zeros ? pack.zeros() : pack.load(address(array, first)));
      }
    }
  };
  if (test.empty()) {
    assign_all(false);
    return;
  }
  assign_all(true);
  out.open("if ({})", test);
  assign_all(false);
  out.close();
}

std::string ProductTensor::element(int array, int element) const {
  const Access access = access_of(array);
  const int index = index_of(array, element);
  const std::string_view type = type_name(dtype_of(array));
  if (access.is_known) return text("{}({})", type, index);
  if (!is_loaded(array))
    return text("{0}_p{1} + {2}({0}_index{1}[g] + {3})", name_, array, type,
                offset_of(array, index));
  return Pack{dtype_of(array), access.width}.element(
      text("{}_bits{}[g * {} + {}]", name_, array, access.count / access.width,
           index / access.width),
      index % access.width);
}

int ProductTensor::uniform_run(int array) const {
  int run = 1;
  while (run < pack_ && index_of(array, run) == 0) run *= 2;
  return run;
}

bool ProductTensor::has_words(int array) const {
  return is_loaded(array) && access_of(array).width >= 4 &&
         std::ranges::all_of(std::views::iota(0, pack_), [&](int e) {
           return index_of(array, e) == index_of(array, e / 4 * 4) / 4 * 4 + e % 4;
         });
}

std::string ProductTensor::word(int array, int element) const {
  const Access access = access_of(array);
  const int index = index_of(array, element);
  const int size = itemsize(dtype_of(array));
  return Pack{uint32, access.width * size / 4}.element(
      text("{}_bits{}[g * {} + {}]", name_, array, access.count / access.width,
           index / access.width),
      index % access.width * size / 4);
}

std::string ProductTensor::bits() const { return text("{}_bits0[g]", name_); }

/// What it stores is left in arrays `<name>_out<store>`.
void ProductTensor::compute(Source& out, std::span<const std::string> own) const {
  const kernel::Program& formula = fused_.formula;
  for (int value = 0; value < std::ssize(formula.code); ++value) {
    const kernel::Instruction& each = formula.code[value];
    if (!has_operand(each.op)) continue;
    out.line("{} {}_in{}[{}];", type_name(each.dtype), name_, value, pack_);
    for (int e = 0; e < pack_; ++e)
      out.line("{}_in{}[{}] = {};", name_, value, e,
               each.slot() == 0 ? own[e] : element(each.slot(), e));
  }
  for (std::size_t i = 0; i < formula.stores.size(); ++i)
    out.line("{} {}_out{}[{}];", type_name(formula.code[formula.stores[i].value].dtype), name_, i,
             pack_);
  out.open_unrolled("e", pack_);
  for (int value = 0; value < std::ssize(formula.code); ++value) {
    const kernel::Instruction& each = formula.code[value];
    if (each.op == Op::scalar) continue;
    std::vector<std::string> arguments;
    for (const kernel::Value input : each.inputs())
      arguments.push_back(text("{}_v{}", name_, input));
    out.line(
        "const {} {}_v{} = {};", type_name(each.dtype), name_, value,
        has_operand(each.op) ? text("{}_in{}[e]", name_, value) : spell(formula, each, arguments));
  }
  for (std::size_t i = 0; i < formula.stores.size(); ++i)
    out.line("{0}_out{1}[e] = {0}_v{2};", name_, i, formula.stores[i].value);
  out.close();
}

std::vector<std::string> ProductTensor::elements(Source& out) const {
  if (has_formula()) compute(out, {});
  std::vector<std::string> values(static_cast<std::size_t>(pack_) * part_count(dtype_));
  for (int e = 0; e < std::ssize(values); ++e)
    values[e] = has_formula() ? text("{}_out0[{}]", name_, e) : element(0, e);
  return values;
}

std::string ProductTensor::rounded(const std::string& element) const {
  return has_formula() && is_half(dtype_) ? spell_cast(float32, dtype_, element) : element;
}

void ProductTensor::store_array(Source& out, int array, std::span<const std::string> values) const {
  const Pack pack{dtype_of(array), access_of(array).width};
  for (int first = 0; first < std::ssize(values); first += pack.count)
    out.line("{}", pack.store(address(array, first), values.subspan(first)));
}

void ProductTensor::store(Source& out, std::span<const std::string> values) const {
  if (!has_formula()) {
    store_array(out, 0, values);
    return;
  }
  compute(out, values);
  for (std::size_t i = 0; i < fused_.formula.stores.size(); ++i) {
    std::vector<std::string> results(pack_);
    for (int e = 0; e < pack_; ++e) results[e] = text("{}_out{}[{}]", name_, i, e);
    store_array(out, fused_.formula.stores[i].operand, results);
  }
}

}  // namespace plait::gpu
