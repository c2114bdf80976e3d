#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <optional>
#include <span>

#include "backends/cpu/cpu.hpp"
#include "backends/cpu/offers.hpp"
#include "backends/cpu/partition.hpp"
#include "backends/cpu/selection/runs.hpp"
#include "backends/cpu/selection/wide_window.hpp"
#include "core/fail.hpp"
#include "ir/overlap.hpp"
#include "runtime/memory.hpp"

namespace plait::cpu {
namespace {

/// Steps through the rows of a shape, keeping the offset of each of several operands.
class Rows {
 public:
  /// `sizes` and each of `strides` have `rank` entries, at least one, and outlive this.
  Rows(const int64_t* sizes, std::size_t rank, std::span<Shape* const> strides)
      : sizes_(sizes), rank_(rank), strides_(strides) {
    std::fill_n(position_, rank, 0);
    std::fill_n(offsets_, strides.size(), 0);
  }

  int64_t offset(std::size_t operand) const { return offsets_[operand]; }

  /// False after the last row.
  bool advance() {
    for (std::size_t d = rank_ - 1; d-- > 0;) {
      const bool wraps = ++position_[d] == sizes_[d];
      const int64_t steps = wraps ? 1 - sizes_[d] : 1;
      for (std::size_t i = 0; i < strides_.size(); ++i) offsets_[i] += steps * (*strides_[i])[d];
      if (!wraps) return true;
      position_[d] = 0;
    }
    return false;
  }

 private:
  const int64_t* sizes_;
  std::size_t rank_;
  std::span<Shape* const> strides_;
  int64_t position_[max_rank];
  int64_t offsets_[max_rank + 2];  // a lookup for each dimension, the table and the values
};

/// Whether `count` indices all lie in [least, most].
bool in_range(const int64_t* indices, int64_t stride, int64_t count, std::uint64_t least, std::uint64_t most) {
  // Either difference is negative for a bad index. This vectorises even without 64-bit comparisons.
  std::uint64_t signs = 0;
  if (stride == 1) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) signs |= (indices[i] - least) | (most - indices[i]);
  } else {
    for (int64_t i = 0; i < count; ++i) signs |= (indices[i * stride] - least) | (most - indices[i * stride]);
  }
  return signs >> 63 == 0;
}

/// Calls `f(indices, stride, count)` for lines that cover `lookup` over `shape`, until it returns false.
template <class F>
bool all_lines(const Lookup& lookup, const Shape& shape, Shape& strides, const F& f) {
  Shape* const operands[] = {&strides};
  Rows rows(shape.data(), shape.size(), operands);
  const int64_t* first = static_cast<const int64_t*>(lookup.indices.memory) + lookup.indices.offset;
  do {
    if (!f(first + rows.offset(0), strides.back(), shape.back())) return false;
  } while (rows.advance());
  return true;
}

/// Throws if an index is out of range. Returns whether any is negative.
bool check_indices(const Selection& selection, const Lookup& lookup) {
  // Repeats of an index along a broadcast dimension are checked once.
  Shape shape = selection.shape, strides = lookup.indices.strides;
  for (std::size_t d = 0; d < shape.size(); ++d)
    if (strides[d] == 0) shape[d] = 1;
  Shape* const operands[] = {&strides};
  if (shape.size() > 1) merge_dimensions(shape, operands);
  if (shape.empty()) shape = strides = {1};

  const int64_t least = selection.wraps ? -lookup.extent : 0, most = lookup.extent - 1;
  const auto all_from = [&](int64_t low) {
    return all_lines(lookup, shape, strides, [&](const int64_t* indices, int64_t stride, int64_t count) {
      if (count < kSmallElements) return in_range(indices, stride, count, low, most);
      std::atomic<bool> good{true};
      parallel_ranges(workers_for(count, 2 * kSmallElements), count, [&](int, int64_t begin, int64_t end) {
        if (good && !in_range(indices + begin * stride, stride, end - begin, low, most)) good = false;
      });
      return good.load();
    });
  };
  if (all_from(0)) return false;
  if (all_from(least)) return true;
  return all_lines(lookup, shape, strides, [&](const int64_t* indices, int64_t stride, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      if (const int64_t index = indices[i * stride]; index < least || index > most)
        fail<IndexError>("{}: index {} is out of range for a dimension of size {}", selection.operation, index,
                         lookup.extent);
    }
    return true;
  });
}

/// A gather or a scatter, as rows of runs.
class Transfer {
 public:
  Transfer(Selection& selection, Move move, double factor) : selection_(selection), move_(move), factor_(factor) {
    strides_ = {&selection.table.strides, &selection.values.strides};
    for (Lookup& lookup : selection.lookups) strides_.push_back(&lookup.indices.strides);
    merge_dimensions(selection.shape, {strides_.data(), strides_.size()});
    for (const Lookup& lookup : selection.lookups) has_negative_ |= check_indices(selection, lookup);
    if (move == Move::take_out) reverse_picks();

    // The last dimension becomes the run, along which no index changes, and the one before it the row.
    const auto varies = [](const Lookup& lookup) { return lookup.indices.strides.back() != 0; };
    if (selection.shape.empty() || std::any_of(selection.lookups.begin(), selection.lookups.end(), varies))
      add_dimension(selection.shape.size());
    if (selection.shape.size() == 1) add_dimension(0);
  }

  void run() const {
    const Shape& shape = selection_.shape;
    // An element of a long run costs a fraction of one that is looked up.
    const int workers = workers_for(numel(shape), shape.back() < 4 ? kSmallElements : 4 * kSmallElements);
    const bool computes = move_ >= Move::add;
    if (computes) check_has_own_kernels("scatter", selection_.table.dtype);
    if (computes && is_half(selection_.table.dtype)) return run_widened(workers);
    const std::optional<std::size_t> dim = workers == 1 ? std::nullopt : dimension_to_share(workers);
    if (!dim) return run_slice(0, 0, shape[0]);
    // Slices of an inner dimension lie close together in memory, so they are cut as wide as can be.
    const int64_t step = *dim == 0 ? 1 : divide_up(shape[*dim], workers);
    parallel_ranges(workers, divide_up(shape[*dim], step), [&](int, int64_t begin, int64_t end) {
      run_slice(*dim, begin * step, std::min(end * step, shape[*dim]));
    });
  }

 private:
  void reverse_picks() {
    for (std::size_t d = 0; d < selection_.shape.size(); ++d) {
      if (selection_.table.strides[d] != 0) continue;
      const auto reverse = [&](Access& access) {
        access.offset += (selection_.shape[d] - 1) * access.strides[d];
        access.strides[d] = -access.strides[d];
      };
      reverse(selection_.values);
      for (Lookup& lookup : selection_.lookups) reverse(lookup.indices);
    }
  }

  /// How many of the `extent` elements of a half-precision table each worker widens at a time.
  int64_t window_size(int64_t extent, int workers) const {
    // Each window looks at every index, so short runs need few windows. Long runs can afford ones that stay in cache.
    constexpr int64_t kInCache = 1 << 17, kMostInAll = 1 << 22, kMostLooks = 24, kCostOfLook = 4;
    const int64_t wanted = extent / std::max<int64_t>(selection_.shape.back() / kCostOfLook, 1);
    const int64_t most = std::max(kMostInAll, extent / kMostLooks) / workers;
    return std::min({std::max(wanted, kInCache), most, divide_up(extent, workers)});
  }

  void run_widened(int workers) const {
    const Layout table = reachable_table(selection_);
    const Layout::Reach reach = table.reach();
    const int64_t extent = reach.last - reach.first + 1, size = window_size(extent, workers);
    constexpr int64_t kCostOfPicking = 8;
    const bool widens_all =
        numel(selection_.shape) >= extent / kCostOfPicking && !table.may_overlap_itself() && table.numel() == extent;
    Layout::Reach picks{0, 0};
    for (const Lookup& lookup : selection_.lookups)
      (lookup.stride < 0 ? picks.first : picks.last) += (lookup.extent - 1) * lookup.stride;

    const int64_t windows = divide_up(extent, size);
    workers = std::min<int64_t>(workers, windows);
    const Scratch<float> wide(workers * size);
    parallel_ranges(workers, windows, [&](int worker, int64_t begin, int64_t end) {
      for (int64_t first = begin * size; first < std::min(end * size, extent); first += size) {
        const WideWindow window(selection_.table.dtype,
                                static_cast<std::uint16_t*>(selection_.table.memory) + reach.first + first,
                                std::min(size, extent - first), wide.data() + worker * size, picks);
        const auto for_all = [&](const auto& f) {
          for_each_block(0, 0, selection_.shape[0], pattern(selection_.shape.back()), f);
        };
        widens_all ? window.load_all() : for_all([&](const RunRow& runs) { window.load(runs); });
        for_all([&](const RunRow& runs) { window.combine(runs, move_); });
        widens_all ? window.store_all() : for_all([&](const RunRow& runs) { window.store(runs); });
      }
    });
  }

  void add_dimension(std::size_t dim) {
    selection_.shape.insert_at(dim, 1);
    for (Shape* strides : strides_) strides->insert_at(dim, 0);
  }

  /// A dimension whose slices write to different places, so that their order does not matter: the outermost that
  /// divides well, or else the longest.
  std::optional<std::size_t> dimension_to_share(int workers) const {
    constexpr int64_t kLeastRun = 2048;
    const bool writes_table = move_ != Move::gather;
    if (writes_table && table_may_overlap_itself(selection_)) return std::nullopt;
    const Shape& shape = selection_.shape;
    std::optional<std::size_t> longest;
    for (std::size_t d = 0; d < shape.size(); ++d) {
      const int64_t stride = (writes_table ? selection_.table : selection_.values).strides[d];
      // Threads that write within the same pages prefetch lines away from each other, and are slower than one.
      if (shape[d] < 2 || shape[d] * std::abs(stride) < workers * kLeastRun) continue;
      if (shape[d] >= 8 * workers || shape[d] % workers == 0) return d;
      if (!longest || shape[d] > shape[*longest]) longest = d;
    }
    return longest;
  }

  /// The loops also take the dimension before the row, so that a short row does not cost a call.
  int64_t across(const Access& access) const {
    const std::size_t rank = selection_.shape.size();
    return rank == 2 ? 0 : access.strides[rank - 3];
  }

  /// The strides and length that all blocks share.
  RunRow pattern(int64_t length) const {
    const std::size_t run = selection_.shape.size() - 1, row = run - 1;
    const Access &table = selection_.table, &values = selection_.values;
    const int64_t size = element_size(table.dtype);
    RunRow runs{};
    runs.table = {nullptr, across(table) * size, table.strides[row] * size, table.strides[run] * size};
    runs.values = {nullptr, across(values) * size, values.strides[row] * size, values.strides[run] * size};
    runs.length = length;
    runs.factor = factor_;
    return runs;
  }

  void run_slice(std::size_t dim, int64_t begin, int64_t end) const {
    RunRow runs = pattern(dim + 1 == selection_.shape.size() ? end - begin : selection_.shape.back());
    const RunLoop loop = choose_run_loop(move_, selection_.table.dtype, runs);
    for_each_block(dim, begin, end, runs, loop);
  }

  /// Calls `loop` for everything from `begin` to `end` along `dim`, in row-major order.
  template <class Loop>
  void for_each_block(std::size_t dim, int64_t begin, int64_t end, RunRow runs, const Loop& loop) const {
    const std::size_t run = selection_.shape.size() - 1, row = run - 1;
    int64_t sizes[max_rank + 1];
    std::copy_n(selection_.shape.data(), run + 1, sizes);
    sizes[dim] = end - begin;
    const int64_t height = row == 0 ? 1 : sizes[row - 1], width = sizes[row];
    const Access &table = selection_.table, &values = selection_.values;
    const int64_t size = element_size(table.dtype);

    // One lookup is read in place. Several are first added up, a stretch at a time.
    constexpr int64_t kStretch = 256;
    int64_t sums[kStretch];
    const auto& lookups = selection_.lookups;
    const bool is_summed = lookups.size() != 1;
    const int64_t most_runs = is_summed ? std::min(width, kStretch) : width;
    const int64_t most_rows = is_summed ? kStretch / most_runs : height;
    Rows planes(sizes, std::max<std::size_t>(row, 1), {strides_.data(), strides_.size()});
    const auto move_block = [&](int64_t top, int64_t left) {
      const auto start = [&](const Access& access, std::size_t operand) {
        return access.offset + begin * access.strides[dim] + planes.offset(operand) + top * across(access) +
               left * access.strides[row];
      };
      const auto picks = [&](std::size_t i, int64_t unit) {
        const auto& [indices, extent, stride] = lookups[i];
        return Picks{static_cast<const int64_t*>(indices.memory) + start(indices, 2 + i), across(indices),
                     indices.strides[row], has_negative_ ? extent : 0, stride * unit};
      };
      runs.table.start = static_cast<char*>(table.memory) + start(table, 0) * size;
      runs.values.start = static_cast<char*>(values.memory) + start(values, 1) * size;
      runs.rows = std::min(height - top, most_rows);
      runs.count = std::min(width - left, most_runs);
      if (is_summed) {
        std::fill_n(sums, runs.rows * runs.count, 0);
        for (std::size_t i = 0; i < lookups.size(); ++i) add_offsets(picks(i, 1), runs.rows, runs.count, sums);
      }
      runs.picks = is_summed ? Picks{sums, runs.count, 1, 0, size} : picks(0, size);
      loop(runs);
    };
    do {
      for (int64_t top = 0; top < height; top += most_rows)
        for (int64_t left = 0; left < width; left += most_runs) move_block(top, left);
    } while (planes.advance());
  }

  static void add_offsets(Picks picks, int64_t rows, int64_t count, int64_t* sums) {
    for (; rows > 0; --rows, picks.indices += picks.across, sums += count)
      for (int64_t i = 0; i < count; ++i) sums[i] += picks.offset(i);
  }

  Selection& selection_;
  Move move_;
  double factor_;
  bool has_negative_ = false;
  InlineVector<Shape*, 8> strides_;  // of the table, the values and each lookup
};

}  // namespace

void gather(Selection& selection) { Transfer(selection, Move::gather, 1).run(); }

void scatter(Selection& selection, Combine combine) {
  Transfer(selection, combine == Combine::add ? Move::add : Move::replace, 1).run();
}

ir::Kernel offer_scatter(const ir::Scatter& asked) {
  using Kind = ir::Scatter::Kind;
  const DType dtype = asked.table.dtype;
  const bool takes_integers = asked.kind != Kind::add_scaled && (dtype == int32 || dtype == int64);
  if (asked.kind != Kind::take_out && !is_floating_point(dtype) && !takes_integers) return {};
  return make_kernel(asked, {}, [](const ir::Scatter& p, ir::Launch& /*launch*/) {
    Selection selection = *p.selection;
    const Move move = p.kind == Kind::add_scaled ? Move::add_scaled
                      : p.kind == Kind::multiply ? Move::multiply
                      : p.kind == Kind::maximum  ? Move::maximum
                      : p.kind == Kind::minimum  ? Move::minimum
                                                 : Move::take_out;
    Transfer(selection, move, p.factor).run();
  });
}

}  // namespace plait::cpu
