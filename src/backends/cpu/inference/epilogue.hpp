#pragma once

#include <atomic>
#include <optional>

#include "backends/cpu/convolution/tasks.hpp"
#include "backends/cpu/inference/kernels.hpp"
#include "ir/kernel.hpp"

namespace plait::cpu::inference {

using conv::Part;
using Links = InlineVector<Link, 12>;

/// What follows the sums of a product: a bias, and an ir::Epilogue. A kernel may take its first steps as Links. The
/// rest is a Program, which runs on each finished block.
class Epilogue {
 public:
  /// The result is a row-major matrix. `given` may be null, and is changed.
  Epilogue(ir::Epilogue* given, int64_t rows, int64_t columns);

  /// For a kernel that applies the `links`, which start with `bias` unless that is null.
  void take_links(const float* bias);
  /// For sums that start at element `first` of the result.
  Links links(int64_t first) const;

  /// Whether anything is left after the links, and whether that can be done on parts of the result.
  bool has_program() const { return program_ != nullptr; }
  bool takes_blocks() const { return program_ == nullptr || is_in_rows_; }
  /// To be called, on any thread, for blocks that cover the result once. `sums` is the start of their first row.
  void finish(Part rows, Part columns, float* sums) noexcept;
  /// To be called after those. Unless it `takes_blocks`, this does the work, on the whole of `sums`.
  void end(float* sums);

 private:
  void arrange(int64_t rows, int64_t columns);
  std::optional<Link> link_for(const Step& step, std::uint8_t value) const;
  std::optional<Link> gate_for(std::span<const std::uint8_t> readers) const;
  void start_from(std::uint8_t value);
  void run_on(const Shape& first, const Shape& sizes, float* sums) const;

  Program* program_;
  std::uint8_t result_;
  /// Whether the shape is `[images, rows, columns]`.
  bool is_in_rows_ = false;
  Links links_;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace plait::cpu::inference
