// Programs without reductions, whose elements may be visited in any order.

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "backends/cpu/interpreter/cursor.hpp"
#include "backends/cpu/interpreter/evaluator.hpp"
#include "backends/cpu/interpreter/passes.hpp"

namespace plait::cpu {
namespace {

// Tiles start on cache lines where they can.
constexpr int64_t kTileUnit = 64;
constexpr int64_t kLeastTiles = 32;

/// Orders the dimensions as the first output lies in memory.
void follow_output(Program& program) {
  const std::size_t rank = program.shape.size();
  const Shape& strides = program.outputs[0].target.strides;
  const auto reach = [&](std::uint8_t d) { return std::abs(strides[d]); };
  std::uint8_t order[max_rank];
  for (std::size_t d = 0; d < rank; ++d) {
    std::size_t at = d;
    for (; at > 0 && program.shape[d] > 1 && reach(order[at - 1]) < reach(d); --at) order[at] = order[at - 1];
    order[at] = d;
  }
  rearrange(program, {order, rank});
}

/// Looks for an input that is contiguous along another dimension than the last, and makes that the last but one.
bool face_transposed_input(Program& program) {
  const std::size_t rank = program.shape.size();
  if (rank < 2) return false;
  for (const Access& input : program.inputs) {
    const std::size_t unit = std::find(input.strides.begin(), input.strides.end(), 1) - input.strides.begin();
    if (unit + 1 >= rank || input.strides.back() == 0) continue;
    std::uint8_t order[max_rank];
    std::iota(order, order + rank, 0);
    std::rotate(order + unit, order + unit + 1, order + rank - 1);
    rearrange(program, {order, rank});
    return true;
  }
  return false;
}

/// Cuts the last dimension into strips, and each strip, in row-major order, into tiles.
class Tiling {
 public:
  /// `widest_strip` is at most `longest`, or else the whole width.
  Tiling(const Shape& shape, int64_t longest, int64_t widest_strip)
      : width_(shape.back()), rows_(numel(shape) / width_) {
    strip_ = even_piece(width_, widest_strip, kTileUnit);
    // A tile is either whole rows or part of one, so that as many operands as possible are contiguous in it.
    piece_ = even_piece(strip_, longest, kTileUnit);
    pieces_ = divide_up(strip_, piece_);
    tile_rows_ = pieces_ > 1 ? 1 : longest / piece_;
    strip_tiles_ = divide_up(rows_, tile_rows_) * pieces_;
  }

  int64_t tiles() const { return strip_tiles_ * divide_up(width_, strip_); }

  /// Calls `narrow(first, width)` on entering a strip and `run(start, count)` for each of tiles [begin, end).
  template <class Narrow, class Run>
  void visit(int64_t begin, int64_t end, const Narrow& narrow, const Run& run) const {
    while (begin < end) {
      const int64_t first = begin / strip_tiles_ * strip_;
      const int64_t width = std::min(strip_, width_ - first);
      if (width != width_) narrow(first, width);
      int64_t row = begin % strip_tiles_ / pieces_ * tile_rows_;
      int64_t column = begin % pieces_ * piece_;
      for (; begin < end && row < rows_; ++begin) {
        run(row * width + column, std::min(tile_rows_, rows_ - row) * std::min(piece_, width - column));
        column += piece_;
        if (column < width) continue;
        column = 0;
        row += tile_rows_;
      }
    }
  }

 private:
  int64_t width_, rows_, strip_, piece_, pieces_, tile_rows_, strip_tiles_;
};

/// A load and a store need no buffer between them.
void run_copy(const Program& program, int64_t elements, bool in_strips) {
  // A transposed tile is 16 rows of this strip: a cache line of float32 from each column.
  constexpr int64_t kLongestTile = 4096;
  constexpr int64_t kStrip = 256;
  const Access& from = program.inputs[program.steps[0].args[0]];
  const Access& to = program.outputs[0].target;
  if (first_element(from) == first_element(to) && from.strides == to.strides) return;
  const auto size = static_cast<int64_t>(element_size(to.dtype));
  const CopyLoop copy = kernels().copy[to.dtype];
  const Tiling tiling(program.shape, kLongestTile, in_strips ? kStrip : program.shape.back());
  share_work(tiling.tiles(), elements, in_strips ? 6 : 4, [&](int64_t begin, int64_t end) {
    int64_t sizes[max_rank];
    const std::span shape(sizes, std::copy(program.shape.begin(), program.shape.end(), sizes));
    int64_t shift = 0;
    const auto narrow = [&](int64_t first, int64_t width) {
      shift = first;
      shape.back() = width;
    };
    tiling.visit(begin, end, narrow, [&](int64_t start, int64_t count) {
      Cursor cursor(shape, start);
      const auto address = [&](const Access& access) {
        return first_element(access) + (cursor.offset(access.strides) + shift * access.strides.back()) * size;
      };
      cursor.walk(count, [&](int64_t, int64_t rows, int64_t columns) {
        copy(address(to), cursor.pitch(to.strides), address(from), cursor.pitch(from.strides), rows, columns);
      });
    });
  });
}

bool is_copy(const Program& program) {
  return program.steps.size() == 1 && program.steps[0].op == Op::load && program.outputs.size() == 1;
}

}  // namespace

void run_elementwise(Program& program) {
  if (program.outputs.empty()) return;
  if (program.shape.size() > 1) follow_output(program);
  const int64_t elements = numel(program.shape);
  const bool in_strips = face_transposed_input(program) && program.shape.back() > Plan::kShortestTile;
  if (is_copy(program) && !program.shape.empty()) return run_copy(program, elements, in_strips);

  const Plan plan(program, in_strips);
  // A single loop takes long tiles, of which there may be too few to share evenly.
  const int64_t share = elements < kSmallElements ? elements : round_up(elements / kLeastTiles, kSmallElements / 4);
  const int64_t tile = std::min(plan.tile, share);
  if (elements <= tile) {
    std::byte* scratch = PLAIT_SCRATCH(plan.scratch_bytes());
    return Evaluator(plan, scratch).run(0, elements);
  }
  const Tiling tiling(program.shape, tile, in_strips ? tile : program.shape.back());
  share_work(tiling.tiles(), elements, plan.cost, [&](int64_t begin, int64_t end) {
    std::byte* scratch = PLAIT_SCRATCH(plan.scratch_bytes());
    Evaluator evaluator(plan, scratch);
    tiling.visit(
        begin, end, [&](int64_t first, int64_t width) { evaluator.narrow(first, width); },
        [&](int64_t start, int64_t count) { evaluator.run(start, count); });
  });
}

}  // namespace plait::cpu
