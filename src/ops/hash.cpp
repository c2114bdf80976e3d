#include <plait/ops/statistics.hpp>

#include "ops/reduction.hpp"

namespace plait {

Tensor hash_tensor(In x, const Dims& dims, HashOptions options) {
  if (options.mode != 0) fail<ValueError>("hash_tensor: the only mode is 0, not {}", options.mode);
  const Fold fold("hash_tensor", x, dims, options.keepdim);
  if (fold.count() == 0) fail<ShapeError>("hash_tensor: there are no elements to hash in shape {}", x.shape());
  Tensor words = fold.to_rows(x.is_floating_point() ? x.detach().to(float64).view(int64) : x.to(int64));
  Tensor odd_ones = zeros_like(words.select(-1, 0));
  for (int64_t length = fold.count(); length > 0; length /= 2) {
    if (length % 2 == 1) odd_ones = odd_ones ^ words.select(-1, length - 1);
    words = words.narrow(-1, 0, length / 2) ^ words.narrow(-1, length / 2, length / 2);
  }
  return row_major_copy(odd_ones.reshape(fold.result_shape()).view(uint64));
}

}  // namespace plait
