#include <limits>
#include <optional>

#include "backends/gpu/algorithms.hpp"
#include "backends/gpu/expressions.hpp"
#include "backends/gpu/text.hpp"
#include "backends/gpu/tiles.hpp"

namespace plait::gpu {
namespace {

constexpr int64_t kMostInt = std::numeric_limits<std::int32_t>::max();
constexpr int64_t kTile = 64;

constexpr std::size_t kA = 0;
constexpr std::size_t kB = 1;

constexpr const char* kFunctions = R"(
#define TILE $tile
#define DEPTH 16
#define SIDE 16
#define EACH (TILE / SIDE)
enum { A, B, OUT, ROW };
FUNCTION $T multiply_add($T x, $T y, $T z) { return $fma; }
FUNCTION void stage(IN_SHARED $T* to, GLOBAL const $B* from, Size lines, Size depth, Size line_step, Size depth_step) {
  for (u32 i = THREAD; i < TILE * DEPTH; i += THREADS) {
    const u32 line = depth_step == 1 ? i / DEPTH : i % TILE, k = depth_step == 1 ? i % DEPTH : i / TILE;
    const $B bits = line < lines && k < depth ? from[(Offset)(line * line_step + k * depth_step)] : 0;
    to[k * (TILE + 1) + line] = $element;
  }
}
)";

// A block computes a tile of the result from panels staged in shared memory, and each thread EACH by EACH of it. A
// panel is summed apart from the total, which keeps the serial sums short. A block with fewer threads than SIDE by
// SIDE takes its tile in turns.
constexpr const char* kKernel = R"(
  SHARED $T rows[DEPTH * (TILE + 1)], columns[DEPTH * (TILE + 1)];
  Size at[OPERANDS] = {0};
  LOCATE(at, a.space, (Size)BLOCK);
  for (u32 turn = 0; turn < SIDE * SIDE / THREADS; ++turn) {
    const u32 seat = turn * THREADS + THREAD, x = seat % SIDE, y = seat / SIDE;
    $T total[EACH * EACH] = {0};
    for (Size k = 0; k < a.k; k += DEPTH) {
      stage(rows, left + a.left_offset + (Offset)(at[A] + k * a.left_depth), a.m - at[ROW], a.k - k,
            a.left_line, a.left_depth);
      $right
      BARRIER;
      $T panel[EACH * EACH] = {0};
      UNROLL for (int d = 0; d < DEPTH; ++d) {
        UNROLL for (int i = 0; i < EACH * EACH; ++i)
          panel[i] = multiply_add(rows[d * (TILE + 1) + y + i / EACH * SIDE],
                                  columns[d * (TILE + 1) + x + i % EACH * SIDE], panel[i]);
      }
      UNROLL for (int i = 0; i < EACH * EACH; ++i) total[i] = $sum;
      BARRIER;
    }
    UNROLL for (int i = 0; i < EACH * EACH; ++i) {
      const u32 row = y + i / EACH * SIDE, column = x + i % EACH * SIDE;
      if (at[ROW] + row < a.m && at[COLUMN] + column < a.n) out[at[OUT] + row * a.n + column] = $result;
    }
  }
)";

constexpr const char* kStageMatrix =
    R"(stage(columns, right + a.right_offset + (Offset)(at[B] + k * a.right_depth), a.n - at[COLUMN], a.k - k,
            a.right_line, a.right_depth);)";

int64_t row_stride(const Access& matrix) { return matrix.strides[matrix.strides.size() - 2]; }
int64_t column_stride(const Access& matrix) { return matrix.strides.back(); }

Axes batch_axes(const Product& product) {
  Axes axes;
  int64_t out_stride = numel(product.batch) * product.m * product.n;
  for (std::size_t d = 0; d < product.batch.size(); ++d) {
    out_stride /= product.batch[d];
    axes.emplace_back(product.batch[d], PerOperand{product.a.strides[d], product.b.strides[d], out_stride, 0, 0});
  }
  merge(axes);
  return axes;
}

void multiply_in_tiles(Launcher& launcher, const Product& product) {
  const DType dtype = product.a.dtype;
  Axes axes = batch_axes(product);
  add_tile_axes(axes, product.m, product.n, row_stride(product.a), column_stride(product.b));
  Variant variant("plait_matmul",
                  {.rank = rank_class(product.batch.size() + 2, axes.size()), .operands = kTileOperands});
  variant.add(dtype);
  const auto bind = [&](Arguments& arguments) {
    arguments.access("left", product.a);
    arguments.access("right", product.b);
    arguments.buffer("out", dtype, product.out);
    arguments.size("m", product.m);
    arguments.size("n", product.n);
    arguments.size("k", product.k);
    arguments.size("left_line", row_stride(product.a));
    arguments.size("left_depth", column_stride(product.a));
    arguments.size("right_line", column_stride(product.b));
    arguments.size("right_depth", row_stride(product.b));
    arguments.space("space", axes);
  };
  launcher.launch_blocks(variant, count(axes), bind, [&] { return write_tiles(dtype, kStageMatrix, "total[i]"); });
}

/// `operand` as a BLAS takes it, if it can: rows or columns dense and apart, and one stride through the whole batch.
std::optional<Gemm::Matrix> as_matrix(const Access& operand, const Shape& batch, int64_t rows, int64_t columns) {
  Axes axes;
  for (std::size_t d = 0; d < batch.size(); ++d) axes.emplace_back(batch[d], 1).strides[0] = operand.strides[d];
  merge(axes);
  const int64_t batch_stride = axes.empty() ? 0 : axes[0].strides[0];
  if (axes.size() > 1 || batch_stride < 0) return std::nullopt;
  for (const bool transposed : {false, true}) {
    const int64_t length = transposed ? rows : columns;
    const int64_t lines = transposed ? columns : rows;
    const int64_t step = transposed ? row_stride(operand) : column_stride(operand);
    const int64_t leading = lines == 1 ? length : transposed ? column_stride(operand) : row_stride(operand);
    if ((length == 1 || step == 1) && leading >= length && leading <= kMostInt)
      return Gemm::Matrix{operand.memory, operand.offset, transposed, leading, batch_stride};
  }
  return std::nullopt;
}

/// As `as_matrix`, but where that fails, a dense copy in `copy`: copying costs far less than a slower product. Nothing
/// if no buffer could hold the copy.
std::optional<Gemm::Matrix> matrix_or_copy(Launcher& launcher, const Access& operand, const Shape& batch, int64_t rows,
                                           int64_t columns, Scratch& copy) {
  if (const auto matrix = as_matrix(operand, batch, rows, columns)) return matrix;
  const bool shared = std::all_of(operand.strides.begin(), operand.strides.end() - 2, [](int64_t s) { return s == 0; });
  Program program;
  for (const int64_t size : batch) program.shape.push_back(shared ? 1 : size);
  program.shape.push_back(rows);
  program.shape.push_back(columns);
  const std::size_t bytes = numel(program.shape) * element_size(operand.dtype);
  if (bytes > launcher.facts().largest_buffer) return std::nullopt;
  copy = Scratch(launcher.pool(), bytes);
  const Access target{copy.get(), operand.dtype, 0, dense_strides(program.shape)};
  program.outputs.push_back({target, program.load(operand)});
  map(launcher, program);
  return Gemm::Matrix{copy.get(), 0, false, columns, shared ? 0 : rows * columns};
}

/// Makes a batch whose matrices all meet one `b`, and whose rows follow evenly, into one taller product.
void stack_rows(Product& product) {
  const Axes axes = batch_axes(product);
  if (axes.size() != 1 || axes[0].strides[kB] != 0) return;
  const int64_t stride = product.m == 1 ? axes[0].strides[kA] : row_stride(product.a);
  if (axes[0].strides[kA] != product.m * stride) return;
  product.m *= axes[0].size;
  product.batch.clear();
  product.a.strides = {stride, column_stride(product.a)};
  product.b.strides = {row_stride(product.b), column_stride(product.b)};
}

bool multiply_with_blas(Launcher& launcher, const Product& product) {
  const int64_t batch = numel(product.batch);
  if (!launcher.driver().has_gemm(product.a.dtype, batch > 1)) return false;
  if (std::max({batch, product.m, product.n, product.k}) > kMostInt) return false;
  Scratch a_copy;
  Scratch b_copy;
  const auto a = matrix_or_copy(launcher, product.a, product.batch, product.m, product.k, a_copy);
  const auto b = matrix_or_copy(launcher, product.b, product.batch, product.k, product.n, b_copy);
  if (!a || !b) return false;
  Gemm gemm{product.a.dtype, batch, product.m, product.n, product.k, *a, *b, product.out};
  const std::size_t scratch_bytes = launcher.driver().scratch_bytes(gemm);
  if (scratch_bytes > launcher.facts().largest_buffer) return false;
  const Scratch scratch(launcher.pool(), scratch_bytes);
  gemm.scratch = scratch.get();
  return launcher.making_room([&] { return launcher.driver().gemm(gemm); });
}

}  // namespace

void add_tile_axes(Axes& axes, int64_t m, int64_t n, int64_t left_line, int64_t right_line) {
  axes.emplace_back(divide_up(m, kTile), PerOperand{kTile * left_line, 0, kTile * n, kTile, 0});
  axes.emplace_back(divide_up(n, kTile), PerOperand{0, kTile * right_line, kTile, 0, kTile});
}

Code write_tiles(DType dtype, const std::string& stage_right, const std::string& result) {
  const std::string type = value_type(dtype);
  const std::string fma =
      is_floating_point(dtype) ? "fma(x, y, z)" : apply(Op::add, dtype, apply(Op::mul, dtype, "x", "y"), "z");
  return {fill(kKernel, {{"T", type},
                         {"sum", apply(Op::add, dtype, "total[i]", "panel[i]")},
                         {"right", stage_right},
                         {"result", encode(dtype, result)}}),
          fill(kFunctions, {{"tile", std::to_string(kTile)},
                            {"T", type},
                            {"B", bits_type(dtype)},
                            {"fma", fma},
                            {"element", decode(dtype, "bits")}})};
}

void matmul(Launcher& launcher, Product& product) {
  stack_rows(product);
  if (!multiply_with_blas(launcher, product)) multiply_in_tiles(launcher, product);
}

}  // namespace plait::gpu
