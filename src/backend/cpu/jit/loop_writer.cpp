// The calling convention, the pointers and the branches around a loop's blocks.
#include "backend/cpu/jit/loop_writer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <optional>
#include <ranges>

#include "backend/cpu/jit/blocks.h"
#include "backend/cpu/jit/encoder.h"
#include "backend/cpu/simd/simd.h"
#include "base/function_ref.h"

namespace plait::cpu::jit {
namespace {

using Xbyak::Label;
using Xbyak::Operand;
using Xbyak::Reg64;

constexpr Reg64 kScratch(Operand::RAX);
constexpr Reg64 kCursors(Operand::RDI);
constexpr Reg64 kRunsLeft(Operand::RSI);
constexpr Reg64 kPosition(Operand::RCX);  // In the run.
constexpr Reg64 kLimit(Operand::RDX);     // The last position at which a whole body fits.
constexpr std::array kPointers{Reg64(Operand::R8),  Reg64(Operand::R9),  Reg64(Operand::R10),
                               Reg64(Operand::R11), Reg64(Operand::RBX), Reg64(Operand::R12),
                               Reg64(Operand::R13), Reg64(Operand::R14), Reg64(Operand::R15)};
constexpr int kCallerSaved = 4;  // Of those.

class LoopWriter {
 public:
  LoopWriter(Encoder& encoder, const Loop& loop)
      : x_(encoder),
        loop_(loop),
        blocks_(loop, encoder.vector_bytes(), encoder.registers()),
        unrolled_(blocks_.unrolled()),
        pointers_(loop.ports.size()) {
    for (const bool along : {true, false}) {
      for (std::size_t p = 0; p < pointers_.size(); ++p) {
        const Port& port = loop.ports[p];
        if (port.along == along && (along || port.across) && used_pointers_ < std::ssize(kPointers))
          pointers_[p] = kPointers[used_pointers_++];
      }
    }
    const auto streamed = std::ranges::find_if(loop.ports, &Port::streams);
    if (streamed != loop.ports.end() && loop.folds.empty())
      streamed_ = static_cast<int>(streamed - loop.ports.begin());
  }

  std::size_t write() && {
    const auto fills = blocks_.variables().pin(blocks_.body(unrolled_), x_.vector_bytes());
    x_.write_constants(blocks_.constants());
    const std::size_t entry = x_.getSize();
    enter();
    for (const Instruction<Place>& fill : fills) x_.compute(fill);
    emit(blocks_.prologue());
    if (loop_.is_vertical) {
      x_.xor_(kPosition.cvt32(), kPosition.cvt32());
      in_steps([&](int count) { across_runs(count); });
    } else {
      along_runs();
    }
    leave();
    return entry;
  }

 private:
  /// The words of the frame, which each port's pointer follows.
  enum Word : std::uint8_t { kRuns, kLength, kFresh, kPiece, kSaved };
  static constexpr int kPorts = kSaved + kPointers.size();

  Xbyak::Address word(int index) { return x_.qword[x_.rbp - std::size_t{8} * (index + 1)]; }
  Xbyak::Address cursor(std::size_t port, std::size_t field) {
    return x_.qword[kCursors + port * sizeof(Cursor) + field];
  }

  void enter() {
    x_.db(0xfa1e0ff3, 4);  // endbr64
    x_.push(x_.rbp);
    x_.mov(x_.rbp, x_.rsp);
    x_.sub(x_.rsp, 0x7fffffff);
    frame_size_at_ = x_.getSize() - 4;
    x_.and_(x_.rsp, -Encoder::kSlot);
    for (int i = kCallerSaved; i < used_pointers_; ++i) x_.mov(word(kSaved + i), kPointers[i]);
    x_.mov(word(kRuns), x_.rsi);
    x_.mov(word(kLength), x_.rdx);
    x_.movzx(x_.ecx, x_.cl);
    x_.mov(word(kFresh), x_.rcx);
    x_.mov(word(kPiece), x_.r8);
    x_.lea(kLimit, x_.ptr[x_.rdx - unrolled_]);
    rewind(false);
  }

  void leave() {
    for (int i = kCallerSaved; i < used_pointers_; ++i) x_.mov(kPointers[i], word(kSaved + i));
    x_.vzeroupper();
    x_.leave();
    x_.ret();
    const std::size_t slots = blocks_.variables().stack_slots();
    x_.rewrite(frame_size_at_, 8 * (kPorts + pointers_.size()) + Encoder::kSlot * slots, 4);
  }

  /// Points the ports at their first runs.
  void rewind(bool only_moved) {
    for (std::size_t p = 0; p < pointers_.size(); ++p) {
      const Port& port = loop_.ports[p];
      if (!port.across && (only_moved || !pointers_[p])) continue;
      x_.mov(pointers_[p].value_or(kScratch), cursor(p, offsetof(Cursor, start)));
      if (!pointers_[p]) x_.mov(word(kPorts + p), kScratch);
    }
  }

  /// Goes back to `top` unless this was the last run.
  void next_run(const Label& top) {
    for (std::size_t p = 0; p < pointers_.size(); ++p) {
      if (!loop_.ports[p].across) continue;
      if (const std::optional<Reg64>& pointer = pointers_[p]) {
        x_.add(*pointer, cursor(p, offsetof(Cursor, stride)));
      } else {
        x_.mov(kScratch, cursor(p, offsetof(Cursor, stride)));
        x_.add(word(kPorts + p), kScratch);
      }
    }
    x_.dec(kRunsLeft);
    x_.jnz(top);
  }

  Reg64 pointer_of(std::size_t p) {
    if (!pointers_[p]) {
      x_.mov(kScratch,
             loop_.ports[p].across ? word(kPorts + p) : cursor(p, offsetof(Cursor, start)));
    }
    return pointers_[p].value_or(kScratch);
  }

  void emit(const Block& block, bool is_unrolled = false) {
    for (const Instruction<Place>& each : blocks_.variables().allocate(block)) {
      if (each.code != Code::load && has_result(each.code)) {
        x_.compute(each);
        continue;
      }
      const Port& port = loop_.ports[each.immediate];
      const int offset = each.first_lane * port.itemsize;
      if (each.code == Code::prefetch && (!is_unrolled || offset % kLine != 0)) continue;
      const Xbyak::RegExp start = pointer_of(each.immediate);
      const auto address = x_.ptr[port.along ? start + kPosition * port.itemsize + offset : start];
      if (each.code == Code::load) x_.load(each, address, !port.along);
      if (each.code == Code::store)
        x_.store(each, address, is_unrolled && streamed_ && port.streams);
      if (each.code == Code::prefetch) x_.prefetcht0(address);
    }
  }

  /// Repeats `step(unrolled_)`, and then runs each smaller one that there is room for.
  void in_steps(FunctionRef<void(int)> step) {
    Label top;
    Label rest;
    Label done;
    const bool narrows = !loop_.is_vertical && !loop_.folds.empty();
    x_.cmp(kPosition, kLimit);
    x_.jg(rest);
    if (!loop_.is_vertical) x_.align(32);
    x_.L(top);
    step(unrolled_);
    x_.add(kPosition, unrolled_);
    x_.cmp(kPosition, kLimit);
    x_.jle(top);
    x_.L(rest);
    x_.lea(kScratch, x_.ptr[kPosition - unrolled_]);
    x_.cmp(kScratch, kLimit);
    Label whole;
    x_.je(whole);
    for (int count = unrolled_ / 2; count > 0; count /= 2) {
      Label next;
      if (narrows) emit(blocks_.narrow(count));
      x_.lea(kScratch, x_.ptr[kPosition - (unrolled_ - count)]);
      x_.cmp(kScratch, kLimit);
      x_.jg(next);
      step(count);
      x_.add(kPosition, count);
      x_.L(next);
    }
    if (narrows) x_.jmp(done);
    x_.L(whole);
    for (int count = unrolled_ / 2; narrows && count > 0; count /= 2) emit(blocks_.narrow(count));
    x_.L(done);
  }

  /// Goes through a run in rounds, each up to kLimit, which `round` sets again for the next.
  void in_rounds(FunctionRef<void()> round) {
    Label top;
    x_.L(top);
    x_.cmp(kLimit, word(kLength));
    x_.cmovg(kLimit, word(kLength));
    x_.sub(kLimit, unrolled_);
    round();
    x_.cmp(kPosition, word(kLength));
    x_.jl(top);
  }

  void along_runs() {
    const auto bodies = [&] {
      in_steps([&](int count) { emit(blocks_.body(count), count == unrolled_); });
    };
    Label top;
    x_.L(top);
    x_.xor_(kPosition.cvt32(), kPosition.cvt32());
    if (loop_.folds.empty()) emit(blocks_.begin(unrolled_));
    if (!loop_.folds.empty()) {
      x_.mov(kLimit, word(kPiece));
      in_rounds([&] {
        emit(blocks_.begin(unrolled_));
        bodies();
        end_folds(1);
        x_.mov(kLimit, word(kPiece));
        x_.add(kLimit, kPosition);
      });
    } else if (streamed_) {
      // Stores past the cache must be aligned, so a first round takes the few elements before that.
      const int size = loop_.ports[*streamed_].itemsize;
      x_.mov(kLimit, pointer_of(*streamed_));
      x_.neg(kLimit);
      x_.and_(kLimit, std::min<int>(kLine, unrolled_ * size) - 1);
      x_.shr(kLimit, std::countr_zero(static_cast<unsigned>(size)));
      in_rounds([&] {
        bodies();
        x_.mov(kLimit, word(kLength));
      });
    } else {
      bodies();
    }
    next_run(top);
  }

  void end_folds(int count) {
    Label resume;
    Label fresh;
    if (!loop_.is_vertical) {
      x_.cmp(kPosition, word(kPiece));
      x_.jg(resume);
    }
    x_.cmp(word(kFresh), 0);
    x_.jne(fresh);
    x_.L(resume);
    emit(blocks_.resume(count));
    x_.L(fresh);
    emit(blocks_.end(count));
  }

  void across_runs(int count) {
    Label top;
    emit(blocks_.begin(count));
    x_.mov(kRunsLeft, word(kRuns));
    x_.L(top);
    emit(blocks_.body(count), count == unrolled_);
    next_run(top);
    rewind(true);
    end_folds(count);
  }

  Encoder& x_;
  const Loop& loop_;
  Blocks blocks_;
  int unrolled_;
  std::vector<std::optional<Reg64>> pointers_;  // The others are in the frame, or never move.
  int used_pointers_ = 0;
  std::optional<int> streamed_;  // A port that the body's stores are aligned to.
  std::size_t frame_size_at_ = 0;
};

}  // namespace

Assembly write_loops(std::span<const Loop> loops, int vector_bytes) {
  Encoder encoder(vector_bytes);
  Assembly assembly;
  for (const Loop& loop : loops) assembly.entries.push_back(LoopWriter(encoder, loop).write());
  encoder.ready();
  assembly.bytes.assign(encoder.getCode(), encoder.getCurr());
  return assembly;
}

}  // namespace plait::cpu::jit
