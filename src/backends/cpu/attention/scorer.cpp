#include "backends/cpu/attention/scorer.hpp"

namespace plait::cpu::attention {

template <class T>
Scorer<T>::Scorer(const Attention& problem)
    : p(problem),
      loops(std::get<Kernels<T>>(kernel_table())),
      products(std::get<gemm::Kernels<T>>(gemm::kernel_table())),
      is_narrow(is_half(p.query.access.dtype)),
      scale(static_cast<T>(p.scale)),
      heads(numel(p.batch)),
      block_keys(std::min(p.keys, kKeyBlock)),
      // An odd number of cache lines, so that a column is spread over every set of the cache.
      stride(round_up(block_keys, kPadding) | kPadding),
      panel_(products.geometry.panel),
      has_few_queries_(p.queries <= gemm::kTileRows) {}

template <class T>
Stored Scorer<T>::matrix(const Attention::Matrices& matrices, int64_t head) const {
  const Access& access = matrices.access;
  int64_t offset = access.offset;
  int64_t run = matrices.run;
  for (std::size_t d = p.batch.size(); head > 0; run = 1) {
    --d;
    offset += head % p.batch[d] / run * access.strides[d];
    head /= p.batch[d];
  }
  const auto size = static_cast<int64_t>(element_size(access.dtype));
  return {{static_cast<const char*>(access.memory) + offset * size, access.strides[access.strides.size() - 2],
           access.strides.back(), size},
          access.dtype};
}

template <class T>
Head Scorer<T>::head(int64_t index) const {
  return {matrix(p.query, index), matrix(p.key, index), matrix(p.value, index),
          p.mask.access.memory == nullptr ? Stored{} : matrix(p.mask, index)};
}

template <class T>
int Scorer<T>::workers(int products) const {
  // In multiplications. Fetching a key costs about as much as a tile's worth of queries, and so does starting a head.
  constexpr double kLeastEach = 1 << 18;
  const double pairs = static_cast<double>(p.queries + gemm::kTileRows) * static_cast<double>(p.keys + kPadding);
  return workers_for(pairs * static_cast<double>(heads) * (p.width + p.value_width + kPadding) * products / 2,
                     kLeastEach);
}

template <class T>
Matrix<T> Scorer<T>::read(const Stored& from, Range rows, Range cols, T* space) const {
  const gemm::Operand block = from.from(rows.first, cols.first);
  if constexpr (std::is_same_v<T, float>) {
    if (is_half(from.dtype)) {
      // Rows that follow each other are widened as one, and so are rows that are all the same.
      const int64_t width = cols.size(), height = block.row == 0 ? 1 : rows.size();
      const int64_t joined = block.col == 1 && block.row == width ? height : 1;
      gemm::widen_and_pack(products, from.dtype, block, height / joined, width * joined, {space, width, panel_});
      return {space, block.row == 0 ? 0 : width, 1};
    }
  }
  return block.as<T>();
}

template <class T>
Panels<T> Scorer<T>::pack(Matrix<T> from, int64_t rows, int64_t cols, T* space) const {
  products.pack(from, rows, cols, {space, panel_, rows * panel_});
  return {space, panel_, rows * panel_};
}

template <class T>
Panels<T> Scorer<T>::pack_for_queries(Matrix<T> from, int64_t rows, int64_t cols, T* space) const {
  return has_few_queries_ && from.col == 1 ? Panels<T>{from.data, from.row, panel_} : pack(from, rows, cols, space);
}

template <class T>
Columns<T> Scorer<T>::prepare(const Stored& left, Matrix<T> block, int64_t keys, int64_t width, T* space) const {
  if (has_few_queries_ && width >= gemm::kMostLanes && (left.col == 1 || is_narrow) && block.col == 1)
    return {{block.data, block.row, panel_}, products.dots};
  return {pack_for_queries(block.transposed(), width, keys, space), products.tiles};
}

template <class T>
Band<T> Scorer<T>::score(Matrix<T> rows, Range queries, Range keys, const Columns<T>& prepared, const Stored& mask,
                         T* space, T* mask_space) const {
  const Band<T> band{space, stride, queries.size(),
                     (p.is_causal ? std::min(keys.end, queries.end) : keys.end) - keys.first};
  prepared.multiply({band.rows, band.cols, p.width, rows, prepared.data, space, stride, false});
  if (mask.data == nullptr) {
    loops.hide_future(band, scale, p.is_causal ? queries.first - keys.first + 1 : band.cols);
  } else if (mask.dtype == bool_) {
    loops.hide_masked(band, scale, mask.as<std::uint8_t>().from(queries.first, keys.first));
  } else if (mask.dtype == float32) {
    loops.add_float_mask(band, scale, mask.as<float>().from(queries.first, keys.first));
  } else {
    loops.add_mask(band, scale, read(mask, queries, keys, mask_space));
  }
  return band;
}

template class Scorer<float>;
template class Scorer<double>;

}  // namespace plait::cpu::attention
