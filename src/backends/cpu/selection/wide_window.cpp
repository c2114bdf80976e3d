#include "backends/cpu/selection/wide_window.hpp"

#include <algorithm>
#include <functional>

#include "backends/cpu/simd/kernels.hpp"

namespace plait::cpu {
namespace {

using Half = std::uint16_t;

constexpr int64_t kSize = sizeof(Half);
// Conversions go through the SIMD loops, this many elements at a time.
constexpr int64_t kBatch = 256;
constexpr int64_t kLeastDenseRun = 16;

}  // namespace

WideWindow::WideWindow(DType dtype, void* first, int64_t count, float* wide, Layout::Reach picks)
    : widen_(kernels().convert[dtype][float32]),
      narrow_(kernels().convert[float32][dtype]),
      table_(static_cast<Half*>(first)),
      count_(count),
      wide_(wide),
      picks_(picks) {}

/// Calls `dense(place, values, values' stride, count)` for pieces of long runs, or else `scattered(places, values,
/// count)`, in the order of the row and for at most kBatch elements.
template <class Dense, class Scattered>
void WideWindow::visit(RunRow row, const Dense& dense, const Scattered& scattered) const {
  const int64_t length = row.length, size = count_;
  const int64_t between = row.table.between / kSize, within = row.table.within / kSize;
  const int64_t values_between = row.values.between / kSize, values_within = row.values.within / kSize;
  const auto reach_of = [](int64_t steps, int64_t stride) {
    return Layout::Reach{std::min<int64_t>((steps - 1) * stride, 0), std::max<int64_t>((steps - 1) * stride, 0)};
  };
  const Layout::Reach run = reach_of(length, within), runs = reach_of(row.count, between);

  int64_t places[kBatch], queued = 0;
  Half terms[kBatch];
  const auto offer = [&](int64_t count, const auto& place_of, const Half* values, int64_t stride) {
    for (int64_t i = 0; i < count;) {
      int64_t kept = queued;
      // Without a branch, since picks fall in and out of the window at random.
      for (const int64_t end = std::min(count, i + kBatch - kept); i < end; ++i) {
        const int64_t place = place_of(i);
        places[kept] = place;
        terms[kept] = values[i * stride];
        kept += static_cast<std::uint64_t>(place) < static_cast<std::uint64_t>(size) ? 1 : 0;
      }
      queued = kept;
      if (queued > kBatch / 2) scattered(places, terms, std::exchange(queued, 0));
    }
  };
  for (; row.rows > 0; row.advance()) {
    const int64_t start = reinterpret_cast<const Half*>(row.table.start) - table_;
    if (start + runs.last + picks_.last + run.last < 0 || start + runs.first + picks_.first + run.first >= size)
      continue;
    const auto* values = reinterpret_cast<const Half*>(row.values.start);
    const auto place_of = [start, between, picks = row.picks](int64_t i) {
      return start + i * between + (picks.offset(i) >> 1);
    };
    if (length == 1) {
      // As in a scatter along the last dimension.
      const bool is_in_line = between == 0 && row.picks.step == 1 && row.picks.extent == 0 && row.picks.stride == kSize;
      const auto in_line = [start, indices = row.picks.indices](int64_t i) { return start + indices[i]; };
      is_in_line ? offer(row.count, in_line, values, values_between)
                 : offer(row.count, place_of, values, values_between);
      continue;
    }
    for (int64_t i = 0; i < row.count; ++i, values += values_between) {
      const int64_t place = place_of(i);
      if (place + run.last < 0 || place + run.first >= size) continue;
      if (within != 1 || length < kLeastDenseRun) {
        offer(
            length, [place, within](int64_t j) { return place + j * within; }, values, values_within);
        continue;
      }
      for (int64_t j = std::max<int64_t>(-place, 0), end = std::min(length, size - place); j < end; j += kBatch)
        dense(place + j, values + j * values_within, values_within, std::min(kBatch, end - j));
    }
  }
  if (queued > 0) scattered(places, terms, queued);
}

void WideWindow::load_all() const { widen_(wide_, table_, nullptr, count_); }
void WideWindow::store_all() const { narrow_(table_, wide_, nullptr, count_); }

void WideWindow::load(const RunRow& row) const {
  visit(
      row,
      [&](int64_t place, const Half*, int64_t, int64_t count) {
        widen_(wide_ + place, table_ + place, nullptr, count);
      },
      [&](const int64_t* places, Half* spare, int64_t count) {
        float widened[kBatch];
        for (int64_t i = 0; i < count; ++i) spare[i] = table_[places[i]];
        widen_(widened, spare, nullptr, count);
        for (int64_t i = 0; i < count; ++i) wide_[places[i]] = widened[i];
      });
}

void WideWindow::store(const RunRow& row) const {
  visit(
      row,
      [&](int64_t place, const Half*, int64_t, int64_t count) {
        narrow_(table_ + place, wide_ + place, nullptr, count);
      },
      [&](const int64_t* places, Half* spare, int64_t count) {
        float results[kBatch];
        for (int64_t i = 0; i < count; ++i) results[i] = wide_[places[i]];
        narrow_(spare, results, nullptr, count);
        for (int64_t i = 0; i < count; ++i) table_[places[i]] = spare[i];
      });
}

void WideWindow::combine(const RunRow& row, Move move) const {
  const auto read_terms = [&](const Half* values, int64_t count, float* terms) {
    widen_(terms, values, nullptr, count);
    if (move != Move::add_scaled) return;
    Half rounded[kBatch];
    std::transform(terms, terms + count, terms,
                   [factor = static_cast<float>(row.factor)](float term) { return term * factor; });
    narrow_(rounded, terms, nullptr, count);
    widen_(terms, rounded, nullptr, count);
  };
  const auto combine_by = [&](auto op) {
    const auto dense = [&](int64_t place, const Half* values, int64_t stride, int64_t count) {
      Half gathered[kBatch];
      float terms[kBatch];
      if (stride == 0) std::fill_n(gathered, count, values[0]);
      for (int64_t i = 0; stride != 0 && stride != 1 && i < count; ++i) gathered[i] = values[i * stride];
      read_terms(stride == 1 ? values : gathered, count, terms);
      std::transform(wide_ + place, wide_ + place + count, terms, wide_ + place, op);
    };
    visit(row, dense, [&](const int64_t* places, const Half* values, int64_t count) {
      float terms[kBatch];
      read_terms(values, count, terms);
      for (int64_t i = 0; i < count; ++i) wide_[places[i]] = op(wide_[places[i]], terms[i]);
    });
  };
  if (move == Move::maximum) return combine_by(Larger());
  if (move == Move::minimum) return combine_by(Smaller());
  move == Move::multiply ? combine_by(std::multiplies()) : combine_by(std::plus());
}

}  // namespace plait::cpu
