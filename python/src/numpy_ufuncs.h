// Short ways into the ufuncs of `plait.numpy`. NumPy's rules are not repeated here: a ufunc asks
// for them in Python, once for each signature (numpy_arrays.h), and notes the answer.
#pragma once

#include <vector>

#include "shortcuts.h"

namespace plait::python {

class Ufunc {
 public:
  /// `function` computes it. `loops` has a function of Python's for each signature that is known.
  Ufunc(nb::handle function, nb::dict loops);

  /// Notes that for such operands `function` itself does, after a cast of them if there is one.
  void note_plain(std::int64_t signature, std::optional<DType> cast, bool keeps_first_dtype);

  /// A short way, as those of shortcuts.h are, but that it throws nothing.
  PyObject* try_call(std::span<PyObject* const> operands) const;
  /// Whether a tensor's own compound assignment is right for these.
  bool updates_as_tensors_do(PyObject* target, PyObject* other) const;
  /// Nothing unless a loop is known for such operands. Then its result, which is null on an error.
  std::optional<PyObject*> call_if_known(std::span<PyObject* const> operands) const;

 private:
  struct Way {
    bool is_plain = false;
    bool keeps_first_dtype = false;
    std::optional<DType> cast;
  };

  Way way_for(std::span<PyObject* const> operands) const;

  std::optional<Operation> operation_;  // If the function is in the table.
  std::vector<Way> ways_;               // By signature.
  nb::dict loops_;
};

}  // namespace plait::python
