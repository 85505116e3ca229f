// The library may call in here with a device's lock held. So those calls run no Python code, which
// could give the GIL to a thread that waits for that lock.
#include "frames.h"

#include <nanobind/nanobind.h>
#include <plait/detail/watching.h>

#include <map>
#include <memory>
#include <unordered_map>
#include <utility>

namespace nb = nanobind;

namespace plait::python {
namespace {

/// What is known of a code object, which is kept alive so that no other gets its address.
struct Code {
  Place first;
  bool is_users;
  std::map<int, Place> lines;
};

struct Known {
  std::string folder;
  std::unordered_map<PyCodeObject*, Code> codes;
};

/// The GIL guards it. It is never freed, since the library keeps its places.
Known* known = nullptr;

/// A statement whose end a trace function is waiting for, and what that has displaced.
struct Awaited {
  PyFrameObject* frame = nullptr;
  const StatementWatch* watch = nullptr;
  Py_tracefunc outer_trace = nullptr;
  PyObject* outer_argument = nullptr;
  bool had_opcodes = false;
  bool had_trace = false;
};

thread_local Awaited awaited;
thread_local const Place* memo = nullptr;
thread_local const StatementWatch* deferred = nullptr;  // Until the thread has the GIL again.

/// A frame's object is made when it is first asked for, which could start a collection.
class NoCollection {
 public:
  NoCollection() = default;
  NoCollection(const NoCollection&) = delete;
  NoCollection& operator=(const NoCollection&) = delete;
  ~NoCollection() {
    if (was_enabled_) PyGC_Enable();
  }

 private:
  bool was_enabled_ = PyGC_Disable() != 0;
};

/// A file's name may hold surrogates.
std::string utf8(PyObject* name) {
  const auto bytes =
      nb::steal<nb::bytes>(PyUnicode_AsEncodedString(name, "utf-8", "backslashreplace"));
  if (!bytes.is_valid()) throw std::bad_alloc();
  return {bytes.c_str(), bytes.size()};
}

PyFrameObject* as_frame(nb::handle frame) { return reinterpret_cast<PyFrameObject*>(frame.ptr()); }
nb::object owned(auto* reference) { return nb::steal(reinterpret_cast<PyObject*>(reference)); }

Code& code_of(nb::handle frame) {
  nb::object object = owned(PyFrame_GetCode(as_frame(frame)));
  auto* const code = reinterpret_cast<PyCodeObject*>(object.ptr());
  if (const auto found = known->codes.find(code); found != known->codes.end()) return found->second;
  const Place first{.file = utf8(code->co_filename), .function = utf8(code->co_qualname)};
  object.release();
  return known->codes[code] = {first, !first.file.starts_with(known->folder)};
}

/// The innermost, or a null one.
nb::object users_frame() {
  const NoCollection uninterrupted;
  nb::object frame = owned(PyThreadState_GetFrame(PyThreadState_Get()));
  while (frame.is_valid() && !code_of(frame).is_users)
    frame = owned(PyFrame_GetBack(as_frame(frame)));
  return frame;
}

bool has_gil() { return Py_IsInitialized() != 0 && PyGILState_Check() != 0; }

const Place* users_line() {
  if (!has_gil()) return memo;
  const nb::object frame = users_frame();
  if (!frame.is_valid()) return nullptr;
  Code& code = code_of(frame);
  const int line = PyFrame_GetLineNumber(as_frame(frame));
  Place& place = code.lines.try_emplace(line, code.first).first->second;
  if (place.line != line) place.line = line;
  return &place;
}

/// It passes events on to a debugger's function, or a coverage tool's.
int trace(PyObject* /*argument*/, PyFrameObject* frame, int event, PyObject* value) {
  const Awaited own = awaited;
  const bool is_for_outer = event != PyTrace_OPCODE || frame != own.frame || own.had_opcodes;
  if (own.outer_trace != nullptr && is_for_outer &&
      own.outer_trace(own.outer_argument, frame, event, value) != 0)
    return -1;
  if (frame != own.frame || (event != PyTrace_OPCODE && event != PyTrace_RETURN)) return 0;
  if (event == PyTrace_OPCODE) {
    const nb::object is_last =
        nb::steal(PyObject_CallOneArg(own.watch->is_last, reinterpret_cast<PyObject*>(frame)));
    if (!is_last.is_valid()) return -1;
    if (is_last.ptr() != Py_True) return 0;
  }
  stop_awaiting_statement();
  const bool is_raising = event == PyTrace_RETURN && value == nullptr;
  return is_raising || nb::steal(PyObject_CallNoArgs(own.watch->on_end)).is_valid() ? 0 : -1;
}

}  // namespace

void follow_frames(std::string folder) {
  if (known == nullptr) known = std::make_unique<Known>(Known{std::move(folder)}).release();
  detail::set_line_finder(users_line);
}

void await_end_of_statement(const StatementWatch& watch) {
  if (!has_gil()) {
    deferred = &watch;
    return;
  }
  if (awaited.frame != nullptr) return;
  nb::object frame = users_frame();
  if (!frame.is_valid()) return;
  const NoCollection uninterrupted;
  const PyThreadState* thread = PyThreadState_Get();
  awaited = {as_frame(frame.inc_ref()),
             &watch,
             thread->c_tracefunc,
             Py_XNewRef(thread->c_traceobj),
             frame.attr("f_trace_opcodes").ptr() == Py_True,
             !frame.attr("f_trace").is_none()};
  // From Python 3.13 on, a frame with no trace function of its own reports no instructions.
  if (!awaited.had_trace) frame.attr("f_trace") = nb::cpp_function([](const nb::args&) {});
  frame.attr("f_trace_opcodes") = true;
  PyEval_SetTrace(trace, nullptr);
}

void stop_awaiting_statement() {
  const Awaited own = std::exchange(awaited, {});
  if (own.frame == nullptr) return;
  const nb::object frame = owned(own.frame);
  const nb::object argument = nb::steal(own.outer_argument);
  frame.attr("f_trace_opcodes") = own.had_opcodes;
  if (!own.had_trace) frame.attr("f_trace") = nb::none();
  if (PyThreadState_Get()->c_tracefunc == trace) PyEval_SetTrace(own.outer_trace, argument.ptr());
}

FrameMemo::FrameMemo() : is_needed_(known != nullptr && detail::is_watched()) {
  if (is_needed_) outer_ = std::exchange(memo, users_line());
}

FrameMemo::~FrameMemo() {
  if (!is_needed_) return;
  memo = outer_;
  try {
    if (const StatementWatch* watch = std::exchange(deferred, nullptr))
      await_end_of_statement(*watch);
  } catch (const std::exception&) {
    return;  // The anomaly is then raised by the next read.
  }
}

}  // namespace plait::python
