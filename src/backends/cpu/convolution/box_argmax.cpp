// Max pooling whose windows lie unevenly, and may differ from plane to plane.

#include <bit>
#include <cmath>
#include <cstring>

#include "backends/cpu/convolution/convolution.hpp"
#include "backends/cpu/convolution/tasks.hpp"
#include "backends/cpu/offers.hpp"

namespace plait::cpu {
namespace {

/// The ranges of one plane along one dimension.
class PlaneRanges {
 public:
  PlaneRanges(const ir::Operand& all, int64_t plane)
      : count(all.size(1)),
        data_(all.data<const int64_t>() + plane * all.layout->strides[0]),
        step_(all.layout->strides[1]),
        to_end_(all.layout->strides[2]) {}

  Boxes::Range operator[](int64_t i) const { return {data_[i * step_], data_[i * step_ + to_end_]}; }

  int64_t count;

 private:
  const int64_t* data_;
  int64_t step_, to_end_;
};

/// Of the vectors that every processor has.
template <class T>
constexpr int64_t kLanes = 16 / sizeof(T);

/// False if there is a NaN. `count` is at least a vector's.
template <class T>
bool are_at_most(const T* x, int64_t count, T bound) {
  const auto test = [bound](const T* at) {
    T lanes __attribute__((vector_size(16)));
    std::memcpy(&lanes, at, sizeof lanes);
    return lanes <= bound;
  };
  auto holds = test(x + count - kLanes<T>);
  for (int64_t i = 0; i < count - kLanes<T>; i += kLanes<T>) holds &= test(x + i);
  const auto halves = std::bit_cast<std::array<int64_t, 2>>(holds);
  return (halves[0] & halves[1]) == -1;
}

template <class T>
int64_t argmax_of_box(const T* x, int64_t height, int64_t width, Boxes::Range depths, Boxes::Range rows,
                      Boxes::Range columns) {
  const auto for_each_place = [&](const auto& f) {
    for (int64_t depth = depths.first; depth < depths.end; ++depth) {
      for (int64_t row = depth * height + rows.first; row < depth * height + rows.end; ++row)
        for (int64_t place = row * width + columns.first; place < row * width + columns.end; ++place) f(place);
    }
  };
  int64_t found = (depths.first * height + rows.first) * width + columns.first;
  T best = x[found];
  // In a large box the best so far seldom changes, so a row is first tested a vector at a time.
  constexpr int64_t kLargeBox = 256;
  const int64_t length = columns.end - columns.first;
  if (length >= kLanes<T> && (depths.end - depths.first) * (rows.end - rows.first) * length >= kLargeBox) {
    for (int64_t depth = depths.first; depth < depths.end; ++depth) {
      for (int64_t row = depth * height + rows.first; row < depth * height + rows.end; ++row) {
        const int64_t first = row * width + columns.first;
        if (are_at_most(x + first, length, best)) continue;
        for (int64_t place = first; place < first + length; ++place)
          if (x[place] > best || std::isnan(x[place])) best = x[found = place];
      }
    }
    return found;
  }
  bool has_nan = false;
  // The mask keeps the choice from becoming a branch, which random data would defeat.
  for_each_place([&](int64_t place) {
    found += (place - found) & -static_cast<int64_t>(x[place] > best);
    best = std::max(best, x[place]);
    has_nan |= std::isnan(x[place]);
  });
  if (has_nan) for_each_place([&](int64_t place) { found = std::isnan(x[place]) ? place : found; });
  return found;
}

template <class T>
void find_argmax(const ir::BoxArgmax& p, int64_t* places) {
  const int64_t height = p.x.size(2), width = p.x.size(3), inputs = p.x.size(1) * height * width;
  const int64_t outputs = p.depths.size(1) * p.rows.size(1) * p.columns.size(1);
  const int workers = workers_for(static_cast<double>(p.x.size(0) * (inputs + outputs)), conv::kElementsPerWorker);
  conv::parallel_tasks(workers, p.x.size(0), [&](int, int64_t plane) {
    const PlaneRanges depths(p.depths, plane), rows(p.rows, plane), columns(p.columns, plane);
    const T* const x = p.x.data<const T>() + plane * inputs;
    int64_t* found = places + plane * outputs;
    for (int64_t i = 0; i < depths.count; ++i) {
      for (int64_t j = 0; j < rows.count; ++j)
        for (int64_t k = 0; k < columns.count; ++k)
          *found++ = argmax_of_box(x, height, width, depths[i], rows[j], columns[k]);
    }
  });
}

}  // namespace

ir::Kernel offer_box_argmax(const ir::BoxArgmax& asked) {
  if (!is_floating_point(asked.x.dtype)) return {};
  return make_kernel(asked, {row_major_as(compute_type(asked.x.dtype))},
                     [](const ir::BoxArgmax& p, ir::Launch& launch) {
                       (p.x.dtype == float64 ? find_argmax<double> : find_argmax<float>)(p, launch.make<int64_t>());
                     });
}

}  // namespace plait::cpu
