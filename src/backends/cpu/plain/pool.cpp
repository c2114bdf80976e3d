// Pooling a window at a time.

#include <cmath>
#include <limits>

#include "backends/cpu/convolution/tasks.hpp"
#include "backends/cpu/offers.hpp"

namespace plait::cpu {
namespace {

using Kind = ir::PlainPool::Kind;

/// The taps of one window that lie in the input along one dimension, and how many of its taps a mean counts.
struct Taps {
  int64_t first, end, counted;
};

Taps taps_from(int64_t start, const Slide& slide, Kind kind) {
  const int64_t stop = start + slide.extent(), end = std::min(stop, slide.input);
  const int64_t first = start >= 0 ? start : slide.dilation == 1 ? 0 : start + round_up(-start, slide.dilation);
  return {first, end, kind == Kind::mean ? end - first : std::min(stop, slide.input + slide.padding) - start};
}

/// Graham's pseudorandom start of window `number`.
template <class T>
int64_t fractional_start(const Slide& slide, int64_t number, T sample) {
  const int64_t last = slide.input - slide.kernel;
  if (number == slide.output - 1) return last;
  const T stride = static_cast<T>(last) / static_cast<T>(slide.output - 1);
  const auto drawn = convert<int64_t>((static_cast<T>(number) + sample) * stride) - convert<int64_t>(sample * stride);
  return std::clamp<int64_t>(drawn, 0, last);
}

template <class T>
void pool_plane(const ir::PlainPool& p, const T* x, const T* samples, T* y, int64_t* places) {
  const Slide &depth = p.slides[0], &rows = p.slides[1], &columns = p.slides[2];
  const auto taps_of = [&](int d, int64_t number) {
    const Slide& slide = p.slides[d];
    if (samples == nullptr || slide.input == 1) return taps_from(slide.place(number, 0), slide, p.kind);
    // PyTorch has the sample for an image's columns first, and that for a volume's last.
    return taps_from(fractional_start(slide, number, samples[p.samples.size(1) == 2 ? 2 - d : d]), slide, p.kind);
  };
  const auto pool = [&](Taps deep, Taps down, Taps across) {
    const auto for_each_place = [&](const auto& f) {
      for (int64_t i = deep.first; i < deep.end; i += depth.dilation)
        for (int64_t j = down.first; j < down.end; j += rows.dilation)
          for (int64_t k = across.first; k < across.end; k += columns.dilation)
            f((i * rows.input + j) * columns.input + k);
    };
    if (p.kind != Kind::maximum) {
      T sum = 0;
      for_each_place([&](int64_t place) { sum += x[place]; });
      *y++ = sum / static_cast<T>(p.divisor != 0 ? p.divisor : deep.counted * down.counted * across.counted);
      return;
    }
    int64_t found = -1;
    T best = -std::numeric_limits<T>::infinity();
    for_each_place([&](int64_t place) {
      if (found < 0 || x[place] > best || std::isnan(x[place])) best = x[found = place];
    });
    *y++ = best;
    if (places != nullptr) *places++ = found;
  };
  detail::InlineVector<Taps, 16> along_row;
  for (int64_t k = 0; k < columns.output; ++k) along_row.push_back(taps_of(2, k));
  for (int64_t i = 0; i < depth.output; ++i) {
    const Taps deep = taps_of(0, i);
    for (int64_t j = 0; j < rows.output; ++j) {
      const Taps down = taps_of(1, j);
      for (const Taps& across : along_row) pool(deep, down, across);
    }
  }
}

int64_t product_of(const ir::PlainPool& p, int64_t Slide::*size) {
  return p.slides[0].*size * p.slides[1].*size * p.slides[2].*size;
}

double count_taps(const ir::PlainPool& p) {
  double taps = static_cast<double>(p.x.numel() / product_of(p, &Slide::input));  // NOLINT(bugprone-integer-division)
  for (const Slide& slide : p.slides) taps *= static_cast<double>(slide.output) * static_cast<double>(slide.kernel);
  return taps;
}

template <class T>
void pool_planes(const ir::PlainPool& p, ir::Launch& launch) {
  const int64_t inputs = product_of(p, &Slide::input), outputs = product_of(p, &Slide::output);
  T* const y = launch.make<T>(0);
  int64_t* const places = p.finds_places ? launch.make<int64_t>(1) : nullptr;
  conv::parallel_tasks(workers_for(count_taps(p), kSmallElements / 2.0), p.x.numel() / inputs, [&](int, int64_t plane) {
    pool_plane<T>(p, p.x.data<T>() + plane * inputs,
                  p.samples ? p.samples.data<T>() + plane * p.samples.size(1) : nullptr, y + plane * outputs,
                  places != nullptr ? places + plane * outputs : nullptr);
  });
}

}  // namespace

ir::Kernel offer_plain_pool(const ir::PlainPool& asked) {
  // A volume's twin is two pools and more. That of fractional windows has no vector kernel, but fewer mispredictions.
  const double most_taps = asked.samples ? 1 << 15 : asked.slides[0].input > 1 ? 3072 : 384;
  if ((asked.x.dtype != float32 && asked.x.dtype != float64) || !asked.x.layout->is_contiguous() ||
      count_taps(asked) > most_taps)
    return {};
  return make_kernel(asked, {kAsItLies, kRowMajor}, [](const ir::PlainPool& p, ir::Launch& launch) {
    (p.x.dtype == float32 ? pool_planes<float> : pool_planes<double>)(p, launch);
  });
}

}  // namespace plait::cpu
