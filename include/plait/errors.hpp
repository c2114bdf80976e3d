#pragma once

#include <stdexcept>

#include <plait/detail/export.hpp>

namespace plait {

/// The base of every exception that plait throws.
struct PLAIT_API Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Shapes that do not fit, or `item()` of several elements.
struct PLAIT_API ShapeError : Error {
  using Error::Error;
};

/// A wrong rank, or a dimension out of range.
struct PLAIT_API DimensionError : Error {
  using Error::Error;
};

/// An index out of range.
struct PLAIT_API IndexError : Error {
  using Error::Error;
};

/// A dtype that the operation does not take.
struct PLAIT_API TypeError : Error {
  using Error::Error;
};

/// Any other bad argument, or integer division by zero.
struct PLAIT_API ValueError : Error {
  using Error::Error;
};

/// Out of memory, or a view outside its storage.
struct PLAIT_API StorageError : Error {
  using Error::Error;
};

/// A missing or failing device, or operands on two devices.
struct PLAIT_API DeviceError : Error {
  using Error::Error;
};

/// A freed graph, or a saved value that was overwritten.
struct PLAIT_API AutogradError : Error {
  using Error::Error;
};

/// A file that cannot be read or written.
struct PLAIT_API FileError : Error {
  using Error::Error;
};

}  // namespace plait
