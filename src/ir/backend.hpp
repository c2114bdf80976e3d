#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "ir/program.hpp"

namespace plait {

namespace ir {
struct Kernel;
struct Request;
}  // namespace ir

/// `out[batch..., m, n] = a[batch..., m, k] @ b[batch..., k, n]`. All three have one dtype, which is not bool, and sums
/// are kept in its compute type. `a` and `b` have any strides, broadcast ones included; `out` is dense.
struct Product {
  Shape batch;
  int64_t m, n, k;
  Access a, b;
  void* out;
};

/// One dimension of a table whose index comes from a tensor.
struct Lookup {
  Access indices;  // int64
  int64_t extent;
  int64_t stride;
};

/// Pairs each element of `values` with the element of `table` that lies `sum(index * stride)`, over `lookups`, past
/// where `table`'s own strides lead. Every Access has a stride for each dimension of `shape`. `table` and `values` have
/// one dtype, and the one that is written overlaps nothing else.
///
/// An index outside [0, extent), or outside [-extent, extent) if `wraps`, touches no memory and is an IndexError that
/// names `operation`: on the CPU before anything is written, elsewhere when what it spoilt is read. That is
/// the memory that the selection writes, and all that is computed from it, until it is overwritten.
struct Selection {
  const char* operation;
  Shape shape;
  Access table;
  Access values;  // dense for a gather
  InlineVector<Lookup, 2> lookups;
  bool wraps;
};

/// What a scatter does with repeated indices: the last in row-major order wins, or all are added (for bool, or-ed).
/// Sums are kept in the compute type, or in half precision a count of ones would stall at 256 or 2048.
enum class Combine : std::uint8_t { replace, add };

/// An inclusive running sum or product along the middle of the dense `[outer, length, inner]`, kept in the compute
/// type or a wider one.
struct Scan {
  Reduce kind;
  int64_t outer, length, inner;
  Access in;  // no strides; not bool
  void* out;  // may be where `in` lies
};

/// A stable sort of each row of the dense `[rows, length]`. NaN is the largest value, and the two zeros are equal.
struct Sort {
  int64_t rows, length;
  bool descending;
  Access in;  // no strides
  void* values;
  void* indices;  // int64
};

enum class Sharing : std::uint8_t { lent, borrowed };

/// One device. Any thread may call any method at any time, and work takes effect in the order of the calls. No work is
/// empty: every size is at least 1. A backend may rearrange the description that it is handed.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  virtual bool supports(DType) const { return true; }

  /// Throws StorageError if memory has run out, and stays usable.
  virtual void* allocate(std::size_t bytes) = 0;
  /// Work already given may still use `memory`. `bytes` is what was asked of `allocate`.
  virtual void release(void* memory, std::size_t bytes) noexcept = 0;
  virtual void empty_cache() = 0;

  // Both have finished with the host's memory when they return.
  virtual void upload(void* memory, std::size_t byte_offset, const void* host, std::size_t bytes) = 0;
  virtual void download(void* host, void* memory, std::size_t byte_offset, std::size_t bytes) = 0;
  /// Throws, as `download` does, the IndexError of a Selection that has spoilt these elements.
  virtual void verify(const Access& /*access*/, const Shape& /*shape*/) {}

  virtual void run(Program& program) = 0;
  virtual void matmul(Product& product) = 0;
  virtual void gather(Selection& selection) = 0;
  virtual void scatter(Selection& selection, Combine combine) = 0;
  virtual void scan(const Scan& scan) = 0;
  virtual void sort(const Sort& sort) = 0;
  /// The kernel for a descriptor of src/ir/descriptors, or an empty one to decline, as the default does. It only looks
  /// at the request, whose operands have no memory yet.
  virtual ir::Kernel kernel_for(const ir::Request& request);
  /// Throws the IndexError of a Selection that this thread gave, unless it has been thrown already.
  virtual void synchronize() = 0;

  // For memory that is shared with other libraries, on a device that has streams.
  /// Until the matching `end_sharing`, work that writes `memory` verifies what it wrote.
  virtual void begin_sharing(void* /*memory*/, Sharing /*sharing*/) {}
  virtual void end_sharing(void* /*memory*/) noexcept {}
  /// Makes work that another library later gives to its `stream` wait for all that this device has been given.
  virtual void order_before(void* /*stream*/) {}
  /// Waits for other libraries' work too. An error is left for the next call to find.
  virtual void wait_for_all_streams() noexcept {}

  /// How many kernels this process has had to compile or load for the device.
  virtual int64_t kernels_built() const { return 0; }
};

}  // namespace plait
