// A history holds the functions given to `checkpoint`, `custom_vjp` and `register_hook`, and those
// may hold the tensor in turn, as in `self.y = checkpoint(self.f, x)`. Python's collector cannot
// see into a history, so for the length of each full collection the histories are mirrored in
// Python's own lists.
//
// This is safe because whoever may walk a history holds a `plait.Tensor` of it.
#include "cycles.h"

#include <plait/detail/history.h>

#include <map>
#include <unordered_map>
#include <vector>

#include "bindings.h"

namespace plait::python {
namespace {

/// For each tensor, something that refers to the functions of its history. It is never destroyed,
/// since Python may be gone by then.
auto& mirrors() {
  static auto* const table =
      std::make_unique<std::unordered_map<PyObject*, nb::object>>().release();
  return *table;
}

/// A Callback as a Python object owns, in the collector's eyes, the one reference of all its
/// copies.
int traverse_callback(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (nb::inst_ready(self)) Py_VISIT(nb::inst_ptr<Callback>(self)->function().get());
  return 0;
}

class Mirror {
 public:
  /// None if there is no function behind it. Its inputs must have been added.
  void add(const detail::HistoryGraph::Step& step) {
    nb::list parts;
    for (const int input : step.inputs) {
      if (!steps_[input].is_none()) parts.append(steps_[input]);
    }
    for (const auto& function : step.checkpointed) add_function<OnTensors>(parts, *function);
    if (step.derivative != nullptr) add_function<OnTensors>(parts, *step.derivative);
    for (const auto& hook : step.hooks) add_function<OnGradient>(parts, *hook);
    steps_.push_back(parts.size() > 1    ? parts
                     : parts.size() == 1 ? nb::object(parts[0])
                                         : nb::none());
  }

  const nb::object& operator[](int step) const { return steps_[step]; }

 private:
  template <class Own, class Function>
  void add_function(nb::list& parts, const Function& function) {
    const auto* own = function.template target<Own>();
    if (own == nullptr) return;
    nb::object& object = functions_[own->callback.function()];
    if (!object.is_valid()) object = nb::cast(own->callback, nb::rv_policy::copy);
    parts.append(object);
  }

  std::vector<nb::object> steps_;
  std::map<std::shared_ptr<PyObject>, nb::object, std::owner_less<>> functions_;
};

void mirror_histories() {
  std::vector<PyObject*> owners;
  Tensors results;
  const nb::object everything = nb::module_::import_("gc").attr("get_objects")();
  for (const nb::handle object : everything) {
    if (!is_tensor(object.ptr()) || !nb::inst_ready(object)) continue;
    const Alias& alias = *nb::inst_ptr<Alias>(object);
    if (alias.held_number()) continue;
    const Tensor& base = alias.base();
    if (!base.requires_grad()) continue;
    owners.push_back(object.ptr());
    results.push_back(base);
  }
  const detail::HistoryGraph graph = detail::history_graph(results);
  Mirror mirror;
  for (const auto& step : graph.steps) mirror.add(step);
  // All or none: a tensor that was left out would not keep its functions alive.
  std::unordered_map<PyObject*, nb::object> table;
  for (std::size_t i = 0; i < owners.size(); ++i) table.emplace(owners[i], mirror[graph.roots[i]]);
  mirrors().swap(table);
}

void on_collection(std::string_view phase, const nb::dict& about) {
  constexpr int kOldestGeneration = 2;
  std::unordered_map<PyObject*, nb::object>().swap(mirrors());
  if (phase == "start" && OnTensors::are_any_alive() && !is_being_written &&
      nb::cast<int>(about["generation"]) == kOldestGeneration) {
    mirror_histories();
  }
}

}  // namespace

int traverse_tensor(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (mirrors().empty()) return 0;
  if (const auto found = mirrors().find(self); found != mirrors().end())
    Py_VISIT(found->second.ptr());
  return 0;
}

void bind_cycles(nb::module_& m) {
  static const std::array<PyType_Slot, 2> slots{
      {{Py_tp_traverse, reinterpret_cast<void*>(traverse_callback)}, {}}};
  const nb::class_<Callback> callback(m, "_Callback", nb::type_slots(slots.data()));
  nb::module_::import_("gc").attr("callbacks").attr("append")(nb::cpp_function(on_collection));
}

}  // namespace plait::python
