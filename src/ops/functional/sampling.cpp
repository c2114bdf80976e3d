#include <plait/nn/resampling.hpp>

#include "ops/functional/places.hpp"
#include "primitives/images/grid_sample.hpp"

namespace plait::nn::functional {

Tensor grid_sample(In x, In grid, const GridSampleOptions& options) {
  if (is_autocasting()) return autocast({Precision::single, Precision::common}, grid_sample, x, grid, options);
  const auto sampling = sampling_of(options);
  if (x.ndim() != 4 && x.ndim() != 5)
    fail<DimensionError>("grid_sample: input {} is not a batch of images or of volumes", x.shape());
  if (grid.ndim() != x.ndim() || grid.size(0) != x.size(0) || grid.size(-1) != x.ndim() - 2)
    fail<ShapeError>("grid_sample: input {} needs a grid [{}, {}], not {}", x.shape(), x.size(0),
                     x.ndim() == 4 ? "height, width, 2" : "depth, height, width, 3", grid.shape());
  check_places("grid_sample", x, x.ndim() - 2);
  check_floating("grid_sample", x.dtype());
  check_alike("grid_sample", x, grid);
  return sample_grid(x, grid, sampling);
}

Tensor affine_grid(In theta, const Shape& size, AffineGridOptions options) {
  check_floating("affine_grid", theta.dtype());
  const int64_t rank = std::ssize(size) - 2;
  if ((rank != 2 && rank != 3) || *std::min_element(size.begin(), size.end()) < 1)
    fail<ValueError>("affine_grid: size must be the shape of some images or volumes, not {}", size);
  if (const Shape needed{size[0], rank, rank + 1}; theta.shape() != needed)
    fail<ShapeError>("affine_grid: size {} needs theta {}, not {}", size, needed, theta.shape());
  const Tensor maps = widened(theta);
  Shape each_map{size[0]};
  each_map.resize(rank + 1, 1);
  each_map.push_back(rank);
  const auto column = [&](int64_t index) { return maps.select(2, index).reshape(each_map); };
  Tensor grid = column(rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t count = size[rank + 1 - axis];
    Shape along{count};
    along.resize(axis + 2, 1);
    const Tensor from_middle = arange(1 - count, count, 2, {maps.dtype(), maps.device()}).view(along);
    grid = grid + column(axis) * (from_middle / std::max<int64_t>(options.align_corners ? count - 1 : count, 1));
  }
  return grid.to(theta.dtype()).contiguous();
}

}  // namespace plait::nn::functional
