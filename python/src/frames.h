// Where a Python program is, for profiles and the search for anomalies.
#pragma once

#include <Python.h>
#include <plait/label.h>

#include <string>

namespace plait::python {

/// From now on the library can ask for the user's line. Files in `folder` are not the user's.
void follow_frames(std::string folder);

/// Has `on_end` called as the user's current statement ends on this thread, unless an earlier
/// one is being awaited. What it raises comes from that statement. It and `is_last`, which tells
/// that of a frame's next instruction, live as long as the process.
struct StatementWatch {
  PyObject* is_last;
  PyObject* on_end;
};
void await_end_of_statement(const StatementWatch& watch);
void stop_awaiting_statement();

/// Frames can be reached only with the GIL, so one of these lives around a release of it.
class FrameMemo {
 public:
  FrameMemo();
  ~FrameMemo();
  FrameMemo(const FrameMemo&) = delete;
  FrameMemo& operator=(const FrameMemo&) = delete;

 private:
  const Place* outer_ = nullptr;
  bool is_needed_;
};

}  // namespace plait::python
