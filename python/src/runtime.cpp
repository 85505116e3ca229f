// Devices, settings and evaluation.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "numpy_arrays.h"
#include "shortcuts.h"

namespace plait::python {
namespace {

/// One of the library's scope guards as a context manager.
template <class Scope, class Argument>
void bind_scope(nb::module_& m, const char* name, const char* doc) {
  struct Manager {
    decltype(*Argument()) value;
    std::shared_ptr<Scope> scope;
  };
  nb::class_<Manager>(m, name, doc)
      .def("__init__", [](Manager* self, Argument value) { std::construct_at(self, *value); })
      .def("__enter__",
           [](Manager& self) {
             if (self.scope != nullptr) throw ValueError("this scope has been entered already");
             self.scope = std::make_shared<Scope>(self.value);
           })
      .def("__exit__", [](Manager& self, const nb::args& /*exception*/) { self.scope.reset(); });
}

std::vector<Tensor> values_of(const nb::args& tensors) {
  std::vector<Tensor> values;
  for (const nb::handle x : tensors) {
    if (alias_in(x) != nullptr) {
      values.push_back(tensor_of(x));
    } else if (!is_numpy_scalar(x)) {  // As plait.numpy gives for what is computed already.
      fail_type("a tensor", x);
    }
  }
  return values;
}

/// Whether there is one tensor, which takes a moment at most to compute.
bool try_evaluate(const nb::args& tensors) {
  const Alias* alias = tensors.size() == 1 ? unshared_alias(tensors[0].ptr()) : nullptr;
  return alias != nullptr && (alias->held_number() || detail::try_evaluate(alias->value()));
}

void bind_devices(nb::module_& m) {
  const auto name = [](Device self) { return to_string(self); };
  nb::class_<Device>(
      m, "Device", nb::is_final(),
      "Names a device: 'cpu', 'cuda' or 'vulkan:1'. A string serves wherever one does.")
      .def(
          "__init__", [](Device* self, DeviceLike other) { std::construct_at(self, *other); },
          "name"_a)
      .def_prop_ro("backend", &Device::backend, "The name without the index.")
      .def_prop_ro("index", &Device::index)
      .def("__str__", name)
      .def("__repr__", [](Device self) { return "Device('" + to_string(self) + "')"; })
      .def("__reduce__",
           [](Device self) {
             return nb::make_tuple(nb::type<Device>(), nb::make_tuple(to_string(self)));
           })
      .def("__hash__", [](Device self) { return nb::hash(nb::cast(to_string(self))); })
      .def(
          "__eq__",
          [](Device self, nb::handle other) {
            try {
              return (nb::isinstance<Device>(other) || nb::isinstance<nb::str>(other)) &&
                     self == convert<Device>(other);
            } catch (const DeviceError&) {
              return false;
            }
          },
          "other"_a.none());
  nb::class_<DeviceInfo>(m, "DeviceInfo", "A device's name, bytes of memory and dtypes.")
      .def_ro("name", &DeviceInfo::name)
      .def_ro("memory", &DeviceInfo::memory)
      .def_ro("caveat", &DeviceInfo::caveat, "If not empty, why it is used only when it is named.")
      .def_prop_ro("dtypes", [](const DeviceInfo& self) { return self.dtypes; });

  m.def(
      "devices", [] { return blocking(devices); }, "Every device that can be used, the CPU first.");
  m.def(
      "device_info", [](DeviceLike device) { return device_info(*device); }, "device"_a,
      "What a device is, and has.");
  m.def(
      "unavailable_backends",
      [] {
        std::map<std::string, std::string> reasons;
        for (const auto& [backend, reason] : unavailable_backends()) reasons[backend] = reason;
        return reasons;
      },
      "The backends that have no device here, each with the reason.");
  m.def(
      "set_cache_limit",
      [](DeviceLike device, std::int64_t bytes) { set_cache_limit(*device, bytes); }, "device"_a,
      "bytes"_a,
      "Caps the freed memory that is kept for reuse. By default it is a quarter of the device's.");
  m.def(
      "cached_memory", [](DeviceLike device) { return cached_memory(*device); }, "device"_a,
      "The bytes that are kept for reuse.");
  m.def(
      "release_cached_memory", [](DeviceLike device) { release_cached_memory(*device); },
      "device"_a, "Gives the memory that is kept for reuse back to the system.");
  m.def(
      "native_stream",
      [](DeviceLike device) { return reinterpret_cast<std::uintptr_t>(native_stream(*device)); },
      "device"_a, "The CUstream or hipStream_t that plait's kernels go to, or 0 on other devices.");
}

void bind_settings(nb::module_& m) {
  m.def("default_device", default_device,
        "Where new tensors go: PLAIT_DEVICE, else the best GPU, else the CPU.");
  m.def(
      "set_default_device", [](DeviceLike device) { set_default_device(*device); }, "device"_a,
      "Sets where new tensors go.");
  bind_scope<DeviceScope, DeviceLike>(m, "_DeviceScope",
                                      "Sets this thread's default device within a `with` block.");
  m.def("default_float", default_float,
        "The dtype of Python's floats, and of quotients of integers.");
  m.def(
      "set_default_float", [](DTypeLike dtype) { set_default_float(*dtype); }, "dtype"_a,
      "Sets the default float.");
  bind_scope<FloatScope, DTypeLike>(m, "_FloatScope",
                                    "Sets this thread's default float within a `with` block.");
  m.def("num_threads", num_threads, "The threads that share large work on the CPU.");
  m.def("set_num_threads", set_num_threads, "count"_a,
        "Sets how many threads share large work on the CPU.");
  m.def("fusion_enabled", fusion_enabled, "Whether operations are fused.");
  m.def("set_fusion_enabled", set_fusion_enabled, "enabled"_a,
        "With fusion off each operation is a kernel, run at once.");
  m.def("cache_dir", cache_dir, "The folder of compiled GPU kernels. Empty if none are kept.");
  m.def(
      "set_cache_dir", [](const std::filesystem::path& folder) { set_cache_dir(folder); },
      "folder"_a, "Sets the folder of compiled GPU kernels.");
}

void bind_stats(nb::module_& m) {
  static constexpr auto kFields = std::to_array<std::pair<const char*, std::int64_t Stats::*>>(
      {{"kernels_launched", &Stats::kernels_launched},
       {"kernels_compiled", &Stats::kernels_compiled},
       {"host_transfers", &Stats::host_transfers},
       {"bytes_written", &Stats::bytes_written},
       {"bytes_in_use", &Stats::bytes_in_use},
       {"peak_bytes", &Stats::peak_bytes},
       {"plans_made", &Stats::plans_made},
       {"plans_replayed", &Stats::plans_replayed}});
  nb::class_<Stats> type(m, "Stats", "Counts of kernels, transfers and bytes, on all devices.");
  for (const auto& [name, field] : kFields) type.def_ro(name, field);
  type.def("__repr__", [](const Stats& self) {
    std::string out;
    for (const auto& [name, field] : kFields)
      out += (out.empty() ? "Stats(" : ", ") + (name + ('=' + std::to_string(self.*field)));
    return out + ')';
  });
  m.def("stats", stats, "What plait has done since it began, or since `reset_stats`.");
  m.def("reset_stats", reset_stats, "Sets the counts to zero, and the peak to what is in use.");
}

}  // namespace

void bind_runtime(nb::module_& m) {
  bind_devices(m);
  bind_settings(m);
  bind_stats(m);

  m.def(
      "eval",
      [](const nb::args& tensors) {
        if (!try_evaluate(tensors)) blocking([all = values_of(tensors)] { eval(all); });
      },
      "Starts computing these tensors together, so that what they share is computed once.");
  m.def(
      "synchronize",
      [](const nb::args& tensors) {
        if (try_evaluate(tensors)) return;
        blocking([all = values_of(tensors), is_everything = tensors.empty()] {
          is_everything ? synchronize() : synchronize(all);
        });
      },
      "Computes these tensors and waits for them; with none, waits for all work that has been "
      "started, and for the products, scans and sorts whose results are still needed.");
}

}  // namespace plait::python
