#include "kernel/summary.h"

#include <algorithm>

namespace plait::kernel {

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

}  // namespace plait::kernel
