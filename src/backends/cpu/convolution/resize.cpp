// Resizing of floating images, a line of the result at a time. It reads only the places that it needs.

#include <algorithm>
#include <vector>

#include "backends/cpu/convolution/tasks.hpp"
#include "backends/cpu/offers.hpp"
#include "backends/cpu/simd/kernels.hpp"

namespace plait::cpu {
namespace {

using conv::PerWorker;

/// Images are `[batch, channels, layers, rows, columns]`, with no size 0. Layers are only copied.
struct Resize {
  int64_t batch, channels;
  Resampling layers, rows, columns;
  /// Of the result, which is otherwise row-major.
  bool has_channels_last;
};

/// A line is a row of a plane, or if the channels lie last a row of all of an image's planes. `E` holds an element,
/// and `T` is its compute type.
template <class E, class T>
class Lines {
 public:
  Lines(const Resize& p, const Access& source)
      : inner(p.has_channels_last ? p.channels : 1),
        planes(p.batch * p.channels / inner),
        source_(source),
        channels_(p.channels / inner) {}

  const E* start(int64_t plane, int64_t layer) const {
    const Shape& s = source_.strides;
    return static_cast<const E*>(source_.memory) + source_.offset + plane / channels_ * s[0] +
           plane % channels_ * s[1] + layer * s[2];
  }

  /// The elements of a line at `count` columns, which are `columns` or if that is null the first. They are read in
  /// place if they can be. `space` has room for twice as many.
  const T* read(const E* line, const int64_t* columns, int64_t count, T* space) const {
    const int64_t size = count * inner, step = source_.strides[4], channel_step = source_.strides[1];
    const E* dense = line;
    if (columns != nullptr || step != inner || (inner > 1 && channel_step != 1)) {
      E* const to = reinterpret_cast<E*>(kIsNarrow ? space + size : space);
      if (inner == 1 && columns != nullptr) {
        for (int64_t j = 0; j < count; ++j) to[j] = line[columns[j] * step];
      } else if (inner == 1) {
        for (int64_t j = 0; j < count; ++j) to[j] = line[j * step];
      } else {
        for (int64_t j = 0; j < count; ++j) {
          const E* const pixel = line + (columns != nullptr ? columns[j] : j) * step;
          for (int64_t c = 0; c < inner; ++c) to[j * inner + c] = pixel[c * channel_step];
        }
      }
      dense = to;
    }
    if constexpr (kIsNarrow) {
      kernels().convert[source_.dtype][float32](space, dense, nullptr, size);
      return space;
    } else {
      return dense;
    }
  }

  /// Where to compute a line that is bound for `out`, before it is passed to `store`.
  static T* room(E* out, T* space) {
    if constexpr (kIsNarrow) {
      return space;
    } else {
      return out;
    }
  }
  void store(const T* line, int64_t size, E* out) const {
    if constexpr (kIsNarrow) {
      kernels().convert[float32][source_.dtype](out, line, nullptr, size);
    } else if (line != out) {
      std::copy_n(line, size, out);
    }
  }

  const int64_t inner, planes;

 private:
  static constexpr bool kIsNarrow = !std::is_same_v<E, T>;

  const Access& source_;
  const int64_t channels_;
};

template <class T>
void blend(const T* before, const T* after, T share, int64_t count, T* out) {
  for (int64_t i = 0; i < count; ++i) out[i] = before[i] * (1 - share) + after[i] * share;
}

template <class T>
void add_scaled(const T* __restrict from, T weight, int64_t count, T* __restrict to) {
  for (int64_t i = 0; i < count; ++i) to[i] += from[i] * weight;
}

/// Long lines are resized in stretches of about this many elements, so that working memory stays in cache.
constexpr int64_t kStretch = 4096;

/// Calls `f(stretch, sheet, rows)` for the lines from `begin` to `end`, which are numbered by those three.
template <class F>
void for_each_sheet(int64_t begin, int64_t end, int64_t sheets, int64_t height, const F& f) {
  for (int64_t number = begin / height; number * height < end; ++number) {
    const int64_t first = std::max<int64_t>(begin - number * height, 0);
    f(number / sheets, number % sheets, conv::Part{first, std::min(end - number * height, height) - first});
  }
}

/// The sources of a stretch of columns, for each worker.
template <class T>
class ColumnTables {
 public:
  struct Table {
    int64_t *before, *after;
    T* shares;
  };

  ColumnTables(const Resampling& columns, int workers, int64_t most)
      : columns_(columns), most_(most), places_(workers, 2 * most), shares_(workers, most), held_(workers, {0, 0}) {}

  Table of(conv::Part part, int worker) {
    const Table table{places_[worker], places_[worker] + most_, shares_[worker]};
    if (held_[worker].first == part.first && held_[worker].size == part.size) return table;
    held_[worker] = part;
    for (int64_t j = 0; j < part.size; ++j) {
      const auto [before, after, share] = columns_.source(part.first + j);
      table.before[j] = before;
      table.after[j] = after;
      table.shares[j] = static_cast<T>(share);
    }
    return table;
  }

 private:
  const Resampling& columns_;
  int64_t most_;
  PerWorker<int64_t> places_;
  PerWorker<T> shares_;
  std::vector<conv::Part> held_;
};

template <class E, class T>
void resize(const Resize& p, const Access& x, E* out) {
  const Lines<E, T> lines(p, x);
  const Resampling &rows = p.rows, &columns = p.columns;
  const int64_t inner = lines.inner, count = lines.planes * p.layers.to * rows.to;
  const conv::Split stretches(columns.to, divide_up(columns.to * inner, kStretch), 1);
  const int64_t most = stretches.most * inner;
  // A line costs as much as this many of its elements, and each of those several of a plain pass.
  constexpr double kLineCost = 16, kElementCost = 2;
  const double work = static_cast<double>(count) * (kLineCost + static_cast<double>(columns.to * inner)) * kElementCost;
  const int workers = workers_for(work, conv::kElementsPerWorker);
  const PerWorker<T> scratch(workers, 7 * most);
  ColumnTables<T> tables(columns, workers, stretches.most);
  parallel_ranges(workers, stretches.count * count, [&](int worker, int64_t begin, int64_t end) {
    // Neighbouring rows of the result mostly read the same two lines, which are resized once.
    struct Resized {
      const E* line = nullptr;
      int64_t first = 0;
      T* values = nullptr;
    };
    T* const space = scratch[worker];
    Resized kept[2] = {{.values = space}, {.values = space + 2 * most}};
    const auto resized = [&](const E* line, conv::Part part, int slot) {
      const auto holds = [&](const Resized& r) { return r.line == line && r.first == part.first; };
      if (slot == 0 && holds(kept[1])) std::swap(kept[0], kept[1]);
      Resized& own = kept[slot];
      if (holds(own)) return own.values;
      own = {line, part.first, own.values};
      const auto table = tables.of(part, worker);
      if constexpr (std::is_same_v<E, T>) {
        // Pixels whose channels adjoin are blended where they lie.
        if (columns.blends() && (inner == 1 || x.strides[1] == 1)) {
          const int64_t step = x.strides[4];
          const auto blend_pixels = [&](auto channels) {
            for (int64_t j = 0; j < part.size; ++j)
              blend(line + table.before[j] * step, line + table.after[j] * step, table.shares[j], channels,
                    own.values + j * channels);
          };
          inner == 1 ? blend_pixels(std::integral_constant<int64_t, 1>()) : blend_pixels(inner);
          return own.values;
        }
      }
      const T* const before = lines.read(line, table.before, part.size, own.values);
      if (!columns.blends()) return own.values;
      const T* const after = lines.read(line, table.after, part.size, space + 4 * most);
      if (inner == 1) {
        for (int64_t j = 0; j < part.size; ++j) blend(before + j, after + j, table.shares[j], 1, own.values + j);
      } else {
        for (int64_t j = 0; j < part.size; ++j)
          blend(before + j * inner, after + j * inner, table.shares[j], inner, own.values + j * inner);
      }
      return own.values;
    };
    for_each_sheet(begin, end, count / rows.to, rows.to, [&](int64_t stretch, int64_t sheet, conv::Part down) {
      const conv::Part part = stretches[stretch];
      const E* const top = lines.start(sheet / p.layers.to, p.layers.source(sheet % p.layers.to).before);
      for (int64_t row = down.first; row < down.first + down.size; ++row) {
        const auto [before, after, share] = rows.source(row);
        E* const to = out + ((sheet * rows.to + row) * columns.to + part.first) * inner;
        const T* values = resized(top + before * x.strides[3], part, 0);
        if (rows.blends()) {
          T* const mixed = lines.room(to, space + 6 * most);
          blend(values, resized(top + after * x.strides[3], part, 1), static_cast<T>(share), part.size * inner, mixed);
          values = mixed;
        }
        lines.store(values, part.size * inner, to);
      }
    });
  });
}

/// The places of the result that read any of `part` of the input.
conv::Part readers(const Resampling& along, conv::Part part) {
  // The first for which `holds` does, which is near where the sizes say.
  const auto first_with = [&](int64_t place, const auto& holds) {
    int64_t i = std::min(static_cast<int64_t>(static_cast<double>(place) / along.from * along.to), along.to);
    while (i > 0 && holds(along.source(i - 1))) --i;
    while (i < along.to && !holds(along.source(i))) ++i;
    return i;
  };
  const int64_t end = part.first + part.size;
  const int64_t start = first_with(part.first, [&](Resampling::Source source) { return source.after >= part.first; });
  return {start, first_with(end, [&](Resampling::Source source) { return source.before >= end; }) - start};
}

/// Adds `weight(j)` times each of `count` pixels of `from` to that of `totals` at `places[j]`, if it is in `part`.
template <class T, class Weight>
void spread(const T* from, const int64_t* places, int64_t count, int64_t inner, conv::Part part, T* totals,
            const Weight& weight) {
  for (int64_t j = 0; j < count; ++j) {
    const int64_t place = places[j] - part.first;
    if (place < 0 || place >= part.size) continue;
    if (inner == 1) {
      totals[place] += from[j] * weight(j);
    } else {
      add_scaled(from + j * inner, weight(j), inner, totals + place * inner);
    }
  }
}

template <class E, class T>
void resize_transposed(const Resize& p, const Access& y, E* out) {
  const Lines<E, T> lines(p, y);
  const Resampling &rows = p.rows, &columns = p.columns;
  const int64_t inner = lines.inner, count = lines.planes * p.layers.from * rows.from;
  const conv::Split stretches(columns.from, divide_up(std::max(columns.from, columns.to) * inner, kStretch), 1);
  std::vector<conv::Part> read_by(stretches.count);
  int64_t most = 0;
  for (int64_t i = 0; i < stretches.count; ++i) {
    read_by[i] = readers(columns, stretches[i]);
    most = std::max(most, read_by[i].size * inner);
  }
  const double elements = static_cast<double>(lines.planes * inner) *
                          static_cast<double>(std::max(p.layers.from, p.layers.to) * std::max(rows.from, rows.to)) *
                          static_cast<double>(std::max(columns.from, columns.to));
  const int workers = workers_for(elements, conv::kElementsPerWorker);
  const PerWorker<T> scratch(workers, 3 * most + stretches.most * inner);
  ColumnTables<T> tables(columns, workers, most / inner);
  std::vector<conv::Part> row_readers(rows.from);
  for (int64_t row = 0; row < rows.from; ++row) row_readers[row] = readers(rows, {row, 1});

  // Sums the lines that read `row` of a sheet, over the columns `across`.
  const auto sum_lines = [&](const E* corner, conv::Part deep, int64_t row, conv::Part across, T* sums) {
    std::fill_n(sums, across.size * inner, T{0});
    for (int64_t k = 0; k < deep.size; ++k) {
      for (int64_t i = row_readers[row].first; i < row_readers[row].first + row_readers[row].size; ++i) {
        const T* const given =
            lines.read(corner + k * y.strides[2] + i * y.strides[3], nullptr, across.size, sums + most);
        const auto [before, after, share] = rows.blends() ? rows.source(i) : Resampling::Source{row, -1, 0};
        if (before == row) add_scaled(given, 1 - static_cast<T>(share), across.size * inner, sums);
        if (after == row) add_scaled(given, static_cast<T>(share), across.size * inner, sums);
      }
    }
  };
  parallel_ranges(workers, stretches.count * count, [&](int worker, int64_t begin, int64_t end) {
    for_each_sheet(begin, end, count / rows.from, rows.from, [&](int64_t stretch, int64_t sheet, conv::Part down) {
      const conv::Part part = stretches[stretch], across = read_by[stretch],
                       deep = readers(p.layers, {sheet % p.layers.from, 1});
      const auto table = tables.of(across, worker);
      const E* const corner = lines.start(sheet / p.layers.from, deep.first) + across.first * y.strides[4];
      T* const sums = scratch[worker];
      for (int64_t row = down.first; row < down.first + down.size; ++row) {
        E* const to = out + ((sheet * rows.from + row) * columns.from + part.first) * inner;
        if (deep.size == 0 || row_readers[row].size == 0 || across.size == 0) {
          std::fill_n(to, part.size * inner, E{0});
          continue;
        }
        sum_lines(corner, deep, row, across, sums);
        T* const totals = lines.room(to, sums + 3 * most);
        std::fill_n(totals, part.size * inner, T{0});
        spread(sums, table.before, across.size, inner, part, totals, [&](int64_t j) { return 1 - table.shares[j]; });
        if (columns.blends())
          spread(sums, table.after, across.size, inner, part, totals, [&](int64_t j) { return table.shares[j]; });
        lines.store(totals, part.size * inner, to);
      }
    });
  });
}

}  // namespace

ir::Kernel offer_resize(const ir::Resize& asked) {
  if (!is_floating_point(asked.x.dtype)) return {};
  // Repetitions are quicker as they are composed, but have a step between the input and the result.
  constexpr double kMostBytesRepeated = 24 << 20;
  double bytes = static_cast<double>(asked.x.numel()) * static_cast<double>(element_size(compute_type(asked.x.dtype)));
  for (const Resampling& along : asked.places)
    if (!asked.is_adjoint) bytes *= static_cast<double>(along.to) / static_cast<double>(along.from);
  if (!asked.has_channels_last && bytes <= kMostBytesRepeated &&
      std::ranges::all_of(asked.places, &Resampling::is_repetition))
    return {};
  return make_kernel(asked, {}, [](const ir::Resize& p, ir::Launch& launch) {
    Access source = p.x.access(p.x.shape());
    while (source.strides.size() < 5) source.strides.insert_at(2, 0);
    const auto along = [&](std::size_t back) {
      return back <= p.places.size() ? p.places[p.places.size() - back] : Resampling();
    };
    const bool is_row_major =
        !p.has_channels_last || Layout(launch.results[0].shape, launch.results[0].strides, 0).is_contiguous();
    Resize problem{p.x.size(0), p.x.size(1), along(3), along(2), along(1), !is_row_major};
    if (p.places.size() == 1 && is_row_major) {
      // Rows cost less each than planes do.
      problem.rows = {Resampling::Kind::same, problem.channels, problem.channels};
      problem.channels = 1;
      source.strides[3] = source.strides[1];
    }
    const auto run = [&]<class E, class T>(E* out, T) {
      (p.is_adjoint ? resize_transposed<E, T> : resize<E, T>)(problem, source, out);
    };
    check_has_own_kernels("interpolate", p.x.dtype);
    if (p.x.dtype == float64) return run(launch.make<double>(), 0.0);
    p.x.dtype == float32 ? run(launch.make<float>(), 0.F) : run(launch.make<std::uint16_t>(), 0.F);
  });
}

}  // namespace plait::cpu
