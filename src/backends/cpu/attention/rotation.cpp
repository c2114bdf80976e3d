// Rotary embeddings, a row of features at a time.

#include <algorithm>

#include "backends/cpu/offers.hpp"
#include "backends/cpu/partition.hpp"

namespace plait::cpu {
namespace {

/// The members of pair `i` are at `i * Step` and `apart` after that.
template <int Step>
void rotate_row(const float* x, const float* cos, const float* sin, int64_t pairs, int64_t apart, float* __restrict y) {
  for (int64_t i = 0; i < pairs; ++i) {
    const float a = x[i * Step], b = x[i * Step + apart];
    y[i * Step] = a * cos[i] - b * sin[i];
    y[i * Step + apart] = b * cos[i] + a * sin[i];
  }
}

void rotate(const ir::Rotation& p, float* y) {
  const int64_t width = p.x.size(-1), pairs = p.cos.size(-1), rows = p.x.numel() / width;
  Shape shape = p.x.shape();
  shape.back() = pairs;
  const Shape &of_x = p.x.layout->strides, of_cos = p.cos.layout->broadcast_strides(shape),
              of_sin = p.sin.layout->broadcast_strides(shape);
  const std::size_t inner = shape.size() - 2;
  parallel_ranges(workers_for(static_cast<double>(p.x.numel()), 1 << 14), rows, [&](int, int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end;) {
      const float *x = p.x.data<float>(), *cos = p.cos.data<float>(), *sin = p.sin.data<float>();
      int64_t rest = row;
      for (std::size_t d = inner + 1; rest > 0; rest /= shape[d]) {
        const int64_t index = rest % shape[--d];
        x += index * of_x[d];
        cos += index * of_cos[d];
        sin += index * of_sin[d];
      }
      for (int64_t i = 0, count = std::min(end - row, shape[inner] - row % shape[inner]); i < count; ++i, ++row) {
        const float *from = x + i * of_x[inner], *c = cos + i * of_cos[inner], *s = sin + i * of_sin[inner];
        float* const to = y + row * width;
        p.is_interleaved ? rotate_row<2>(from, c, s, pairs, 1, to) : rotate_row<1>(from, c, s, pairs, pairs, to);
        std::copy(from + 2 * pairs, from + width, to + 2 * pairs);
      }
    }
  });
}

}  // namespace

ir::Kernel offer_rotation(const ir::Rotation& asked) {
  if (asked.x.rank() < 2 || asked.x.dtype != float32) return {};
  const auto need = [](const ir::Operand& x) {
    return x.dtype == float32 && x.layout->strides.back() == 1 ? kAsItLies : kFloats;
  };
  return make_kernel(asked, {need(asked.x), need(asked.cos), need(asked.sin)},
                     [](const ir::Rotation& p, ir::Launch& launch) { rotate(p, launch.make<float>()); });
}

}  // namespace plait::cpu
