#include "kernel/summary.h"

#include <cmath>

#include "base/fail.h"
#include "kernel/stages.h"

namespace plait::kernel {
namespace {

std::string costs(std::int64_t read, std::int64_t written, double operations) {
  return text("reads {} bytes, writes {} bytes, {:.0f} operations\n", read, written, operations);
}

std::string list_instruction(const Program& program, std::size_t at) {
  const Instruction& instruction = program.code[at];
  std::string line = text("  %{} = {} {}", at, info(instruction.op).name, instruction.dtype);
  for (const Value input : instruction.inputs()) line += text(" %{}", input);
  if (has_operand(instruction.op)) {
    line += text(" strides {}", program.operands[instruction.slot()].strides);
  }
  return line + '\n';
}

}  // namespace

std::int64_t bytes_written(const Program& program) {
  std::int64_t bytes = 0;
  for (const Store& store : program.stores) {
    bytes += distinct_bytes(program, program.operands[store.operand]);
  }
  return bytes;
}

std::int64_t bytes_written(const Contraction& contraction) {
  return contraction.batch.size() * contraction.m.size() * contraction.n.size() *
         itemsize(contraction.result_dtype());
}

std::int64_t bytes_written(const Scatter& scatter) {
  return scatter.count * element_count(scatter.rest.shape) * itemsize(scatter.dtype);
}

std::int64_t bytes_written(const Scan& scan) {
  return (scan.set_count > 0 ? scan.set_count : scan.size() * scan.parts()) * itemsize(scan.dtype);
}

std::int64_t bytes_written(const Sort& sort) {
  return sort.rows * (sort.selected.count > 0 ? sort.selected.count : sort.length) *
         (itemsize(sort.dtype) + (sort.indices == nullptr ? 0 : itemsize(int64)));
}

std::int64_t bytes_written(const Factorisation& factorisation) {
  return factorisation.batch * factorisation.rows *
         (factorisation.columns + factorisation.vectors) * itemsize(factorisation.dtype);
}

std::int64_t bytes_written(const Fourier& fourier) {
  if (fourier.form == Fourier::Form::to_real) return fourier.size() * itemsize(fourier.dtype) / 2;
  return fourier.size() / fourier.lengths.back() * fourier.terms() * itemsize(fourier.dtype);
}

std::int64_t bytes_written(const AnyKernel& kernel) {
  return std::visit([](const auto& each) { return bytes_written(each); }, kernel);
}

std::string describe(const Program& program) {
  const std::vector<Level> levels = find_stages(program, true).levels;
  const auto points = [&](Level level) {
    if (level == Level::uniform) return std::int64_t{1};
    return program.rows() * (level == Level::element ? program.row_length() : 1);
  };
  std::int64_t read = 0;
  double operations = 0;
  std::string listing;
  for (std::size_t i = 0; i < program.code.size(); ++i) {
    const Instruction& instruction = program.code[i];
    if (instruction.op == Op::load || instruction.op == Op::guarded_load) {
      read += distinct_bytes(program, program.operands[instruction.slot()]);
    } else if (instruction.op == Op::gather) {
      read += points(levels[i]) * itemsize(instruction.dtype);
    } else if (info(instruction.op).cost > 0) {
      const Level level = is_reduction(instruction.op) ? Level::element : levels[i];
      operations += static_cast<double>(points(level));
    }
    listing += list_instruction(program, i);
  }
  for (const Store& store : program.stores) {
    listing +=
        text("  store %{} strides {}\n", store.value, program.operands[store.operand].strides);
  }

  std::string title = text("program over {}", sub_shape(program.extents, 0, program.outer_rank));
  if (program.outer_rank < program.rank()) {
    title += text(", reducing {}", sub_shape(program.extents, program.outer_rank, program.rank()));
  }
  return title + ": " + costs(read, bytes_written(program), operations) + listing;
}

std::string describe(const Contraction& contraction) {
  const std::int64_t batch = contraction.batch.size();
  const std::int64_t m = contraction.m.size();
  const std::int64_t n = contraction.n.size();
  const std::int64_t k = contraction.k.size();
  return text("contraction of {} with batch {}, m {}, n {}, k {}: ", contraction.dtype, batch, m, n,
              k) +
         costs(batch * (m + n) * k * itemsize(contraction.dtype), bytes_written(contraction),
               2 * static_cast<double>(batch * m * n) * static_cast<double>(k));
}

std::string describe(const Scatter& scatter) {
  const std::int64_t bytes = bytes_written(scatter);
  return text("{} of {} pieces of {} {}: ",
              scatter.mode == Scatter::Mode::add ? "scatter-add" : "scatter", scatter.count,
              scatter.rest.shape, scatter.dtype) +
         costs(bytes + scatter.count * itemsize(int64), bytes, 0);
}

std::string describe(const Scan& scan) {
  if (scan.set_count > 0) {
    return text("positions of {} in a mask of {}: ", scan.set_count, scan.length) +
           costs(scan.length, bytes_written(scan), static_cast<double>(scan.length));
  }
  return text("running {} of {} along the middle of {}: ", info(scan.op).name, scan.dtype,
              Shape{scan.outer, scan.length, scan.inner}) +
         costs(bytes_written(scan), bytes_written(scan), static_cast<double>(scan.size()));
}

std::string describe(const Sort& sort) {
  const std::int64_t size = sort.rows * sort.length;
  return text("sort of {} rows of {} {}: ", sort.rows, sort.length, sort.dtype) +
         costs(size * itemsize(sort.dtype), bytes_written(sort),
               static_cast<double>(size) * std::log2(static_cast<double>(sort.length)));
}

std::string describe(const Factorisation& factorisation) {
  return text("factorisation of {} matrices of {} {}: writes {} bytes\n", factorisation.batch,
              Shape{factorisation.rows, factorisation.columns}, factorisation.dtype,
              bytes_written(factorisation));
}

std::string describe(const Fourier& fourier) {
  return text("Fourier transform of {} arrays of {} {}: writes {} bytes\n", fourier.batch,
              fourier.lengths, fourier.dtype, bytes_written(fourier));
}

}  // namespace plait::kernel
