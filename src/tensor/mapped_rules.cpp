#include "tensor/mapped_rules.h"

#include <algorithm>
#include <utility>

#include "graph/concat.h"
#include "graph/write.h"
#include "tensor/primitives.h"

namespace plait::mapping {
namespace {

using graph::Kind;
using kernel::Op;

AxisSet after_examples(AxisSet axes) {
  AxisSet shifted;
  for (int axis = 1; axis < max_rank; ++axis) {
    if (axes.contains(axis - 1)) shifted.insert(axis);
  }
  return shifted;
}

Layout after_examples(Layout layout, Level level, std::int64_t stride) {
  layout.shape = with_examples(std::move(layout.shape), level);
  layout.strides.insert(0, stride);
  return layout;
}

/// An operand that is broadcast to `rank` axes, of which the first is the examples'.
Ref aligned(Ref operand, Level level, int rank) {
  if (!is_at(*operand, level)) return operand;
  return mapping::view(unmapped(std::move(operand), level), [&](Layout layout) {
    while (layout.rank() < rank) {
      layout.shape.insert(1, 1);
      layout.strides.insert(1, 0);
    }
    return layout;
  });
}

/// Calls `change` on the examples of the target, in place if no other handle sees them.
void change_examples(Ref& target, Level level, FunctionRef<void(Ref&)> change) {
  if (!is_at(*target, level) || target->handles > 1)
    target = mapped(unmapped(target, level), level);
  change(target->examples);
  target->fingerprint = target->examples->fingerprint;
}

/// Positions among `places`, as a vector for each example, become one vector over all examples.
Ref joined_indices(Ref indices, Level level, std::int64_t places) {
  Tensor own = wrap(unmapped(std::move(indices), level));
  const Device device = own.device();
  Tensor first = primitive::map("vmap", Op::multiply, primitive::iota(device, {level.size, 1}),
                                primitive::constant(device, own.dtype(), {}, places));
  Tensor all = primitive::map("vmap", Op::add, std::move(own), std::move(first));
  const Shape shape{all.size()};
  return mapping::view(take_node(all), [&](const Layout& from) { return reshaped(from, shape); });
}

}  // namespace

Ref record(const graph::Operation& operation, const Shape& shape, std::span<Ref> inputs) {
  const std::optional<Level> level =
      std::ranges::any_of(inputs, &graph::Node::is_mapped) ? innermost(inputs) : std::nullopt;
  if (!level) return graph::record(operation, shape, inputs);
  const Shape whole = with_examples(shape, *level);
  for (Ref& input : inputs) {
    const bool is_picked_from = operation.kind == Kind::gather && &input == inputs.data();
    input = aligned(std::move(input), *level, whole.size() + (is_picked_from ? 1 : 0));
  }
  graph::Operation of_all = operation;
  of_all.axes = after_examples(operation.axes);
  return mapped(mapping::record(of_all, whole, inputs), *level);
}

Ref view(Ref source, graph::Relayout relayout) {
  const std::optional<Level> level = innermost_of(source);
  if (!level) return graph::view(std::move(source), relayout);
  const auto of_all = [&](Layout layout) -> std::optional<Layout> {
    const std::int64_t stride = layout.strides[0];
    layout.erase(0);
    std::optional<Layout> each = relayout(layout);
    if (!each) return std::nullopt;
    return after_examples(std::move(*each), *level, stride);
  };
  return mapped(mapping::view(unmapped(std::move(source), *level), of_all), *level);
}

Ref with_first_axes_swapped(Ref node) {
  return mapping::view(std::move(node), [](Layout layout) {
    std::swap(layout.shape[0], layout.shape[1]);
    std::swap(layout.strides[0], layout.strides[1]);
    return layout;
  });
}

Ref concat(std::span<Ref> pieces, int axis, const Shape& shape) {
  const std::optional<Level> level = innermost(pieces);
  if (!level) return graph::concat(pieces, axis, shape);
  for (Ref& piece : pieces) piece = unmapped(std::move(piece), *level);
  return mapped(mapping::concat(pieces, axis + 1, with_examples(shape, *level)), *level);
}

Ref scan(Op op, Ref source, int axis) {
  const std::optional<Level> level = innermost_of(source);
  if (!level) return graph::scan(op, std::move(source), axis);
  return mapped(mapping::scan(op, unmapped(std::move(source), *level), axis + 1), *level);
}

std::array<Ref, 2> sort(Ref source, bool descending, bool with_indices) {
  const std::optional<Level> level = innermost_of(source);
  if (!level) return graph::sort(std::move(source), descending, with_indices);
  std::array results = mapping::sort(unmapped(std::move(source), *level), descending, with_indices);
  for (Ref& result : results) {
    if (result.get() != nullptr) result = mapped(std::move(result), *level);
  }
  return results;
}

std::array<Ref, 2> attend(Ref scores, Ref factor, Ref values, const graph::ContractionForm& form,
                          const Shape& shape, bool with_statistics) {
  const std::optional<Level> level = innermost_of(scores, factor, values);
  if (!level) return graph::attend(scores, factor, values, form, shape, with_statistics);
  const bool are_values_mapped = is_at(*values, *level);
  std::vector axes(form.axes.begin(), form.axes.end());
  std::vector<graph::Slide> no_slides;
  add_examples_axis(axes, no_slides, true, are_values_mapped);
  graph::ContractionForm of_all = form;
  of_all.axes = axes;
  ++of_all.rank;

  scores = unmapped(std::move(scores), *level);
  if (factor.get() != nullptr) factor = aligned(std::move(factor), *level, scores->shape().size());
  if (are_values_mapped) values = unmapped(std::move(values), *level);
  std::array results = mapping::attend(std::move(scores), std::move(factor), std::move(values),
                                       of_all, with_examples(shape, *level), with_statistics);
  for (Ref& result : results) {
    if (result.get() != nullptr) result = mapped(std::move(result), *level);
  }
  return results;
}

Ref batched(Ref source, FunctionRef<Ref(Ref)> function) {
  const std::optional<Level> level = innermost_of(source);
  if (!level) return function(std::move(source));
  return mapped(batched(unmapped(std::move(source), *level), function), *level);
}

void add_examples_axis(std::vector<graph::ContractionAxis>& axes, std::vector<graph::Slide>& slides,
                       bool is_in_a, bool is_in_b) {
  for (auto& [a, b] : axes) {
    if (is_in_a && a >= 0) ++a;
    if (is_in_b && b >= 0) ++b;
  }
  axes.insert(axes.begin(), {is_in_a ? 0 : -1, is_in_b ? 0 : -1});
  for (graph::Slide& slide : slides) {
    ++slide.kept;
    ++slide.summed;
  }
}

void assign(Ref& target, Ref value) {
  if (innermost_of(value)) MappedCall::check_local(target, levels_of(*value));
  graph::assign(target, std::move(value));
}

void write(Ref& target, const Window& window, Ref value) {
  const std::optional<Level> level = innermost_of(target, value);
  if (!level) {
    graph::write(target, window, std::move(value));
    return;
  }
  MappedCall::check_local(target, levels_of(*value));
  Window of_all = window;
  of_all.insert(of_all.begin(), {0, level->size});
  change_examples(target, *level, [&](Ref& examples) {
    mapping::write(examples, of_all, unmapped(std::move(value), *level));
  });
}

void write_at(Ref& target, const Layout& place, Ref value) {
  const std::optional<Level> level = innermost_of(target, value);
  if (!level) {
    if (value->size > 0) graph::write_at(target, place, std::move(value));
    return;
  }
  MappedCall::check_local(target, levels_of(*value));
  const Layout of_all = after_examples(place, *level, target->size);
  change_examples(target, *level, [&](Ref& examples) {
    mapping::write_at(examples, of_all, unmapped(std::move(value), *level));
  });
}

void scatter(Ref& target, const Layout& place, AxisSet indexed, Ref indices, Ref values,
             kernel::Scatter::Mode mode) {
  const std::optional<Level> level = innermost_of(target, indices, values);
  if (!level) {
    graph::scatter(target, place, indexed, std::move(indices), std::move(values), mode);
    return;
  }
  MappedCall::check_local(target, united(levels_of(*indices), levels_of(*values)));
  AxisSet picked = after_examples(indexed);
  Shape rows = values->shape();
  values = unmapped(std::move(values), *level);
  if (is_at(*indices, *level)) {
    // Each example picks its own places, so the indices pick the example too.
    std::int64_t places = 1;
    for (int axis = 0; axis < place.rank(); ++axis)
      places *= indexed.contains(axis) ? place.shape[axis] : 1;
    picked.insert(0);
    indices = joined_indices(std::move(indices), *level, places);
    rows[0] *= level->size;
    values =
        mapping::view(std::move(values), [&](const Layout& from) { return reshaped(from, rows); });
  } else {
    values = with_first_axes_swapped(std::move(values));
  }
  const Layout of_all = after_examples(place, *level, target->size);
  change_examples(target, *level, [&](Ref& examples) {
    mapping::scatter(examples, of_all, picked, std::move(indices), std::move(values), mode);
  });
}

}  // namespace plait::mapping
