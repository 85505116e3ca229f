// The compiled half of einsum. plait/_einsum.py takes NumPy's forms of its arguments apart.
#include <nanobind/operators.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace plait::python {
namespace {

using Limit = std::optional<std::int64_t>;

/// `progress` must outlive the options, which hold no reference to it.
SearchOptions search_options(std::optional<double> seconds, Limit memory_limit, std::uint64_t seed,
                             nb::handle progress) {
  SearchOptions options{seconds, memory_limit, seed};
  if (progress.is_none()) return options;
  options.progress = [progress](const Progress& now) {
    const nb::gil_scoped_acquire gil;
    progress(now.stage == Progress::Stage::searching ? "searching" : "contracting", now.done,
             now.log10_flops);
  };
  return options;
}

Tensor contract(nb::handle equation, std::vector<Tensor> tensors,
                const std::optional<Labels>& output, const EinsumOptions& options) {
  if (nb::isinstance<nb::str>(equation)) {
    return blocking([&, text = nb::cast<std::string_view>(equation)] {
      return einsum(text, tensors, options);
    });
  }
  std::vector<Labelled> operands;
  operands.reserve(tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    operands.push_back({std::move(tensors[i]), nb::cast<Labels>(equation[i])});
  }
  return blocking([&] { return einsum(operands, output, options); });
}

std::vector<Tensor> cast_to(DType dtype, const nb::tuple& operands) {
  Options options = dtype;
  for (const nb::handle x : operands) {
    if (!options.device) options.device = device_among({x}).device;
  }
  std::vector<Tensor> tensors;
  for (const nb::handle x : operands) tensors.push_back(astype(tensor_of(x, options), dtype));
  return tensors;
}

void bind_plan(nb::module_& m) {
  nb::class_<Plan>(m, "Plan",
                   "An order of contraction, and what it costs. `einsum_path` makes one.")
      .def(
          "__init__",
          [](Plan* self, std::vector<std::vector<int>> path) {
            std::construct_at(self, std::move(path));
          },
          "path"_a)
      .def_prop_ro(
          "path",
          [](const Plan& self) {
            nb::list steps;
            for (const std::vector<int>& step : self.path) steps.append(nb::tuple(nb::cast(step)));
            return nb::typed<nb::list, nb::typed<nb::tuple, int, nb::ellipsis>>(steps);
          },
          "In opt_einsum's format.")
      .def_prop_ro(
          "sliced_labels", [](const Plan& self) { return self.sliced_labels; },
          "A letter is given as its code point.")
      .def_prop_ro("slice_extents", [](const Plan& self) { return self.slice_extents; })
      .def_ro("log10_flops", &Plan::log10_flops)
      .def_ro("largest_intermediate", &Plan::largest_intermediate)
      .def_ro("peak_elements", &Plan::peak_elements)
      .def_ro("slices", &Plan::slices)
      .def("to_json", &Plan::to_json)
      .def_static("from_json", &Plan::from_json, "json"_a)
      .def(nb::self == nb::self)  // NOLINT(misc-redundant-expression)
      .def("__getstate__", &Plan::to_json)
      .def(
          "__setstate__",
          [](Plan* self, std::string_view json) { std::construct_at(self, Plan::from_json(json)); })
      .def("__repr__", [](const Plan& self) { return to_string(self); });
}

}  // namespace

void bind_einsum(nb::module_& m, TensorClass& /*tensor*/) {
  bind_plan(m);
  m.attr("_ellipsis_label") = ellipsis_label;
  m.def(
      "_einsum",
      [](nb::handle equation, const nb::tuple& operands, const std::optional<Labels>& output,
         DTypeLike dtype, const Plan* plan, std::optional<double> seconds, Limit memory_limit,
         std::uint64_t seed, nb::handle progress) {
        const EinsumOptions options{search_options(seconds, memory_limit, seed, progress),
                                    plan == nullptr ? std::nullopt : std::optional(*plan)};
        const std::optional<DType> wanted = dtype.optional();
        // As in NumPy, what only rearranges one tensor aliases it.
        if (Alias* source = operands.size() == 1 && !wanted ? alias_in(operands[0]) : nullptr) {
          const bool is_text = nb::isinstance<nb::str>(equation);
          const std::string text = is_text ? nb::cast<std::string>(equation) : "";
          const Labels labels = is_text ? Labels() : nb::cast<Labels>(equation[0]);
          auto view = source->view([&](Tensor x) {
            return is_text ? einsum(text, std::move(x)) : einsum({{std::move(x), labels}}, output);
          });
          if (view) return std::move(*view);
        }
        std::vector<Tensor> tensors = wanted ? cast_to(*wanted, operands) : tensors_in(operands);
        return Alias(contract(equation, std::move(tensors), output, options));
      },
      "equation"_a, "operands"_a, "output"_a.none(), "dtype"_a.none(), "plan"_a.none(),
      "seconds"_a.none(), "memory_limit"_a.none(), "seed"_a, "progress"_a.none());
  m.def(
      "_einsum_path",
      [](const std::vector<Labels>& inputs, const Labels& output,
         const std::map<std::int64_t, std::int64_t>& sizes, std::optional<double> seconds,
         Limit memory_limit, std::uint64_t seed, nb::handle progress) {
        const SearchOptions options = search_options(seconds, memory_limit, seed, progress);
        return blocking([&] { return einsum_path(inputs, output, sizes, options); });
      },
      "inputs"_a, "output"_a, "sizes"_a, "seconds"_a.none(), "memory_limit"_a.none(), "seed"_a,
      "progress"_a.none());
}

}  // namespace plait::python
