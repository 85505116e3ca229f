// Gradients. `plait/_autograd.py` and `_transforms.py` add nested arguments and context managers.
#include <plait/detail/history.h>

#include "bindings.h"
#include "cycles.h"

namespace plait::python {
namespace {

using Function = nb::callable;

/// A function to differentiate at `arguments`. Its results are also put in `kept`: the collector
/// takes a history that no Python tensor has to be garbage, and may clear the functions in it.
TensorFunction differentiable(nb::handle function, const nb::list& arguments, nb::list& kept) {
  // The library knows of parameters that are being trained, but not of frozen ones or snapshots.
  std::vector<std::shared_ptr<tape::Step>> parameters;
  for (const nb::handle argument : arguments) {
    const Alias* x = alias_in(argument);
    if (x != nullptr && !x->requires_grad() && (x->is_parameter() || x->origin() != nullptr))
      parameters.push_back(x->origin());
  }
  return [&kept, parameters, call = OnTensors(function)](const Tensors& inputs) {
    Tensors results = call(inputs);
    detail::check_uses_arguments(inputs, results, parameters);
    const nb::gil_scoped_acquire gil;
    kept.append(tensor_tuple(std::as_const(results)));
    return results;
  };
}

/// From a pair of lists: tensors, and the axes of their examples.
detail::AlongAxes along_axes(nb::handle pair) {
  detail::AlongAxes all;
  for (Tensor& x : optional_tensors(nb::object(pair[0])))
    all.emplace_back(std::move(x), nb::cast<std::optional<int>>(pair[1][all.size()]));
  return all;
}

/// A walk releases what it has used, so it must not be stopped and started again.
template <class Work>
auto once_without_gil(const Work& work) {
  return blocking(work, Watch::no);
}

void set_grad(Alias& self, TensorLike gradient) {
  await_writer();
  if (self.is_view() && !gradient.object.is_none())
    throw ValueError("grad: a view has no gradient of its own; set that of its base");
  if (self.is_view()) return;
  self.base().set_grad(gradient.object.is_none()
                           ? Tensor()
                           : tensor_of(gradient.object, {self.dtype(), self.device()}));
}

void bind_members(TensorClass& tensor) {
  const auto require = [](Alias& self, bool required) {
    await_writer();
    self.set_requires_grad(required);
  };
  tensor
      .def_prop_rw(
          "requires_grad", &Alias::requires_grad, require,
          "Whether what is computed from this tensor is recorded. Setting it makes a leaf, "
          "or makes a result keep its gradient; clearing it detaches the tensor.")
      .def(
          "requires_grad_",
          [=](nb::handle self, bool required) -> TensorObject {
            require(nb::cast<Alias&>(self), required);
            return nb::borrow(self);
          },
          "requires_grad"_a = true, "Sets `requires_grad`, and returns this tensor.")
      .def_prop_ro(
          "is_leaf",
          [](Alias& self) {
            return await_writer(),
                   !self.requires_grad() || (!self.is_view() && self.base().is_leaf());
          },
          "Whether this tensor is the result of nothing that was recorded.")
      .def_prop_rw(
          "grad", [](Alias& self) { return await_writer(), self.grad(); }, set_grad,
          nb::for_setter("value"_a.none()),
          "What `backward` has added up for this leaf, or None. Assign None to clear it.")
      .def(
          "backward",
          [](nb::handle self, TensorLike gradient, bool retains) {
            await_writer();
            const Tensor x = nb::cast<Alias&>(self).value_with_history();
            const Tensor seed = gradient.object.is_none()
                                    ? Tensor()
                                    : tensors_of({self}, gradient, Use::apart).second;
            once_without_gil([&] { x.backward(seed, {retains}); });
          },
          "gradient"_a = nb::none(), nb::kw_only(), "retain_graph"_a = false,
          "Adds this tensor's gradient with respect to each leaf behind it to that leaf's `grad`. "
          "Unless it is one real number, its own `gradient` must be given.");
}

void bind_hooks(nb::module_& m, TensorClass& tensor) {
  nb::class_<HookHandle>(m, "_HookHandle")
      .def("remove", &HookHandle::remove)
      .def("__enter__", [](HookHandle& self) { return self; })
      .def("__exit__", [](HookHandle& self, const nb::args& /*exception*/) { self.remove(); });
  tensor.def(
      "register_hook",
      [](Alias& self, Like<GradientHook, "collections.abc.Callable[[Tensor], object]"> hook) {
        await_writer();
        if (PyCallable_Check(hook.object.ptr()) == 0)
          throw nb::type_error("register_hook: the hook must be a function");
        if (self.is_view() && self.requires_grad()) {
          throw ValueError(
              "register_hook: a view has no gradient of its own; hook its base, or go on with "
              "`x = x.copy()` and hook that");
        }
        return register_hook(self.is_view() ? self.value() : self.base(), OnGradient(hook.object));
      },
      "hook"_a.none(),
      "Has each backward pass call `hook(gradient)`, which gives None or the gradient to go on "
      "with. "
      "Gives a handle with a `remove` method.");
}

template <class Scope>
struct Guard {
  std::optional<Scope> scope;
};

template <class Scope, class Init>
void bind_guard(nb::module_& m, const char* name, Init init) {
  nb::class_<Guard<Scope>>(m, name).def("__init__", init).def("close", [](Guard<Scope>& self) {
    self.scope.reset();
  });
}

void bind_transforms(nb::module_& m) {
  m.def(
      "_vmap",
      [](const Function& function, const nb::tuple& inputs, std::optional<std::int64_t> size) {
        const auto call = [&](const Tensors& examples) {
          return along_axes(function(tensor_tuple(examples)));
        };
        return tensor_tuple(detail::call_mapped(call, along_axes(inputs), size));
      },
      "function"_a, "inputs"_a, "size"_a.none());
  m.def("_has_examples", [](const Alias& x) { return detail::has_examples(x.base()); });
  m.def("_jvp", [](const Function& function, const nb::list& primals, const nb::list& tangents) {
    nb::list kept;
    const TensorFunction on_lists = differentiable(function, primals, kept);
    const Tensors given = optional_tensors(primals);
    const Tensors directions = optional_tensors(tangents);
    auto [outputs, slopes] =
        once_without_gil([&] { return detail::outputs_and_tangents(on_lists, given, directions); });
    return nb::make_tuple(tensor_tuple(outputs), tensor_tuple(slopes));
  });
  // Once the function has run, `count` tells how many of its outputs are to be differentiated.
  m.def("_jacobians", [](const Function& function, const Function& count, const nb::list& inputs) {
    nb::list kept;
    const TensorFunction on_lists = differentiable(function, inputs, kept);
    const auto call = [&](const Tensors& given) {
      const Tensors all = on_lists(given);
      const nb::gil_scoped_acquire gil;
      const auto end = all.begin() + nb::cast<std::ptrdiff_t>(count());
      return std::pair(Tensors(all.begin(), end), Tensors(end, all.end()));
    };
    const Tensors given = optional_tensors(inputs);
    auto [blocks, auxiliary] = once_without_gil([&] { return detail::jacobians(call, given); });
    nb::list rows;
    for (Tensors& row : blocks) rows.append(tensor_tuple(row));
    return nb::make_tuple(rows, tensor_tuple(auxiliary));
  });
}

}  // namespace

void bind_autograd(nb::module_& m, TensorClass& tensor) {
  bind_members(tensor);
  bind_hooks(m, tensor);
  bind_transforms(m);
  def_with_method(
      m, tensor, "detach", [](TensorLike x) { return detach(*x); },
      "The same values, with no history: no gradient flows back through them.");

  bind_guard<NoGrad>(m, "_NoGrad",
                     [](Guard<NoGrad>* self) { std::construct_at(self)->scope.emplace(); });
  bind_guard<Autocast>(m, "_Autocast", [](Guard<Autocast>* self, const nb::args& dtypes) {
    const std::optional<DType> dtype = DTypeLike{dtypes[0]}.optional();
    std::construct_at(self)->scope.emplace(dtype);
  });
  bind_guard<AllowTf32>(m, "_AllowTf32", [](Guard<AllowTf32>* self, bool allowed) {
    std::construct_at(self)->scope.emplace(allowed);
  });
  bind_guard<AllowInt8>(m, "_AllowInt8", [](Guard<AllowInt8>* self, bool allowed) {
    std::construct_at(self)->scope.emplace(allowed);
  });

  m.def("_vjp", [](const Function& function, const nb::list& inputs) {
    nb::list kept;
    Vjp call = vjp(differentiable(function, inputs, kept), optional_tensors(inputs));
    const auto pullback = [pull = std::move(call.pullback), kept](const nb::list& gradients) {
      const Tensors given = optional_tensors(gradients);
      Tensors results = once_without_gil([&] { return pull(given); });
      return tensor_tuple(results);
    };
    return nb::make_tuple(tensor_tuple(call.outputs), nb::cpp_function(pullback));
  });
  m.def("_gradients", [](const Function& function, const nb::list& inputs) {
    nb::list kept;
    const TensorFunction on_lists = differentiable(function, inputs, kept);
    const Tensors given = optional_tensors(inputs);
    auto [outputs, gradients] =
        once_without_gil([&] { return detail::outputs_and_gradients(on_lists, given); });
    return nb::make_tuple(tensor_tuple(outputs), tensor_tuple(gradients));
  });
  m.def("_custom_vjp",
        [](const Function& function, const Function& derivative, const nb::list& inputs) {
          return tensor_tuple(
              custom_vjp(OnTensors(function), OnTensors(derivative))(optional_tensors(inputs)));
        });
  m.def("_checkpoint", [](const Function& function, const nb::list& inputs) {
    return tensor_tuple(checkpoint(TensorFunction(OnTensors(function)), optional_tensors(inputs)));
  });
}

}  // namespace plait::python
