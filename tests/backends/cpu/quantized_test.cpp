// Every set of quantised kernels that this processor can run, against sums in double of the decoded weights.

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "backends/cpu/quantized/blocks.hpp"
#include "backends/cpu/quantized/product.hpp"
#include "runtime/thread_count.hpp"

namespace plait::cpu::quantized {
namespace {

class BlockMatrix {
 public:
  /// Every byte but those of the scales is `fill`, or if that is negative random.
  BlockMatrix(const BlockTraits& format, int64_t rows, int64_t columns, int fill)
      : whole{format.format, 0, rows, columns},
        blocks(rows * whole.row_bytes()),
        panels(interleaved_bytes(whole)),
        decoded(rows * columns) {
    for (std::byte& byte : blocks) byte = static_cast<std::byte>(fill < 0 ? rng() : fill);
    for (std::size_t start = 0; start < blocks.size(); start += format.bytes) {
      const std::uint16_t halves[2] = {finite_half(), finite_half()};
      std::memcpy(&blocks[start + format.scale_offset], halves, format.has_minimum ? 4 : 2);
    }
    interleave(whole, blocks.data(), false, panels.data());
    decode(whole, blocks.data(), decoded.data());
  }

  /// Whole numbers with a 127 in each 32, which rounding leaves as they are; or if `extreme`, only that.
  std::vector<float> activations(int64_t rows, int extreme = 0) {
    std::vector<float> x(rows * whole.columns);
    for (std::size_t i = 0; i < x.size(); ++i)
      x[i] = static_cast<float>(extreme != 0                           ? extreme
                                : i % whole.columns % kStepLength == 0 ? 127
                                                                       : static_cast<int>(rng() % 255) - 127);
    return x;
  }

  std::vector<float> times(const Kernels& kernels, const std::vector<float>& x, int64_t first, int64_t count,
                           const float* bias) const {
    const int64_t rows = std::ssize(x) / whole.columns;
    std::vector<float> y(rows * count);
    multiply(kernels, {{whole.format, first, count, whole.columns}, panels.data(), rows, x.data(), bias, y.data()},
             nullptr);
    return y;
  }

  void expect_product(const std::vector<float>& y, const std::vector<float>& x, int64_t first, int64_t count,
                      const float* bias) const {
    const int64_t columns = whole.columns;
    // A weight may be the small difference of a scaled code and a minimum, so the largest bounds the terms.
    double largest = 0;
    for (const float weight : decoded) largest = std::max<double>(largest, std::abs(weight));
    const double bound = 0x1p-22 * (largest * 127 * static_cast<double>(columns) + 1);
    for (int64_t i = 0; i < std::ssize(y); ++i) {
      double sum = bias != nullptr ? bias[i % count] : 0;
      for (int64_t k = 0; k < columns; ++k)
        sum += double{x[i / count * columns + k]} * decoded[(first + i % count) * columns + k];
      ASSERT_NEAR(y[i], sum, bound) << traits(whole.format).name << ", " << columns << " columns, result " << i;
    }
  }

  std::mt19937 rng{5};
  const ir::BlockRows whole;
  std::vector<std::byte> blocks, panels;
  std::vector<float> decoded;

 private:
  /// Of either sign, from 2^-7 to 2^-3.
  std::uint16_t finite_half() { return static_cast<std::uint16_t>((rng() & 0x8fff) | 0x2000); }
};

std::vector<const Kernels*> runnable_sets() {
  const KernelSets all = kernel_sets();
  return {all.begin(), std::ranges::find(all, nullptr)};
}

TEST(QuantizedKernels, InterleavingLosesNothing) {
  for (const BlockTraits& format : kBlockFormats) {
    const BlockMatrix w(format, 37, 3 * format.length - 5, -1);
    std::vector<std::byte> back(w.blocks.size());
    deinterleave(w.whole, w.panels.data(), nullptr, 37, back.data());
    EXPECT_EQ(back, w.blocks) << format.name;
  }
}

TEST(QuantizedKernels, AgreeWithTheDecodedWeightsAndWithEachOther) {
  if (runnable_sets().empty()) GTEST_SKIP();
  struct Case {
    int64_t rows, first, count, columns;
  };
  for (const BlockTraits& format : kBlockFormats) {
    for (const auto [rows, first, count, columns] :
         {Case{1, 0, 1, 1}, {2, 0, 48, 256}, {4, 21, 30, 70}, {5, 3, 7, 545}, {9, 16, 64, 1600}, {29, 5, 75, 800}}) {
      BlockMatrix w(format, first + count + 2, columns, -1);
      const std::vector<float> x = w.activations(rows), offsets(w.decoded.begin(), w.decoded.begin() + count);
      const float* const bias = rows % 2 == 1 ? offsets.data() : nullptr;
      const std::vector<float> y = w.times(*runnable_sets()[0], x, first, count, bias);
      w.expect_product(y, x, first, count, bias);
      for (const Kernels* kernels : runnable_sets()) {
        EXPECT_EQ(w.times(*kernels, x, first, count, bias), y) << format.name << " on " << kernels->name;
        EXPECT_EQ(w.times(*kernels, {x.end() - columns, x.end()}, first, count, bias),
                  std::vector(y.end() - count, y.end()))
            << format.name << " on " << kernels->name << ": a row alone";
      }
    }
  }
}

TEST(QuantizedKernels, NeverSaturate) {
  for (const Kernels* kernels : runnable_sets()) {
    for (const BlockTraits& format : kBlockFormats) {
      for (const int fill : {0x00, 0x7f, 0x80, 0xff}) {
        BlockMatrix w(format, 16, 256, fill);
        for (const auto& [rows, extreme] : {std::pair{1, 127}, {1, -127}, {6, 127}, {6, -127}}) {
          const std::vector<float> x = w.activations(rows, extreme);
          w.expect_product(w.times(*kernels, x, 0, 16, nullptr), x, 0, 16, nullptr);
        }
      }
    }
  }
}

TEST(QuantizedKernels, GiveTheSameBitsOnAnyThreads) {
  if (runnable_sets().empty()) GTEST_SKIP();
  BlockMatrix w(traits(BlockFormat::q5_0), 200, 2000, -1);
  for (const int64_t rows : {1, 7, 40, 230}) {
    const std::vector<float> x = w.activations(rows);
    std::vector<float> alone;
    for (const int threads : {1, 2, 3, 7}) {
      const test::Threads count(threads);
      const std::vector<float> y = w.times(*runnable_sets()[0], x, 0, 200, nullptr);
      if (threads == 1) alone = y;
      EXPECT_EQ(y, alone) << rows << " rows on " << threads << " threads";
    }
    if (rows < 100) w.expect_product(alone, x, 0, 200, nullptr);
  }
}

}  // namespace
}  // namespace plait::cpu::quantized
