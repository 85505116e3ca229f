// The exceptions that plait throws. Every message begins with the operation that failed.
#pragma once

#include <stdexcept>

namespace plait {

/// The base of every exception that plait throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Shapes or axes that do not fit the operation, or each other.
class ShapeError : public Error {
 public:
  using Error::Error;
};

/// An axis that a tensor does not have.
class AxisError : public ShapeError {
 public:
  using ShapeError::ShapeError;
};

/// A dtype that the operation does not take.
class DTypeError : public Error {
 public:
  using Error::Error;
};

/// A device that is absent or has failed, or operands on different devices.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// An index out of range, or a malformed subscript.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// An argument of the right type whose value makes no sense, such as a step of zero.
class ValueError : public Error {
 public:
  using Error::Error;
};

/// An integer that does not fit the dtype that it must take.
class OverflowError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// A device has no room for a tensor.
class OutOfMemoryError : public Error {
 public:
  using Error::Error;
};

/// A file that cannot be opened, written or understood.
class FileError : public Error {
 public:
  explicit FileError(const std::string& message, int code = 0) : Error(message), code_(code) {}

  /// The system's `errno`, or zero if the fault is in the file's contents.
  int code() const { return code_; }

 private:
  int code_;
};

/// Text that breaks its grammar.
class ParseError : public Error {
 public:
  using Error::Error;
};

}  // namespace plait
