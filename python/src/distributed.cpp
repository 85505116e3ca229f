#include <nanobind/stl/map.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "parameters.h"

namespace plait::python {
namespace {

using distributed::Group;
using distributed::Reduce;

Reduce reduction(std::string_view op) { return choice<Reduce>(op, {"sum", "mean", "min", "max"}); }

/// A rank that stopped for Ctrl-C and began again would be out of step. The launcher ends the job.
template <class Work>
auto in_step(const Work& work) {
  return blocking(work, Watch::no);
}

void bind_group(nb::module_& m) {
  nb::class_<Group>(
      m, "Group",
      "Ranks that work together. `init` gives the group of all.\n\n"
      "All of its ranks make each call but `send` and `recv`, in one order, with the same "
      "arguments except tensors' values. Otherwise all raise DistributedError. Gradients flow "
      "through those calls, and are of the sum of all ranks' losses.")
      .def_prop_ro("rank", &Group::rank, "From 0 up to `size`.")
      .def_prop_ro("size", &Group::size, "The number of ranks.")
      .def(
          "split",
          [](const Group& self, int color, int key) {
            return in_step([&] { return self.split(color, key); });
          },
          "color"_a, "key"_a = 0,
          "The group of the ranks that pass the same `color`, in order of `key` and then of rank.")
      .def(
          "all_reduce",
          [](const Group& self, TensorLike x, std::string_view op) {
            return in_step(
                [&, own = *x, how = reduction(op)] { return self.all_reduce(own, how); });
          },
          "x"_a, "op"_a = "sum",
          "The ranks' tensors combined element by element, by 'sum', 'mean', 'min' or 'max'.")
      .def(
          "broadcast",
          [](const Group& self, TensorLike x, int root) {
            return in_step([&, own = *x] { return self.broadcast(own, root); });
          },
          "x"_a, "root"_a = 0, "The tensor of rank `root`.")
      .def(
          "all_gather",
          [](const Group& self, TensorLike x, int axis) {
            return in_step([&, own = *x] { return self.all_gather(own, axis); });
          },
          "x"_a, "axis"_a = 0, "The ranks' tensors joined along an axis. Numbers give a vector.")
      .def(
          "reduce_scatter",
          [](const Group& self, TensorLike x, std::string_view op, int axis) {
            return in_step(
                [&, own = *x, how = reduction(op)] { return self.reduce_scatter(own, how, axis); });
          },
          "x"_a, "op"_a = "sum", "axis"_a = 0,
          "This rank's part of `all_reduce`, which is cut evenly along an axis.")
      .def(
          "all_to_all",
          [](const Group& self, TensorLike x, int split_axis, int concat_axis) {
            return in_step([&, own = *x] { return self.all_to_all(own, split_axis, concat_axis); });
          },
          "x"_a, "split_axis"_a = 0, "concat_axis"_a = 0,
          "Cuts `x` evenly along one axis, gives each rank its part, and joins the parts that "
          "arrive along another.")
      .def(
          "send",
          [](const Group& self, TensorLike x, int destination) {
            in_step([&, own = *x] { self.send(own, destination); });
          },
          "x"_a, "destination"_a,
          "Waits until that rank takes the tensor. Ranks that all send before they receive do not "
          "block each other.")
      .def(
          "recv",
          [](const Group& self, int source, DeviceLike device) {
            return in_step([&, home = device.optional()] { return self.recv(source, home); });
          },
          "source"_a, nb::kw_only(), "device"_a = nb::none(),
          "The next tensor that rank `source` sends.")
      .def(
          "barrier", [](const Group& self) { in_step([&] { self.barrier(); }); },
          "Returns once every rank has called it.")
      .def("__repr__", [](const Group& self) {
        return "Group(rank=" + std::to_string(self.rank()) +
               ", size=" + std::to_string(self.size()) + ")";
      });
}

/// `equation` is a string, or each operand's labels. `progress` outlives the call.
Tensor shared_einsum(const Group& group, nb::handle equation, TensorsLike operands,
                     const std::optional<Labels>& output, std::optional<Plan> plan,
                     std::optional<double> seconds, std::optional<std::int64_t> memory_limit,
                     std::uint64_t seed, nb::handle progress) {
  EinsumOptions options{{seconds, memory_limit, seed}, std::move(plan)};
  if (!progress.is_none()) {
    options.search.progress = [progress](const Progress& now) {
      const nb::gil_scoped_acquire gil;
      const bool is_searching = now.stage == Progress::Stage::searching;
      progress(is_searching ? "searching" : "contracting", now.done, now.log10_flops);
    };
  }
  const Tensors tensors = *operands;
  if (nb::isinstance<nb::str>(equation)) {
    const auto text = nb::cast<std::string_view>(equation);
    return blocking([&] { return distributed::einsum(group, text, tensors, options); });
  }
  std::vector<Labelled> labelled;
  for (const nb::handle labels : equation)
    labelled.push_back({tensors.at(labelled.size()), nb::cast<Labels>(labels)});
  return blocking([&] { return distributed::einsum(group, labelled, output, options); });
}

}  // namespace

void bind_distributed(nb::module_& m) {
  bind_group(m);
  m.def("_init", [] { return in_step(distributed::init); });
  m.def(
      "_broadcast_parameters",
      [](const Group& group, const std::map<std::string, nb::handle>& given, int root) {
        nn::State state;
        for (const auto& [name, x] : given) state.emplace(name, *ParameterLike{x});
        changing([&] { distributed::broadcast_parameters(group, state, root); });
      },
      "group"_a, "state"_a, "root"_a);
  m.def(
      "_average_gradients",
      [](const Group& group, const nb::list& given) {
        std::vector<nn::Parameter> parameters;
        for (const nb::handle x : given) parameters.push_back(*ParameterLike{x});
        changing([&] { distributed::average_gradients(group, parameters); });
      },
      "group"_a, "parameters"_a);
  m.def("_einsum", shared_einsum, "group"_a, "equation"_a, "operands"_a, "output"_a.none(),
        "plan"_a.none(), "seconds"_a.none(), "memory_limit"_a.none(), "seed"_a,
        "progress"_a.none());
}

}  // namespace plait::python
