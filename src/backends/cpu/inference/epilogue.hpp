#pragma once

#include <atomic>
#include <optional>

#include "backends/cpu/convolution/tasks.hpp"
#include "backends/cpu/inference/kernels.hpp"
#include "ir/kernel.hpp"

namespace plait::cpu::inference {

using conv::Part;

/// What follows the sums of a product: a bias, and an ir::Epilogue. A kernel may take its first steps as Links. The
/// rest is a Program, which runs on each finished block.
class Epilogue {
 public:
  /// The result is a row-major matrix. `given` may be null, and is changed.
  Epilogue(ir::Epilogue* given, int64_t rows, int64_t columns);

  /// For a kernel that applies `links()`, which start with `bias` unless that is null.
  void take_links(const float* bias);
  std::span<const Link> links() const { return links_; }

  /// Whether `finish` has anything to do.
  bool runs_on_blocks() const { return program_ != nullptr && is_in_rows_; }
  /// To be called, on any thread, for blocks that cover the result once.
  void finish(Part rows, Part columns) noexcept;
  /// To be called after those.
  void end();
  /// In place of both.
  void finish_whole();

 private:
  void arrange(int64_t rows, int64_t columns);
  std::optional<Link> link_for(const Step& step, std::uint8_t value) const;
  std::optional<Link> gate_for(std::span<const std::uint8_t> readers) const;
  void start_from(std::uint8_t value);
  void run_on(const Shape& first, const Shape& sizes) const;

  Program* program_;
  std::uint8_t result_;
  /// Whether the shape is `[images, rows, columns]`.
  bool is_in_rows_ = false;
  InlineVector<Link, 12> links_;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace plait::cpu::inference
