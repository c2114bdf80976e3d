#pragma once

// A tensor's elements as a run of bytes, which is how every format holds them.

#include <span>
#include <string>
#include <vector>

#include <plait/tensor.hpp>

#include "fusion/fusion.hpp"
#include "io/input.hpp"
#include "io/replacement.hpp"

namespace plait::io {

/// How a file holds a tensor.
struct Encoding {
  DType dtype = float32;
  Shape shape;
  bool is_fortran_order = false;
  bool is_big_endian = false;

  /// Throws Fault if no tensor can have the shape.
  std::uint64_t bytes() const;
};

/// Reads straight into the tensor's memory, which is allocated only if `input` is long enough.
Tensor read_elements(Input& input, const Encoding& encoding, Device device);

/// Gives a tensor's elements in row-major order, a piece at a time, so that a view or a tensor on a GPU is never copied
/// whole.
class Pieces {
 public:
  explicit Pieces(const Tensor& tensor);
  /// Valid until the next call; empty at the end.
  std::span<const char> next();

 private:
  Array array_;
  int64_t done_ = 0;
  std::vector<char> staging_;
};

void write_elements(Replacement& file, const Tensor& tensor);

}  // namespace plait::io
