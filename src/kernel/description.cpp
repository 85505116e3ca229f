// Kernels in words.
#include <algorithm>
#include <cmath>

#include "base/dtypes.h"
#include "base/fail.h"
#include "kernel/stages.h"
#include "kernel/summary.h"

namespace plait::kernel {
namespace {

/// As in "64x784".
std::string crossed(const Shape& shape) {
  std::string out;
  for (const std::int64_t extent : shape) out += text("{}{}", out.empty() ? "" : "x", extent);
  return out.empty() ? "1" : out;
}

/// The same, after the size of a batch of several.
std::string crossed(std::int64_t batch, const Shape& shape) {
  return crossed(batch == 1 ? shape : joined({batch}, shape));
}

Summary summary_of(const Program& program) {
  const std::vector<Level> levels = find_stages(program, true).levels;
  const auto points = [&](Level level) {
    if (level == Level::uniform) return std::int64_t{1};
    return program.rows() * (level == Level::element ? program.row_length() : 1);
  };
  Summary summary;
  for (std::size_t i = 0; i < program.code.size(); ++i) {
    const Instruction& instruction = program.code[i];
    if (instruction.dtype == float64) summary.dtype = float64;
    if (instruction.op == Op::load || instruction.op == Op::guarded_load) {
      summary.bytes_read += distinct_bytes(program, program.operands[instruction.slot()]);
    } else if (instruction.op == Op::gather) {
      summary.bytes_read += points(levels[i]) * itemsize(instruction.dtype);
    } else if (info(instruction.op).cost > 0) {
      const Level level = is_reduction(instruction.op) ? Level::element : levels[i];
      summary.operations += static_cast<double>(points(level));
    }
  }
  summary.title = text("program over {}", sub_shape(program.extents, 0, program.outer_rank));
  if (program.outer_rank < program.rank()) {
    summary.title +=
        text(", reducing {}", sub_shape(program.extents, program.outer_rank, program.rank()));
  }
  Shape extents;
  for (const std::int64_t extent : program.extents) {
    if (extent != 1) extents.push_back(extent);
  }
  const auto largest = std::ranges::max_element(program.operands, {}, [&](const Operand& each) {
    return each.memory == nullptr ? 0 : distinct_bytes(program, each);
  });
  summary.shape = text("{} {}", largest->dtype, crossed(extents));
  return summary;
}

Summary summary_of(const Contraction& product) {
  const std::int64_t batch = product.batch.size();
  const std::int64_t m = product.m.size();
  const std::int64_t n = product.n.size();
  const std::int64_t k = product.k.size();
  return {.title = text("contraction of {} with batch {}, m {}, n {}, k {}", product.dtype, batch,
                        m, n, k),
          .shape = text("{} {} @ {}", product.dtype, crossed(batch, {m, k}), crossed({k, n})),
          .bytes_read = bytes_moved(product, 0) + bytes_moved(product, 1) +
                        std::max<std::int64_t>(bytes_moved(product, 2) - bytes_written(product), 0),
          .operations = 2 * static_cast<double>(batch * m * n) * static_cast<double>(k),
          .dtype = product.dtype,
          .allows_tf32 = product.allows_tf32};
}

Summary summary_of(const Attention& attention) {
  const Program& formula = attention.formula;
  std::int64_t read =
      distinct_bytes(formula, attention.operand(attention.values)) * attention.width;
  for (const Instruction& each : formula.code) {
    if (const Attention::Dot* dot = attention.dot_at(each)) {
      for (const Attention::Vectors& vectors : {dot->query, dot->key})
        read += distinct_bytes(formula, attention.operand(vectors)) * dot->depth;
    } else if (each.op == Op::load) {
      read += distinct_bytes(formula, formula.operands[each.slot()]);
    }
  }
  const std::int64_t keys = formula.row_length();
  return {.title = text("attention of {} with batch {}, {} queries, {} keys, width {}",
                        attention.dtype(), attention.batch(), attention.queries(), keys,
                        attention.width),
          .shape = text("{} {}", attention.dtype(),
                        crossed(attention.batch(), {attention.queries(), keys, attention.width})),
          .bytes_read = read,
          .operations = operations_of(attention),
          .dtype = attention.dtype()};
}

Summary summary_of(const Scatter& scatter) {
  return {.title = text("{} of {} pieces of {} {}",
                        scatter.mode == Scatter::Mode::add ? "scatter-add" : "scatter",
                        scatter.count, scatter.rest.shape, scatter.dtype),
          .shape = text("{} {}", scatter.dtype, crossed(scatter.count, scatter.rest.shape)),
          .bytes_read = bytes_written(scatter) + scatter.count * itemsize(int64)};
}

Summary summary_of(const Scan& scan) {
  if (scan.set_count > 0) {
    return {.title = text("positions of {} in a mask of {}", scan.set_count, scan.length),
            .shape = text("bool {}", scan.length),
            .bytes_read = scan.length,
            .operations = static_cast<double>(scan.length)};
  }
  const Shape shape{scan.outer, scan.length, scan.inner};
  return {.title = text("running {} of {} along the middle of {}", info(scan.op).name, scan.dtype,
                        shape),
          .shape = text("{} {}", scan.dtype, crossed(shape)),
          .bytes_read = bytes_written(scan),
          .operations = static_cast<double>(scan.size())};
}

Summary summary_of(const Sort& sort) {
  const std::int64_t size = sort.rows * sort.length;
  return {.title = text("sort of {} rows of {} {}", sort.rows, sort.length, sort.dtype),
          .shape = text("{} {}", sort.dtype, crossed(sort.rows, {sort.length})),
          .bytes_read = size * itemsize(sort.dtype),
          .operations = static_cast<double>(size) * std::log2(static_cast<double>(sort.length))};
}

Summary summary_of(const Factorisation& factorisation) {
  const Shape shape{factorisation.rows, factorisation.columns};
  return {.title = text("factorisation of {} matrices of {} {}", factorisation.batch, shape,
                        factorisation.dtype),
          .shape = text("{} {}", factorisation.dtype, crossed(factorisation.batch, shape)),
          .bytes_read = factorisation.batch * element_count(shape) * itemsize(factorisation.dtype),
          .counts_operations = false};
}

/// Transforms are compared by the operations of radix 2, whatever their own algorithm.
Summary summary_of(const Fourier& fourier) {
  const bool is_real = fourier.form >= Fourier::Form::from_real;
  const std::int64_t bytes = fourier.size() * itemsize(fourier.dtype);
  return {.title = text("Fourier transform of {} arrays of {} {}", fourier.batch, fourier.lengths,
                        fourier.dtype),
          .shape = text("{} {}", fourier.dtype, crossed(fourier.batch, fourier.lengths)),
          .bytes_read = is_real ? bytes / 2 : bytes,
          .operations = (is_real ? 2.5 : 5) * static_cast<double>(fourier.size()) *
                        std::log2(static_cast<double>(element_count(fourier.lengths))),
          .dtype = real_type(fourier.dtype)};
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

std::string listing_of(const Program& program) {
  std::string listing;
  for (std::size_t i = 0; i < program.code.size(); ++i) listing += list_instruction(program, i);
  for (const Store& store : program.stores) {
    listing +=
        text("  store %{} strides {}\n", store.value, program.operands[store.operand].strides);
  }
  return listing;
}

std::string listing_of(const Contraction& product) {
  return list_fused(product.fused[0], "a") + list_fused(product.fused[1], "b") +
         list_fused(product.fused[2], "product");
}

std::string listing_of(const Attention& attention) {
  const Program& formula = attention.formula;
  std::string listing;
  for (std::size_t i = 0; i < formula.code.size(); ++i) {
    const Attention::Dot* dot = attention.dot_at(formula.code[i]);
    listing += dot != nullptr ? text("  %{} = dot product of {}\n", i, dot->depth)
                              : list_instruction(formula, i);
  }
  return listing + text("  weight = {}%{}{}\n", attention.normalises ? "softmax of " : "",
                        attention.score,
                        attention.factor ? text(", times %{}", *attention.factor) : "");
}

std::string listing_of(const auto& /*without_formulas*/) { return {}; }

}  // namespace

Summary summarise(const AnyKernel& kernel) {
  Summary summary = std::visit([](const auto& each) { return summary_of(each); }, kernel);
  summary.bytes_written = bytes_written(kernel);
  return summary;
}

std::string to_string(const Summary& summary) {
  return text("{}: reads {} bytes, writes {} bytes{}", summary.title, summary.bytes_read,
              summary.bytes_written,
              summary.operations > 0 ? text(", {:.0f} operations", summary.operations) : "");
}

std::string describe(const AnyKernel& kernel) {
  return std::visit([](const auto& each) { return listing_of(each); }, kernel);
}

}  // namespace plait::kernel
