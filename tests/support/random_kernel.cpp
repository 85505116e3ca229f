#include "support/random_kernel.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "base/half.h"
#include "kernel/stages.h"

namespace plait::test {
namespace {

using kernel::Op;
using kernel::Value;

std::uint64_t bits_as(DType dtype, double value) {
  const auto single = static_cast<float>(value);
  if (dtype == float16) return narrow_to_float16(single);
  if (dtype == bfloat16) return narrow_to_bfloat16(single);
  return dtype == float32 ? kernel::scalar_bits(single) : kernel::scalar_bits(value);
}

}  // namespace

FencedBuffer::FencedBuffer(std::int64_t bytes, bool fences_end) {
  const std::int64_t page = ::sysconf(_SC_PAGESIZE);
  const std::int64_t inner = round_up(bytes, page);
  void* start = ::mmap(nullptr, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  pages_ = {static_cast<std::byte*>(start), static_cast<std::size_t>(inner + 2 * page)};
  ::mprotect(pages_.data() + page, inner, PROT_READ | PROT_WRITE);
  bytes_ = pages_.subspan(page + (fences_end ? inner - bytes : 0), bytes);
  std::ranges::fill(bytes_, std::byte{0xa5});
}

FencedBuffer::~FencedBuffer() { ::munmap(pages_.data(), pages_.size()); }

bool takes(Op op, DType dtype) {
  const bool is_bitwise = op >= Op::bitwise_and && op <= Op::bitwise_xor;
  const bool orders = op == Op::minimum || op == Op::maximum || (op >= Op::min && op <= Op::argmax);
  if (is_comparison(op) || orders || op == Op::where) return true;
  if (dtype == bool_) return is_bitwise;
  if (op == Op::sum || op == Op::prod) return is_floating(dtype) || itemsize(dtype) == 8;
  if (op == Op::negative || op == Op::abs || (op >= Op::add && op <= Op::pow)) return true;
  if (!is_floating(dtype)) return is_bitwise || op == Op::shift_left || op == Op::shift_right;
  return (op >= Op::floor && op <= Op::erf) || (op >= Op::atan2 && op <= Op::nextafter);
}

RandomKernel::RandomKernel(std::uint32_t seed, const Shape& extents, int outer_rank,
                           double specials)
    : random_(seed), specials_(specials), program_{.extents = extents, .outer_rank = outer_rank} {}

void RandomKernel::fill(std::span<std::byte> bytes, DType dtype) {
  using Limits = std::numeric_limits<double>;
  constexpr std::array kSpecials{0.0,
                                 Limits::infinity(),
                                 Limits::quiet_NaN(),
                                 1.0,
                                 0.5,
                                 2.5,
                                 1e-42,
                                 1e-310,
                                 3e38,
                                 0x1p31,
                                 88.5,
                                 95.0,
                                 65520.0,
                                 1e-7};
  const int size = itemsize(dtype);
  std::uniform_real_distribution<double> unit;
  for (std::size_t at = 0; at < bytes.size(); at += size) {
    const bool is_special = unit(random_) < specials_;
    const double sign = below(2) == 0 ? 1 : -1;
    std::uint64_t bits = below(2);
    if (is_floating(dtype)) {
      bits = bits_as(
          dtype,
          std::copysign(is_special ? kSpecials[below(kSpecials.size())] : 3 * unit(random_), sign));
    } else if (dtype != bool_) {
      bits = !is_special ? below(80) - 10 : sign > 0 ? random_() : (1ULL << (8 * size - 1)) - bits;
    }
    std::memcpy(&bytes[at], &bits, size);
  }
}

std::uint16_t RandomKernel::add_operand(DType dtype, const std::vector<bool>& varies,
                                        bool is_plain) {
  std::vector<int> order(program_.rank());
  std::iota(order.rbegin(), order.rend(), 0);
  if (!is_plain && below(5) == 0) std::ranges::shuffle(order, random_);
  Strides strides = Strides::filled(program_.rank(), 0);
  std::int64_t step = !is_plain && below(8) == 0 ? 3 : 1;
  std::int64_t count = 1;
  for (const int axis : order) {
    if (!varies[axis] || program_.extents[axis] == 1) continue;
    strides[axis] = step;
    count += (program_.extents[axis] - 1) * step;
    step = step * program_.extents[axis] + (!is_plain && below(3) == 0 ? 3 : 0);
  }
  const Buffer& buffer = buffers_.emplace_back(
      Buffer{dtype, std::make_unique<FencedBuffer>(count * itemsize(dtype), below(4) > 0)});
  return program_.add({buffer.memory->bytes().data(), dtype, 0, strides});
}

Value RandomKernel::load(DType dtype, bool is_plain, const Shape& repeated) {
  std::vector<bool> varies(program_.rank(), true);
  for (int axis = 0; axis < program_.rank() && !is_plain; ++axis) varies[axis] = below(4) > 0;
  for (const std::int64_t axis : repeated) varies[axis] = false;
  const std::uint16_t operand = add_operand(dtype, varies, is_plain);
  fill(buffers_.back().memory->bytes(), dtype);
  if (std::ranges::count(varies, false) == 0) overwritable_.push_back(operand);
  return program_.emit(Op::load, dtype, {operand});
}

Value RandomKernel::scalar(DType dtype) {
  std::uint64_t& bits = program_.scalars.emplace_back();
  fill(std::as_writable_bytes(std::span(&bits, 1)).first(itemsize(dtype)), dtype);
  return program_.emit(Op::scalar, dtype, {static_cast<Value>(program_.scalars.size() - 1)});
}

DType RandomKernel::held_as(Value value) const { return compute_type(program_.code[value].dtype); }

Value RandomKernel::cast(Value value, DType to) {
  if (is_half(to) && !is_floating(held_as(value))) value = cast(value, float32);
  return to == held_as(value) ? value : program_.emit(Op::cast, to, {value});
}

Value RandomKernel::apply(Op op, std::span<const Value> arguments) {
  std::array<Value, 3> args{};
  std::ranges::copy(arguments, args.begin());
  const DType dtype = held_as(arguments.back());
  return program_.emit(op, is_comparison(op) ? bool_ : finds_position(op) ? int64 : dtype, args);
}

void RandomKernel::store(Value value, DType dtype, bool is_plain) {
  const bool by_element =
      kernel::find_stages(program_, true).levels[value] == kernel::Level::element;
  const auto same = std::ranges::find_if(
      overwritable_, [&](std::uint16_t each) { return program_.operands[each].dtype == dtype; });
  const bool is_whole = by_element || program_.outer_rank == program_.rank();
  if (!is_plain && is_whole && same != overwritable_.end() && below(3) == 0) {
    program_.stores.push_back({value, program_.add(program_.operands[*same])});
    overwritable_.erase(same);
    return;
  }
  std::vector<bool> varies(program_.rank(), true);
  std::fill(varies.begin() + program_.outer_rank, varies.end(), by_element);
  program_.stores.push_back({value, add_operand(dtype, varies, is_plain)});
}

/// Mostly a recent value of the dtype, and otherwise any, or a new one.
Value RandomKernel::pick(DType dtype) {
  std::vector<Value> fitting;
  for (Value value = 0; value < program_.end(); ++value) {
    if (held_as(value) == compute_type(dtype)) fitting.push_back(value);
  }
  const int choice = below(10);
  if (choice == 0) return scalar(compute_type(dtype));
  if (choice == 1 && program_.end() > 0) return cast(below(program_.end()), dtype);
  if (fitting.empty() || (choice <= 3 && program_.operands.size() < 20)) return load(dtype, false);
  const std::size_t reach = choice < 7 ? std::min<std::size_t>(fitting.size(), 3) : fitting.size();
  return fitting[fitting.size() - 1 - below(reach)];
}

void RandomKernel::grow(int operations, std::span<const DType> dtypes) {
  constexpr std::array kCommon{Op::add,   Op::subtract, Op::multiply,
                               Op::where, Op::less,     Op::maximum};
  constexpr std::array kReductions{Op::sum, Op::sum,  Op::sum,   Op::max,
                                   Op::min, Op::prod, Op::argmax};
  const bool reduces = program_.outer_rank < program_.rank();
  while (operations > 0) {
    const DType dtype = dtypes[below(dtypes.size())];
    Op op = below(3) > 0 ? kCommon[below(kCommon.size())]
                         : kernel::kOps[below(static_cast<int>(Op::sum))].op;
    if (reduces && (operations == 1 || below(6) == 0)) op = kReductions[below(kReductions.size())];
    if (!takes(op, compute_type(dtype))) continue;
    std::vector<Value> arguments(info(op).arity);
    for (int k = 0; k < info(op).arity; ++k)
      arguments[k] = pick(op == Op::where && k == 0 ? bool_ : dtype);
    apply(op, arguments);
    --operations;
  }
  // A Program has no dead code.
  std::vector<bool> is_used(program_.code.size());
  for (const kernel::Instruction& instruction : program_.code) {
    for (const Value input : instruction.inputs()) is_used[input] = true;
  }
  for (std::size_t i = 0; i < is_used.size(); ++i) {
    const auto value = static_cast<Value>(i);
    const bool is_halved = held_as(value) == float32 && is_half(dtypes.back());
    if (!is_used[i] || below(25) == 0)
      store(value, is_halved ? dtypes.back() : held_as(value), false);
  }
}

}  // namespace plait::test
