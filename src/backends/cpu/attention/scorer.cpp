#include "backends/cpu/attention/scorer.hpp"

namespace plait::cpu::attention {
namespace {

template <class T>
gemm::Matrix<T> matrix_at(const Access& access, int64_t offset) {
  return {static_cast<const T*>(access.memory) + offset, access.strides[access.strides.size() - 2],
          access.strides.back()};
}

}  // namespace

Scorer::Scorer(const Attention& problem)
    : p(problem),
      loops(kernels()),
      products(std::get<gemm::Kernels<float>>(gemm::kernel_table())),
      heads(numel(p.batch)),
      block_keys(std::min(p.keys, kKeyBlock)),
      // An odd number of cache lines, so that a column is spread over every set of the cache.
      stride(round_up(block_keys, kPadding) | kPadding),
      panel_(products.geometry.panel),
      has_few_queries_(p.queries <= gemm::kTileRows) {}

int64_t Scorer::offset(const Attention::Matrices& matrices, int64_t head) const {
  int64_t offset = matrices.access.offset;
  int64_t run = matrices.run;
  for (std::size_t d = p.batch.size(); head > 0; run = 1) {
    --d;
    offset += head % p.batch[d] / run * matrices.access.strides[d];
    head /= p.batch[d];
  }
  return offset;
}

Matrix Scorer::matrix(const Attention::Matrices& matrices, int64_t head) const {
  return matrix_at<float>(matrices.access, offset(matrices, head));
}

Head Scorer::head(int64_t index) const {
  return {matrix(p.query, index), matrix(p.key, index), matrix(p.value, index),
          p.mask.access.memory == nullptr ? 0 : offset(p.mask, index)};
}

int Scorer::workers(int products) const {
  // In multiplications. Fetching a key costs about as much as a tile's worth of queries, and so does starting a head.
  constexpr double kLeastEach = 1 << 18;
  const double pairs = static_cast<double>(p.queries + gemm::kTileRows) * static_cast<double>(p.keys + kPadding);
  return workers_for(pairs * static_cast<double>(heads) * (p.width + p.value_width + kPadding) * products / 2,
                     kLeastEach);
}

Panels Scorer::pack(Matrix from, int64_t rows, int64_t cols, float* space) const {
  products.pack(from, rows, cols, {space, panel_, rows * panel_});
  return {space, panel_, rows * panel_};
}

Panels Scorer::pack_for_queries(Matrix from, int64_t rows, int64_t cols, float* space) const {
  return has_few_queries_ && from.col == 1 ? Panels{from.data, from.row, panel_} : pack(from, rows, cols, space);
}

Columns Scorer::prepare(Matrix left, Matrix rows, Range keys, int64_t width, float* space) const {
  const Matrix block = rows.from(keys.first, 0);
  if (has_few_queries_ && width >= gemm::kMostLanes && left.col == 1 && block.col == 1)
    return {{block.data, block.row, panel_}, products.dots};
  return {pack_for_queries(block.transposed(), width, keys.size(), space), products.tiles};
}

Band Scorer::score(const Head& head, Range queries, Range keys, const Columns& prepared, float* space) const {
  const Band band{space, stride, queries.size(),
                  (p.is_causal ? std::min(keys.end, queries.end) : keys.end) - keys.first};
  prepared.multiply(
      {band.rows, band.cols, p.width, head.query.from(queries.first, 0), prepared.data, space, stride, false});
  const Access& mask = p.mask.access;
  if (mask.memory == nullptr) {
    loops.hide_future(band, p.scale, p.is_causal ? queries.first - keys.first + 1 : band.cols);
  } else if (mask.dtype == bool_) {
    loops.hide_masked(band, p.scale, matrix_at<std::uint8_t>(mask, head.mask_offset).from(queries.first, keys.first));
  } else {
    loops.add_mask(band, p.scale, matrix_at<float>(mask, head.mask_offset).from(queries.first, keys.first));
  }
  return band;
}

}  // namespace plait::cpu::attention
