#include "kernel/summary.h"

#include <algorithm>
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
  if (has_operand(instruction.op) && program.rank() > 0) {
    line += text(" strides {}", program.operands[instruction.slot()].strides);
  }
  return line + '\n';
}

/// A load, and a store, of the Contraction's own tensor are named for it.
std::string list_fused(const Fused& fused, std::string_view name) {
  std::string listing;
  if (!fused.bounds.empty())
    listing = text("  {} is padded along {} axes\n", name, fused.bounds.size());
  const Program& formula = fused.formula;
  for (std::size_t i = 0; i < formula.code.size(); ++i) {
    const bool is_own = formula.code[i].op == Op::load && formula.code[i].slot() == 0;
    listing += is_own ? text("  %{} = {}\n", i, name) : list_instruction(formula, i);
  }
  for (const Store& store : formula.stores) {
    listing += store.operand == 0 ? text("  {} = %{}\n", name, store.value)
                                  : text("  store %{}\n", store.value);
  }
  return listing;
}

}  // namespace

int cost_of(const Program& program) {
  int cost = 0;
  for (const Instruction& instruction : program.code) cost += info(instruction.op).cost;
  return cost;
}

std::int64_t bytes_moved(const Contraction& product, int tensor) {
  const auto bytes_of = [&](int number, DType dtype) {
    Layout layout;
    for (const AxisGroup* group : {&product.batch, &product.m, &product.n, &product.k}) {
      layout = {joined(layout.shape, group->extents),
                joined(layout.strides, group->strides(tensor, number))};
    }
    const auto [low, high] = span_of(layout);
    return std::min(high - low + 1, element_count(without_broadcast(layout).shape)) *
           itemsize(dtype);
  };
  const Program& formula = product.fused[tensor].formula;
  if (formula.code.empty()) return bytes_of(0, tensor < 2 ? product.dtype : product.result_dtype());
  std::int64_t bytes = 0;
  for (int i = 1; i < std::ssize(formula.operands); ++i) {
    if (formula.operands[i].memory != nullptr) bytes += bytes_of(i, formula.operands[i].dtype);
  }
  return bytes;
}

std::int64_t bytes_written(const Program& program) {
  std::int64_t bytes = 0;
  for (const Store& store : program.stores) {
    bytes += distinct_bytes(program, program.operands[store.operand]);
  }
  return bytes;
}

std::int64_t bytes_written(const Contraction& contraction) {
  const Program& epilogue = contraction.fused[2].formula;
  std::int64_t each = epilogue.code.empty() ? itemsize(contraction.result_dtype()) : 0;
  for (const Store& store : epilogue.stores)
    each += itemsize(epilogue.operands[store.operand].dtype);
  return contraction.batch.size() * contraction.m.size() * contraction.n.size() * each;
}

double operations_of(const Attention& attention) {
  std::int64_t each = (attention.second ? 4 : 2) * attention.width + cost_of(attention.formula);
  for (const Attention::Dot& dot : attention.dots) each += 2 * dot.depth;
  return static_cast<double>(attention.formula.rows()) *
         static_cast<double>(attention.formula.row_length()) * static_cast<double>(each);
}

std::int64_t bytes_written(const Attention& attention) {
  const auto bytes_of = [&](const Attention::Vectors& vectors, std::int64_t length) {
    return distinct_bytes(attention.formula, attention.operand(vectors)) * length;
  };
  return (attention.second ? 2 : 1) * bytes_of(attention.result, attention.width) +
         (attention.has_statistics() ? bytes_of(attention.statistics, 2) : 0);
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
         costs(bytes_moved(contraction, 0) + bytes_moved(contraction, 1) +
                   bytes_moved(contraction, 2) - bytes_written(contraction),
               bytes_written(contraction),
               2 * static_cast<double>(batch * m * n) * static_cast<double>(k)) +
         list_fused(contraction.fused[0], "a") + list_fused(contraction.fused[1], "b") +
         list_fused(contraction.fused[2], "product");
}

std::string describe(const Attention& attention) {
  const Program& formula = attention.formula;
  std::int64_t read =
      distinct_bytes(formula, attention.operand(attention.values)) * attention.width;
  std::string listing;
  for (std::size_t i = 0; i < formula.code.size(); ++i) {
    const Instruction& each = formula.code[i];
    const Attention::Dot* dot = attention.dot_at(each);
    listing += dot != nullptr ? text("  %{} = dot product of {}\n", i, dot->depth)
                              : list_instruction(formula, i);
    if (dot != nullptr) {
      for (const Attention::Vectors& vectors : {dot->query, dot->key})
        read += distinct_bytes(formula, attention.operand(vectors)) * dot->depth;
    } else if (each.op == Op::load) {
      read += distinct_bytes(formula, formula.operands[each.slot()]);
    }
  }
  return text("attention of {} with batch {}, {} queries, {} keys, width {}: ", attention.dtype(),
              attention.batch(), attention.queries(), formula.row_length(), attention.width) +
         costs(read, bytes_written(attention), operations_of(attention)) + listing +
         text("  weight = {}%{}{}\n", attention.normalises ? "softmax of " : "", attention.score,
              attention.factor ? text(", times %{}", *attention.factor) : "");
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
