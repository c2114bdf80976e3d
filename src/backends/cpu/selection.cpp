#include <algorithm>
#include <cstring>
#include <optional>
#include <type_traits>

#include "backends/cpu/bits.hpp"
#include "backends/cpu/operations.hpp"
#include "backends/cpu/partition.hpp"
#include "core/fail.hpp"

namespace plait::cpu {
namespace {

// Elements that are moved one at a time; a run counts a quarter of its length.
constexpr double kWorkPerThread = kSmallElements;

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

void check_indices(const Selection& selection, const Lookup& lookup) {
  // Repeats of an index along a broadcast dimension are checked once.
  Shape shape = selection.shape, strides = lookup.indices.strides;
  for (std::size_t d = 0; d < shape.size(); ++d)
    if (strides[d] == 0) shape[d] = 1;
  Shape* const operands[] = {&strides};
  merge_dimensions(shape, operands);
  if (shape.empty()) shape = strides = {1};

  const int64_t least = selection.wraps ? -lookup.extent : 0, most = lookup.extent - 1;
  const int64_t count = shape.back(), stride = strides.back();
  Rows rows(shape.data(), shape.size(), operands);
  do {
    const int64_t* indices =
        static_cast<const int64_t*>(lookup.indices.memory) + lookup.indices.offset + rows.offset(0);
    // Either difference is negative for a bad index. This vectorises even without 64-bit comparisons.
    std::uint64_t signs = 0;
    for (int64_t i = 0; i < count; ++i) {
      const auto index = static_cast<std::uint64_t>(indices[i * stride]);
      signs |= (index - least) | (most - index);
    }
    if (signs >> 63 == 0) continue;
    for (int64_t i = 0; i < count; ++i) {
      if (const int64_t index = indices[i * stride]; index < least || index > most)
        fail<IndexError>("{}: index {} is out of range for a dimension of size {}", selection.operation, index,
                         lookup.extent);
    }
  } while (rows.advance());
}

/// One side of a batch of moves: its `i`th run starts at element `offsets[i]` of `memory`.
struct Places {
  static constexpr int64_t kCapacity = 256;
  void* memory;
  int64_t stride;  // within a run
  int64_t offsets[kCapacity];
};

/// Moves `count` runs of `length` elements, in order.
using Move = void (*)(const Places& to, const Places& from, int64_t count, int64_t length);

template <class T>
T add(T a, T b) {
  if constexpr (std::is_same_v<T, bool>) {
    return a || b;
  } else {
    return static_cast<T>(a + b);
  }
}

template <class T, Combine kCombine>
void move_runs(const Places& to, const Places& from, int64_t count, int64_t length) {
  T* const target = static_cast<T*>(to.memory);
  const T* const source = static_cast<const T*>(from.memory);
  const auto move = [](T& old, T value) { old = kCombine == Combine::add ? add(old, value) : value; };
  if (length == 1) {
    for (int64_t i = 0; i < count; ++i) move(target[to.offsets[i]], source[from.offsets[i]]);
    return;
  }
  const int64_t to_stride = to.stride, from_stride = from.stride;
  const bool copies = kCombine == Combine::replace && to_stride == 1 && from_stride == 1 && length * sizeof(T) >= 32;
  for (int64_t i = 0; i < count; ++i) {
    T* __restrict out = target + to.offsets[i];
    const T* __restrict in = source + from.offsets[i];
    if (copies) {
      std::memcpy(out, in, length * sizeof(T));
    } else {
      for (int64_t j = 0; j < length; ++j) move(out[j * to_stride], in[j * from_stride]);
    }
  }
}

template <Combine kCombine>
Move move_bits(DType dtype) {
  return visit_bits(dtype, []<class Bits>(Bits) -> Move { return move_runs<Bits, kCombine>; });
}

Move choose_move(DType dtype, Combine combine) {
  if (combine == Combine::replace) return move_bits<Combine::replace>(dtype);
  switch (dtype) {
    case bool_: return move_runs<bool, Combine::add>;
    case float16: return move_runs<Float16, Combine::add>;
    case bfloat16: return move_runs<BFloat16, Combine::add>;
    case float32: return move_runs<float, Combine::add>;
    case float64: return move_runs<double, Combine::add>;
    default: return move_bits<Combine::add>(dtype);  // unsigned, so that it wraps
  }
}

/// A gather or a scatter. Working out places is the same for every dtype, so it is done apart, a batch at a time.
class Transfer {
 public:
  Transfer(Selection& selection, bool writes_table, Combine combine)
      : selection_(selection), writes_table_(writes_table), move_(choose_move(selection.table.dtype, combine)) {
    strides_ = {&selection.table.strides, &selection.values.strides};
    for (Lookup& lookup : selection.lookups) strides_.push_back(&lookup.indices.strides);
    merge_dimensions(selection.shape, {strides_.data(), strides_.size()});
    for (const Lookup& lookup : selection.lookups) check_indices(selection, lookup);

    // The last dimension becomes the run, along which no index changes, and the one before it the row.
    const auto varies = [](const Lookup& lookup) { return lookup.indices.strides.back() != 0; };
    if (selection.shape.empty() || std::any_of(selection.lookups.begin(), selection.lookups.end(), varies))
      add_dimension(selection.shape.size());
    if (selection.shape.size() == 1) add_dimension(0);
  }

  void run() const {
    const Shape& shape = selection_.shape;
    const int workers = workers_for(numel(shape) * (shape.back() < 4 ? 1.0 : 0.25), kWorkPerThread);
    const std::optional<std::size_t> dim = workers == 1 ? std::nullopt : dimension_to_share(workers);
    if (!dim) return run_slice(0, 0, shape[0]);
    // Slices of an inner dimension lie close together in memory, so they are cut as wide as can be.
    const int64_t step = *dim == 0 ? 1 : divide_up(shape[*dim], workers);
    parallel_ranges(workers, divide_up(shape[*dim], step), [&](int, int64_t begin, int64_t end) {
      run_slice(*dim, begin * step, std::min(end * step, shape[*dim]));
    });
  }

 private:
  void add_dimension(std::size_t dim) {
    selection_.shape.insert_at(dim, 1);
    for (Shape* strides : strides_) strides->insert_at(dim, 0);
  }

  /// True if elements that differ along a dimension that the table itself strides never meet, whatever the indices.
  bool table_keeps_apart() const {
    Layout table;
    for (std::size_t d = 0; d < selection_.shape.size(); ++d) {
      if (selection_.table.strides[d] == 0) continue;
      table.shape.push_back(selection_.shape[d]);
      table.strides.push_back(selection_.table.strides[d]);
    }
    for (const Lookup& lookup : selection_.lookups) {
      table.shape.push_back(lookup.extent);
      table.strides.push_back(lookup.stride);
    }
    return !table.may_overlap_itself();
  }

  /// A dimension whose slices write to different places, so that their order does not matter: the outermost that
  /// divides well, or else the longest.
  std::optional<std::size_t> dimension_to_share(int workers) const {
    constexpr int64_t kLeastRun = 64;
    if (writes_table_ && !table_keeps_apart()) return std::nullopt;
    const Shape& shape = selection_.shape;
    std::optional<std::size_t> longest;
    for (std::size_t d = 0; d < shape.size(); ++d) {
      const int64_t stride = (writes_table_ ? selection_.table : selection_.values).strides[d];
      // Threads that took turns within a cache line would be slower than one.
      if (shape[d] < 2 || shape[d] * std::abs(stride) < workers * kLeastRun) continue;
      if (shape[d] >= 8 * workers || shape[d] % workers == 0) return d;
      if (!longest || shape[d] > shape[*longest]) longest = d;
    }
    return longest;
  }

  /// Everything from `begin` to `end` along `dim`, in row-major order.
  void run_slice(std::size_t dim, int64_t begin, int64_t end) const {
    const std::size_t run = selection_.shape.size() - 1, row = run - 1;
    int64_t sizes[max_rank + 1];
    std::copy_n(selection_.shape.data(), run + 1, sizes);
    sizes[dim] = end - begin;

    Places table, values;
    table.memory = selection_.table.memory;
    table.stride = selection_.table.strides[run];
    values.memory = selection_.values.memory;
    values.stride = selection_.values.strides[run];
    int64_t filled = 0;
    const auto flush = [&] {
      move_(writes_table_ ? table : values, writes_table_ ? values : table, filled, sizes[run]);
      filled = 0;
    };

    Rows rows(sizes, run, {strides_.data(), strides_.size()});
    do {
      for (int64_t done = 0; done < sizes[row];) {
        const auto start = [&](const Access& access, std::size_t operand) {
          return access.offset + begin * access.strides[dim] + rows.offset(operand) + done * access.strides[row];
        };
        const int64_t count = std::min(sizes[row] - done, Places::kCapacity - filled);
        count_from(start(selection_.table, 0), selection_.table.strides[row], count, table.offsets + filled);
        count_from(start(selection_.values, 1), selection_.values.strides[row], count, values.offsets + filled);
        for (std::size_t i = 0; i < selection_.lookups.size(); ++i) {
          const Lookup& lookup = selection_.lookups[i];
          look_up(lookup, start(lookup.indices, 2 + i), lookup.indices.strides[row], count, table.offsets + filled);
        }
        done += count;
        filled += count;
        if (filled == Places::kCapacity) flush();
      }
    } while (rows.advance());
    flush();
  }

  static void count_from(int64_t start, int64_t stride, int64_t count, int64_t* offsets) {
    for (int64_t i = 0; i < count; ++i, start += stride) offsets[i] = start;
  }

  static void look_up(const Lookup& lookup, int64_t start, int64_t stride, int64_t count, int64_t* offsets) {
    const int64_t* indices = static_cast<const int64_t*>(lookup.indices.memory) + start;
    const int64_t extent = lookup.extent, step = lookup.stride;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = indices[i * stride];
      offsets[i] += (index < 0 ? index + extent : index) * step;
    }
  }

  Selection& selection_;
  bool writes_table_;
  Move move_;
  InlineVector<Shape*, 8> strides_;  // of the table, the values and each lookup
};

}  // namespace

void gather(Selection& selection) { Transfer(selection, false, Combine::replace).run(); }

void scatter(Selection& selection, Combine combine) { Transfer(selection, true, combine).run(); }

}  // namespace plait::cpu
