#include <plait/ops/statistics.hpp>

#include "ops/reduction.hpp"

namespace plait {

Tensor hash_tensor(In x, const Dims& dims, HashOptions options) {
  if (options.mode != 0) fail<ValueError>("hash_tensor: the only mode is 0, not {}", options.mode);
  const Fold fold("hash_tensor", x, dims, options.keepdim);
  if (fold.count() == 0) fail<ShapeError>("hash_tensor: there are no elements to hash in shape {}", x.shape());
  Tensor words = fold.to_rows(x.is_floating_point() ? x.detach().to(float64).view(int64) : x.to(int64));
  Tensor left_over = zeros_like(words.select(-1, 0));
  // A pass folds several pieces of each row, so that it stores little.
  constexpr int64_t kMostPieces = 8;
  for (int64_t length = fold.count(); length > 1; length = words.size(-1)) {
    const int64_t pieces = std::min(kMostPieces, length), piece = length / pieces;
    for (int64_t i = pieces * piece; i < length; ++i) left_over = left_over ^ words.select(-1, i);
    Tensor folded = words.narrow(-1, 0, piece);
    for (int64_t i = 1; i < pieces; ++i) folded = folded ^ words.narrow(-1, i * piece, piece);
    words = folded;
  }
  return row_major_copy((left_over ^ words.select(-1, 0)).reshape(fold.result_shape()).view(uint64));
}

}  // namespace plait
