#pragma once

#include <gtest/gtest.h>

#include <list>
#include <random>
#include <string>

#include "backends/cpu/samples.hpp"
#include "ir/backend.hpp"

namespace plait::gpu::test {

using cpu::test::all_dtypes;
using cpu::test::Elements;
using cpu::test::kNumberTypes;

/// How far a floating result may lie from the CPU's: `ulps` of its own size, plus `absolute`.
struct Tolerance {
  double ulps = 0;
  double absolute = 0;
};

/// Runs once for each plugin, on its first device, and is skipped if there is none.
///
/// A test describes work on host memory. Each `on_both` call does that work on the CPU, and on the device with copies
/// of the same memory; `expect_same` then compares whole buffers, so that it also sees writes that strayed.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override { forget(); }

  Backend& device() { return *device_; }
  bool is_gpu() const { return is_gpu_; }
  int64_t pick(int64_t least, int64_t most) { return std::uniform_int_distribution<int64_t>(least, most)(engine_); }

  Elements random(DType dtype, int64_t count) { return Elements::random(dtype, count, engine_); }
  /// Whole numbers from `least` to `most`, whose sums are exact in any order.
  Elements whole(DType dtype, int64_t count, int64_t least, int64_t most);
  /// The numbers at the edges of `dtype`, and some ordinary ones.
  Elements awkward(DType dtype);

  /// Keeps `elements` on both sides, and returns a dense view of them.
  Access keep(Elements elements, const Shape& shape = {});
  /// A dense buffer to be written, with a margin after it.
  Access blank(DType dtype, const Shape& shape);
  /// A view of `shape` whose dimensions may be permuted, padded, reversed and, if it is only `read`, broadcast. Its
  /// elements are `whole` numbers.
  Access scrambled(DType dtype, const Shape& shape, bool read, int64_t least = 0, int64_t most = 9);
  /// Frees every buffer.
  void forget();

  void on_both(Program program);
  void on_both(Product product);
  void on_both(Scan scan);
  void on_both(Sort sort);
  void gather_on_both(Selection selection);
  void scatter_on_both(Selection selection, Combine combine);

  /// The work with the device's memory in place of the host's.
  Program for_device(Program program);
  Selection for_device(Selection selection);
  void* for_device(void* memory);

  /// What the device holds in place of `memory`.
  Elements fetch(void* memory);
  /// NaNs match each other. The two zeros do not, unless `tolerance` allows some distance.
  void expect_same(void* memory, Tolerance tolerance = {});
  void expect_all_same();

 private:
  struct Twin {
    Elements host;
    void* device;
  };

  Twin& twin(void* memory);

  Backend* device_ = nullptr;
  bool is_gpu_ = false;
  std::mt19937_64 engine_{20240607};
  std::list<Twin> twins_;
};

/// Appends an output for `step`, and returns its memory.
inline void* store(Program& program, std::uint8_t step, Access target) {
  return program.outputs.emplace_back(Output{std::move(target), step}).target.memory;
}

}  // namespace plait::gpu::test
