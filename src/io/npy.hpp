#pragma once

// NumPy's format for one array: a magic string, a version, the length of a header, the header, then the elements.

#include <string>
#include <string_view>

#include "io/elements.hpp"

namespace plait::io {

/// The header is a Python dictionary, as in `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
Encoding parse_npy_header(std::string_view text);
std::string format_npy_header(const Encoding& encoding);

/// Reads the magic string and the version, or as much of them as there is.
std::string read_npy_start(Input& input);
/// Reads all that follows `start`.
Tensor read_npy(Input& input, std::string_view start, const LoadOptions& options);

struct NpyContents {
  explicit NpyContents(const Tensor& tensor);

  /// All that comes before the elements.
  std::string preamble;
  /// To be written in row-major order.
  Tensor elements;
};

}  // namespace plait::io
