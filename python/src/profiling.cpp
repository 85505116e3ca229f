#include "profiling.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/vector.h>
#include <plait/anomalies.h>
#include <plait/detail/watching.h>
#include <plait/profiling.h>

#include "arguments.h"
#include "frames.h"
#include "shortcuts.h"

namespace plait::python {
namespace {

// They live as long as the process.
StatementWatch anomaly_watch{};
PyObject* make_anomaly_error = nullptr;

/// Its `with` blocks are kept in order by `_scopes.py`.
struct AnomalyGuard {
  void enter() {
    if (scope == nullptr) ++shortcut_bans;
    scope = std::make_shared<detail::AnomalyScope>(detection);
  }

  void exit(const nb::args& /*exception*/) {
    if (std::exchange(scope, nullptr) != nullptr) --shortcut_bans;
    if (detection.is_on && !detail::is_detecting_anomalies()) stop_awaiting_statement();
  }

  detail::Detection detection;
  std::shared_ptr<detail::AnomalyScope> scope;
};

struct LabelGuard {
  std::string name;
  std::shared_ptr<Label> label;
};

void bind_profile(nb::module_& m) {
  nb::class_<Place>(m, "Place", "Where in a program an operation was called.")
      .def_ro("file", &Place::file)
      .def_ro("line", &Place::line)
      .def_ro("function", &Place::function)
      .def_ro("label", &Place::label, "The modules and labels around it, joined by dots.")
      .def_ro("is_backward", &Place::is_backward,
              "Whether the work is the derivative of what was called there.")
      .def("__str__", [](const Place& self) { return to_string(self); })
      .def("__repr__", [](const Place& self) { return "<Place " + to_string(self) + '>'; });

  nb::class_<ProfileRow>(m, "ProfileRow",
                         "The runs of one kernel at one place. Figures are totals.")
      .def_ro("name", &ProfileRow::name, "What it computes, as in 'matmul, add, tanh'.")
      .def_ro("shape", &ProfileRow::shape)
      .def_ro("device", &ProfileRow::device)
      .def_ro("count", &ProfileRow::count)
      .def_ro("seconds", &ProfileRow::seconds)
      .def_ro("bytes", &ProfileRow::bytes, "Read and written, each element once.")
      .def_ro("operations", &ProfileRow::operations)
      .def_ro("share_of_limit", &ProfileRow::share_of_limit,
              "The time that the device's limits would allow, over the time taken; 0 if unknown.")
      .def_ro("limited_by", &ProfileRow::limited_by, "'memory', 'arithmetic', or ''.")
      .def_ro("place", &ProfileRow::place, "That of its costliest operation.")
      .def("__repr__", [](const ProfileRow& self) {
        return nb::str("<ProfileRow {!r} of {} at {}: {} in {:.3g} s>")
            .format(self.name, self.shape, to_string(self.place), self.count, self.seconds);
      });

  nb::class_<Profile>(m, "_Profile")
      .def("__init__", [](Profile* self) { blocking([&] { std::construct_at(self); }); })
      .def("stop", [](Profile& self) { blocking([&] { self.stop(); }); })
      .def("rows", [](const Profile& self) { return blocking([&] { return self.rows(); }); })
      .def("table",
           [](const Profile& self, int most) { return blocking([&] { return self.table(most); }); })
      .def("save", [](const Profile& self, const std::filesystem::path& path) {
        blocking([&] { self.save(path); });
      });

  nb::class_<LabelGuard>(m, "_Label")
      .def(nb::init<std::string>())
      .def("__enter__", [](LabelGuard& self) { self.label = std::make_shared<Label>(self.name); })
      .def("__exit__", [](LabelGuard& self, const nb::args& /*exception*/) { self.label.reset(); });
}

void bind_anomalies(nb::module_& m) {
  nb::class_<AnomalyGuard>(m, "_AnomalyScope")
      .def("__init__",
           [](AnomalyGuard* self, bool enabled, bool infinities) {
             std::construct_at(self)->detection = {enabled, infinities,
                                                   [] { await_end_of_statement(anomaly_watch); }};
           })
      .def("__enter__", &AnomalyGuard::enter)
      .def("__exit__", &AnomalyGuard::exit);
  m.def("_check_anomalies", detail::check_anomalies);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const AnomalyError& error) {
      PyErr_SetObject(PyExc_FloatingPointError,
                      nb::handle(make_anomaly_error)(error.what(), error.place()).ptr());
    }
  });
}

}  // namespace

void bind_profiling(nb::module_& m) {
  bind_profile(m);
  bind_anomalies(m);
  m.def("_is_watched", detail::is_watched);
  m.def("_install_hooks",
        [check = nb::object(m.attr("_check_anomalies")).release()](
            std::string folder, nb::object ends_statement, nb::object make_error) {
          follow_frames(std::move(folder));
          anomaly_watch = {ends_statement.release().ptr(), check.ptr()};
          make_anomaly_error = make_error.release().ptr();
        });
  m.def("_explain", [](Like<Tensor, "Tensor | collections.abc.Callable[[], object]"> x, int form) {
    const auto how = static_cast<Explanation>(form);
    const auto call = [&] {
      x.object();
      return Tensor();
    };
    return PyCallable_Check(x.object.ptr()) != 0 ? explain(call, how) : explain(*x, how);
  });
}

}  // namespace plait::python
