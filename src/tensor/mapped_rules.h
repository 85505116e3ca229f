// The graph's functions of the same names, for nodes that may be mapped (mapping.h). Each takes the
// innermost level off its operands, and calls itself with one more axis.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "graph/calls.h"
#include "graph/record.h"
#include "tensor/mapping.h"

namespace plait::mapping {

Ref record(const graph::Operation& operation, const Shape& shape, std::span<Ref> inputs);
Ref view(Ref source, graph::Relayout relayout);
Ref concat(std::span<Ref> pieces, int axis, const Shape& shape);
Ref scan(kernel::Op op, Ref source, int axis);
std::array<Ref, 2> sort(Ref source, bool descending, bool with_indices);
std::array<Ref, 2> attend(Ref scores, Ref factor, Ref values, const graph::ContractionForm& form,
                          const Shape& shape, bool with_statistics);

Ref with_first_axes_swapped(Ref node);

/// The rule of any function that takes leading axes to be a batch.
Ref batched(Ref source, FunctionRef<Ref(Ref)> function);

/// Gives a product a new first axis, which is also a new first one of each operand that has it.
void add_examples_axis(std::vector<graph::ContractionAxis>& axes, std::vector<graph::Slide>& slides,
                       bool is_in_a, bool is_in_b);

// A target becomes mapped over the levels of what is written to it. These throw ValueError if it is
// from outside their calls.
void assign(Ref& target, Ref value);
void write(Ref& target, const Window& window, Ref value);
void write_at(Ref& target, const Layout& place, Ref value);
void scatter(Ref& target, const Layout& place, AxisSet indexed, Ref indices, Ref values,
             kernel::Scatter::Mode mode);

}  // namespace plait::mapping
