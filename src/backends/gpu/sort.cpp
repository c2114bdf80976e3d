#include <bit>

#include "backends/gpu/algorithms.hpp"
#include "backends/gpu/expressions.hpp"
#include "backends/gpu/text.hpp"

// A merge sort. A bitonic network sorts tiles in shared memory, breaking ties by place so that it is stable. Each
// further pass doubles the sorted runs: every thread finds by bisection where its few outputs begin, and merges them.
namespace plait::gpu {
namespace {

// With 8-byte keys and their slots this is 20 KiB, within the shared memory that OpenCL promises.
constexpr int64_t kTile = 2048;

// Keys are unsigned numbers in the order wanted. What differs between dtypes of one size is an argument.
constexpr const char* kKey = R"(
typedef $B Bits;
typedef $K Key;
#define TILE $tile
#define MERGED (TILE / THREADS)
FUNCTION Key ordered(Key bits, Key sign, Key infinity) {
  if (infinity == 0) return bits ^ sign;
  const Key magnitude = bits & (sign - 1);
  const bool is_nan = magnitude > infinity || (sizeof(Bits) == 1 && infinity == sign - 1 && bits == sign);
  return is_nan ? ~(Key)0 : bits & sign ? sign - magnitude : sign + magnitude;
}
#define KEY(bits) (ordered(bits, a.sign, a.infinity) ^ (Key)a.flip)
)";

// A row is cut into pieces of `span` slots, and a tile holds as many pieces as fit. Empty slots sort to the end.
constexpr const char* kSortTiles = R"(
  SHARED Key keys[TILE];
  SHARED u16 slots[TILE];
  const u32 span = 1u << a.span_shift;
  const Size first_piece = (Size)BLOCK * (TILE >> a.span_shift), pieces_left = a.rows * a.pieces - first_piece;
  const u32 used = pieces_left < TILE >> a.span_shift ? pieces_left << a.span_shift : TILE;
  const Size first_row = first_piece / a.pieces, first_column = (first_piece - first_row * a.pieces) * span;
  for (u32 slot = THREAD; slot < used; slot += THREADS) {
    const Size row = first_row + (slot >> a.span_shift), column = first_column + (slot & (span - 1));
    keys[slot] = column < a.length ? KEY(in[a.in_offset + row * a.length + column]) : ~(Key)0;
    slots[slot] = slot & (span - 1);
  }
  BARRIER;
  for (u32 size = 2, gap = 1; size <= span; gap = gap > 1 ? gap / 2 : (size *= 2) / 2) {
    for (u32 pair = THREAD; pair < used / 2; pair += THREADS) {
      const u32 low = 2 * pair - (pair & (gap - 1)), high = low ^ (2 * gap == size ? size - 1 : gap);
      const Key low_key = keys[low], high_key = keys[high];
      const u16 low_slot = slots[low], high_slot = slots[high];
      if (high_key < low_key || (high_key == low_key && high_slot < low_slot)) {
        keys[low] = high_key, keys[high] = low_key;
        slots[low] = high_slot, slots[high] = low_slot;
      }
    }
    BARRIER;
  }
  for (u32 slot = THREAD; slot < used; slot += THREADS) {
    const Size start = (first_row + (slot >> a.span_shift)) * a.length, column = first_column + (slot & (span - 1));
    if (column >= a.length) continue;
    values[start + column] = in[a.in_offset + start + first_column + slots[slot]];
    indices[start + column] = first_column + slots[slot];
  }
)";

// The block trades its outputs through shared memory, so that neighbouring threads store neighbouring elements.
constexpr const char* kMerge = R"(
  SHARED Size sources[MERGED * (THREADS + 1)];
  const Size row = BLOCK / a.tiles, start = row * a.length, tile = (BLOCK - row * a.tiles) * TILE;
  const Size first = tile + THREAD * MERGED, pair = tile & ~(2 * a.run - 1);
  const Size middle = pair + a.run < a.length ? pair + a.run : a.length;
  const Size end = middle + a.run < a.length ? middle + a.run : a.length;
  GLOBAL const Bits* const runs = run_values + start;
  if (first < end) {
    const Size taken = first - pair;
    Size left = taken > end - middle ? first - (end - middle) : pair, limit = first < middle ? first : middle;
    while (left < limit) {
      const Size guess = left + (limit - left) / 2;
      if (KEY(runs[guess]) <= KEY(runs[middle + (first - guess) - 1])) left = guess + 1; else limit = guess;
    }
    Size right = middle + (first - left);
    for (int i = 0; i < MERGED && first + i < end; ++i) {
      const bool from_left = right == end || (left < middle && KEY(runs[left]) <= KEY(runs[right]));
      sources[i * (THREADS + 1) + THREAD] = from_left ? left++ : right++;
    }
  }
  BARRIER;
  for (u32 slot = THREAD; slot < TILE && tile + slot < end; slot += THREADS) {
    const Size source = sources[slot % MERGED * (THREADS + 1) + slot / MERGED];
    values[start + tile + slot] = runs[source];
    indices[start + tile + slot] = run_indices[start + source];
  }
)";

Code write_kernel(const char* body, DType dtype) {
  return {body, fill(kKey, {{"B", bits_type(dtype)},
                            {"K", element_size(dtype) == 8 ? "u64" : "u32"},
                            {"tile", std::to_string(kTile)}})};
}

struct Sorted {
  void* values;
  void* indices;
};

}  // namespace

void sort(Launcher& launcher, const Sort& sort) {
  const DType dtype = sort.in.dtype;
  const std::size_t bytes = element_size(dtype);
  const int span_shift = static_cast<int>(std::bit_width<std::uint64_t>(std::min(sort.length, kTile) - 1));
  const int64_t tiles = divide_up(sort.length, kTile);
  const int passes = static_cast<int>(std::bit_width<std::uint64_t>(tiles - 1));
  const int64_t spare_count = passes > 0 ? sort.rows * sort.length : 0;
  const Scratch spare_values(launcher.pool(), spare_count * bytes);
  const Scratch spare_indices(launcher.pool(), spare_count * sizeof(int64_t));
  Sorted to{sort.values, sort.indices};
  Sorted from{spare_values.get(), spare_indices.get()};
  if (passes % 2 != 0) std::swap(to, from);

  const auto launch = [&](const char* name, const char* body, int64_t blocks, const auto& bind_rest) {
    Variant variant(name, {});
    variant.add(bytes);
    const auto bind = [&](Arguments& arguments) {
      const bool has_sign = traits(dtype).is_signed;
      arguments.buffer("values", dtype, to.values);
      arguments.buffer("indices", "i64", to.indices);
      arguments.size("length", sort.length);
      arguments.size("sign", has_sign ? int64_t{1} << (8 * bytes - 1) : 0);
      arguments.size("infinity", static_cast<int64_t>(traits(dtype).format.greatest_bits));
      arguments.size("flip", sort.descending ? -1 : 0);
      bind_rest(arguments);
    };
    launcher.launch_blocks(variant, blocks, bind, [&] { return write_kernel(body, dtype); });
  };
  const auto merge_runs = [&](int64_t run, int64_t blocks) {
    launch("plait_merge", kMerge, blocks, [&](Arguments& arguments) {
      arguments.buffer("run_values", dtype, from.values);
      arguments.buffer("run_indices", "i64", from.indices);
      arguments.size("tiles", tiles);
      arguments.size("run", run);
    });
  };

  launch("plait_sort", kSortTiles, divide_up(sort.rows * tiles, kTile >> span_shift), [&](Arguments& arguments) {
    arguments.access("in", sort.in);
    arguments.size("rows", sort.rows);
    arguments.size("pieces", tiles);
    arguments.number("span_shift", span_shift);
  });
  if (passes == 0) merge_runs(kTile, 0);  // built now, so that longer rows find it ready
  for (int pass = 0; pass < passes; ++pass) {
    std::swap(to, from);
    merge_runs(kTile << pass, sort.rows * tiles);
  }
}

}  // namespace plait::gpu
