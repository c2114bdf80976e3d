#pragma once

// A tensor's elements as a run of bytes, which is how every format holds them.

#include <span>
#include <string>
#include <vector>

#include <plait/files.hpp>

#include "fusion/fusion.hpp"
#include "io/input.hpp"
#include "io/output.hpp"

namespace plait::io {

/// How a file holds a tensor.
struct Encoding {
  DType dtype = float32;
  Shape shape;
  bool is_fortran_order = false;
  bool is_big_endian = false;
  /// The CRC-32 that the bytes must have, unless they are mapped.
  std::optional<std::uint32_t> checksum = {};

  /// Throws Fault if no tensor can have the shape.
  std::uint64_t bytes() const;
};

/// Reads straight into memory on the CPU, which is allocated only if `input` is long enough. Elements that need no
/// change stay in a mapped file.
Ref<Buffer> read_buffer(Input& input, const Encoding& encoding);
/// `buffer` on the device that `options` ask for, or else on the one that it was saved from, if the format tells that.
Ref<Buffer> placed(Ref<Buffer> buffer, const LoadOptions& options, std::optional<std::string_view> saved_from = {});
/// Both of those.
Tensor read_elements(Input& input, const Encoding& encoding, const LoadOptions& options);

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

void write_elements(Output& file, const Tensor& tensor);

}  // namespace plait::io
