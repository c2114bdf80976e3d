#include "backends/cpu/sampling/grid.hpp"

#include "backends/cpu/simd/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/sampling/grid.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/sampling/taps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::grid::HWY_NAMESPACE {
namespace {

/// `values[point, lane]` for one vector of channels. `kTaps` is 0 if their count is not known.
template <int64_t kTaps, class D, class T>
HWY_INLINE void read(D d, const Taps<T>& taps, int64_t count, const T* image, T* values) {
  const int64_t lanes = hn::Lanes(d);
  for (int64_t i = 0; i < count; ++i) {
    auto sum = hn::Zero(d);
    _Pragma("GCC unroll 4") for (int64_t tap = 0; tap < (kTaps > 0 ? kTaps : taps.count); ++tap) {
      if (const int64_t place = taps.places[tap][i]; place >= 0)
        sum = hn::MulAdd(hn::Set(d, taps.weights[tap][i]), hn::LoadU(d, image + place * lanes), sum);
    }
    hn::StoreU(sum, d, values + i * lanes);
  }
}

/// The adjoint of `read`.
template <class D, class T>
HWY_INLINE void spread(D d, const Taps<T>& taps, int64_t count, const T* values, T* image) {
  const int64_t lanes = hn::Lanes(d);
  for (int64_t tap = 0; tap < taps.count; ++tap) {
    for (int64_t i = 0; i < count; ++i) {
      if (taps.places[tap][i] < 0) continue;
      T* const total = image + int64_t{taps.places[tap][i]} * lanes;
      const auto weight = hn::Set(d, taps.weights[tap][i]);
      hn::StoreU(hn::MulAdd(weight, hn::LoadU(d, values + i * lanes), hn::LoadU(d, total)), d, total);
    }
  }
}

/// Adds to the gradient of each point's coordinates, given that of its `values`.
template <class D, class T>
HWY_INLINE void add_slopes(D d, const Taps<T>& taps, int64_t count, int64_t rank, const T* values, const T* image,
                           T* totals) {
  const int64_t lanes = hn::Lanes(d);
  for (int64_t i = 0; i < count; ++i) {
    auto x = hn::Zero(d), y = x, z = x;
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      if (taps.places[tap][i] < 0) continue;
      const auto there = hn::LoadU(d, image + int64_t{taps.places[tap][i]} * lanes);
      x = hn::MulAdd(hn::Set(d, taps.slopes[0][tap][i]), there, x);
      y = hn::MulAdd(hn::Set(d, taps.slopes[1][tap][i]), there, y);
      if (rank == 3) z = hn::MulAdd(hn::Set(d, taps.slopes[2][tap][i]), there, z);
    }
    const auto given = hn::LoadU(d, values + i * lanes);
    totals[i * rank] += hn::GetLane(hn::SumOfLanes(d, x * given));
    totals[i * rank + 1] += hn::GetLane(hn::SumOfLanes(d, y * given));
    if (rank == 3) totals[i * rank + 2] += hn::GetLane(hn::SumOfLanes(d, z * given));
  }
}

template <class D>
HWY_NOINLINE void run(D d, const Piece& p) {
  using T = hn::TFromD<D>;
  constexpr int64_t kLanes = hn::MaxLanes(D());
  const CopyLoop copy = kernels().copy[p.dtype];
  const int64_t rank = std::ssize(p.sizes), end = p.points.first + p.points.size;
  Taps<T> taps;
  alignas(64) T values[kPoints * kLanes];
  for (int64_t first = p.points.first; first < end; first += kPoints) {
    const int64_t count = std::min(kPoints, end - first);
    find_taps(p, first, count, taps);
    for (int64_t channel = 0; channel < p.channels; channel += kLanes) {
      const int64_t used = std::min(kLanes, p.channels - channel), start = channel * p.all_points + first;
      const T* const image = static_cast<const T*>(p.image) + channel * p.places;
      if (p.out != nullptr) {
        T *const out = static_cast<T*>(p.out) + start, *const to = kLanes == 1 ? out : values;
        taps.count == 4 ? read<4>(d, taps, count, image, to) : read<0>(d, taps, count, image, to);
        if (kLanes > 1) copy(out, {p.all_points, 1}, values, {1, kLanes}, used, count);
        continue;
      }
      if (used < kLanes) std::fill_n(values, kPoints * kLanes, T{0});
      copy(values, {kLanes, 1}, static_cast<const T*>(p.gradient) + start, {1, p.all_points}, count, used);
      if (p.image_gradient != nullptr)
        spread(d, taps, count, values, static_cast<T*>(p.image_gradient) + channel * p.places);
      if (p.grid_gradient != nullptr && p.sampling.mode != ir::Sampling::Mode::nearest)
        add_slopes(d, taps, count, rank, values, image, static_cast<T*>(p.grid_gradient) + first * rank);
    }
  }
}

using Narrow = hn::CappedTag<float, 4>;
using Wide = hn::CappedTag<float, gemm::kMostLanes>;

}  // namespace

/// The lanes that suit so many channels of float32.
// NOLINTNEXTLINE(bugprone-branch-clone): on some targets the two are one
int64_t lanes_for(int64_t channels) { return channels <= 4 ? hn::MaxLanes(Narrow()) : hn::MaxLanes(Wide()); }

void run_piece(const Piece& p) {
  if (p.dtype == float64) return run(hn::CappedTag<double, 1>(), p);
  if (p.lanes == 1) return run(hn::CappedTag<float, 1>(), p);
  p.lanes <= 4 ? run(Narrow(), p) : run(Wide(), p);  // NOLINT(bugprone-branch-clone)
}

}  // namespace plait::cpu::grid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <cstring>

#include "backends/cpu/offers.hpp"

namespace plait::cpu::grid {

HWY_EXPORT(lanes_for);
HWY_EXPORT(run_piece);

namespace {

/// One call: how its images are packed, and how it is cut into pieces.
class Plan {
 public:
  Plan(const ir::Sampling& sampling, const ir::Operand& x, const ir::Operand& grid)
      : batch(x.size(0)),
        channels(x.size(1)),
        places(x.numel() / batch / channels),
        points(grid.numel() / batch / grid.size(-1)),
        size(element_size(x.dtype)),
        group(channels),
        sampling_(sampling),
        x_(x),
        grid_(grid) {
    for (std::size_t d = x.rank(); d-- > 2;) sizes_.push_back(x.size(d));
    workers = workers_for(static_cast<double>(batch * points) * static_cast<double>(channels + 4), 1 << 14);
    // Packing costs about a tap for each place, and takes memory.
    constexpr int64_t kMostPackedBytes = 8 << 20;
    const int64_t wanted = HWY_DYNAMIC_DISPATCH(lanes_for)(channels), bytes = wanted * places * size;
    if (x.dtype != float32 || channels == 1 || places > 4 * points || bytes > kMostPackedBytes) return;
    lanes = wanted;
    // What stays in L2 is worth finding the taps again for.
    constexpr int64_t kCachedBytes = 1 << 19;
    group = std::min(std::max<int64_t>(kCachedBytes / bytes, 1) * lanes, round_up(channels, lanes));
  }

  bool packs() const { return lanes > 1; }
  int64_t groups() const { return divide_up(channels, group); }
  /// Of one group's packed image.
  int64_t packed_bytes() const { return packs() ? group * places * size : 0; }

  /// All the points of one group of a sample's channels, which are packed into `space` if need be.
  Piece piece(int64_t sample, int64_t first_channel, char* space, bool is_packed = false) const {
    const int64_t count = std::min(group, channels - first_channel);
    const char* const planes = x_.data<char>() + (sample * channels + first_channel) * places * size;
    for (int64_t c = 0; packs() && !is_packed && c < count; c += lanes) {
      const int64_t start = c * places * size, used = std::min(lanes, count - c);
      if (used < lanes) std::memset(space + start, 0, lanes * places * size);
      kernels().copy[x_.dtype](space + start, {lanes, 1}, planes + start, {1, places}, places, used);
    }
    const char* const grid = grid_.data<char>() + sample * points * std::ssize(sizes_) * size;
    return {sampling_, x_.dtype, sizes_, places, lanes, count, points, {0, points}, grid, packs() ? space : planes};
  }

  void unpack(const char* packed, int64_t count, char* planes) const {
    for (int64_t c = 0; c < count; c += lanes)
      kernels().copy[x_.dtype](planes + c * places * size, {places, 1}, packed + c * places * size, {1, lanes},
                               std::min(lanes, count - c), places);
  }

  const int64_t batch, channels, places, points, size;
  int64_t lanes = 1;
  /// How many channels a piece has.
  int64_t group;
  int workers;

 private:
  ir::Sampling sampling_;
  const ir::Operand &x_, &grid_;
  std::vector<int64_t> sizes_;
};

void sample(const ir::GridSample& p, ir::Launch& launch) {
  const Plan plan(p.sampling, p.x, p.grid);
  char* const out = launch.make<char>();
  const int64_t images = plan.batch * plan.groups();
  const conv::Split parts(plan.points, images >= 4 * plan.workers ? 1 : 2 * plan.workers, kPoints);
  const conv::PerWorker<char> scratch(plan.workers, plan.packed_bytes());
  std::vector<int64_t> held(plan.workers, -1);
  conv::parallel_tasks(plan.workers, images * parts.count, [&](int worker, int64_t task) {
    const int64_t image = task / parts.count, sample = image / plan.groups(),
                  channel = image % plan.groups() * plan.group;
    Piece piece = plan.piece(sample, channel, scratch[worker], std::exchange(held[worker], image) == image);
    piece.points = parts[task % parts.count];
    piece.out = out + (sample * plan.channels + channel) * plan.points * plan.size;
    HWY_DYNAMIC_DISPATCH(run_piece)(piece);
  });
}

void differentiate(const ir::GridSampleGradient& p, ir::Launch& launch) {
  const Plan plan(p.sampling, p.x, p.grid);
  char* const of_x = p.wanted[0] ? launch.make<char>(0) : nullptr;
  char* const of_grid = p.wanted[1] ? launch.make<char>(1) : nullptr;
  const int64_t grid_bytes = p.grid.numel() / plan.batch * plan.size, plane_bytes = plan.places * plan.size;
  const int workers = std::min<int64_t>(plan.workers, plan.batch);
  const conv::PerWorker<char> scratch(workers, 2 * plan.packed_bytes());
  conv::parallel_tasks(workers, plan.batch, [&](int worker, int64_t sample) {
    if (of_grid != nullptr) std::memset(of_grid + sample * grid_bytes, 0, grid_bytes);
    for (int64_t channel = 0; channel < plan.channels; channel += plan.group) {
      // Only the grid's gradient reads the image.
      Piece piece = plan.piece(sample, channel, scratch[worker], of_grid == nullptr);
      const int64_t plane = sample * plan.channels + channel;
      char* const packed = scratch[worker] + plan.packed_bytes();
      piece.gradient = p.gradient.data<char>() + plane * plan.points * plan.size;
      if (of_grid != nullptr) piece.grid_gradient = of_grid + sample * grid_bytes;
      if (of_x != nullptr) {
        piece.image_gradient = plan.packs() ? packed : of_x + plane * plane_bytes;
        std::memset(piece.image_gradient, 0, round_up(piece.channels, plan.lanes) * plane_bytes);
      }
      HWY_DYNAMIC_DISPATCH(run_piece)(piece);
      if (of_x != nullptr && plan.packs()) plan.unpack(packed, piece.channels, of_x + plane * plane_bytes);
    }
  });
}

bool suits(const ir::Sampling& sampling, const ir::Operand& x) {
  const bool has_few_taps = x.rank() == 4 || sampling.mode != ir::Sampling::Mode::cubic;
  return (x.dtype == float32 || x.dtype == float64) && has_few_taps &&
         x.numel() / x.size(0) / x.size(1) < kMostPlaces &&
         // Beyond this, float32 cannot tell the last place from the one after it.
         *std::max_element(x.shape().begin() + 2, x.shape().end()) <= 1 << 24;
}

}  // namespace
}  // namespace plait::cpu::grid

namespace plait::cpu {

ir::Kernel offer_grid_sample(const ir::GridSample& asked) {
  if (!grid::suits(asked.sampling, asked.x)) return {};
  return make_kernel(asked, {kRowMajor, kRowMajor}, [](const auto& p, ir::Launch& launch) { grid::sample(p, launch); });
}

ir::Kernel offer_grid_sample_gradient(const ir::GridSampleGradient& asked) {
  if (!grid::suits(asked.sampling, asked.x)) return {};
  return make_kernel(asked, {kRowMajor, kRowMajor, kRowMajor},
                     [](const auto& p, ir::Launch& launch) { grid::differentiate(p, launch); });
}

}  // namespace plait::cpu
#endif
