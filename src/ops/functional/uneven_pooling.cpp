// Pooling whose windows are placed to give a size: adaptive and fractional.

#include <plait/ops/random.hpp>

#include "ops/functional/pooling.hpp"

namespace plait::nn::functional {
namespace {

/// `count` ranges that cover `size` places as evenly as they can.
std::vector<Boxes::Range> even_ranges(const char* name, int64_t size, int64_t count) {
  check_shape(name, {count, size});
  std::vector<Boxes::Range> ranges;
  try {
    ranges.reserve(count);
  } catch (const std::bad_alloc&) {
    fail<StorageError>("{}: out of memory for {} windows", name, count);
  }
  for (int64_t i = 0; i < count; ++i) ranges.push_back({i * size / count, ((i + 1) * size - 1) / count + 1});
  return ranges;
}

Shape adaptive_places(const char* name, In x, const Dims& output_size, int64_t count) {
  check_floating(name, x.dtype());
  check_places(name, x, count);
  Shape places = sizes_of(name, "output_size", output_size, count, 0);
  check_shape(name, with_places(x.shape(), places));
  return places;
}

/// The size of the windows that give these `places`, if they tile `x`. Otherwise it is empty.
Dims tiling_kernel(In x, const Shape& places) {
  Dims kernel;
  for (int64_t d = -std::ssize(places); const int64_t count : places) {
    if (count == 0 || x.numel() == 0 || x.size(d) % count != 0) return {};
    kernel.push_back(x.size(d++) / count);
  }
  return kernel;
}

Tensor adaptive_avg_pool(const char* name, In x, const Dims& output_size, int64_t count) {
  const Shape places = adaptive_places(name, x, output_size, count);
  if (numel(places) == 1) return x.mean(dim_range(-count, 0), true);
  if (const Dims kernel = tiling_kernel(x, places); !kernel.empty()) return avg_pool(name, x, kernel, {}, count);
  const auto means = [&](In images, int64_t rows, int64_t columns) {
    const int64_t height = images.size(-2), width = images.size(-1);
    return box_means(images, {height, width, even_ranges(name, height, rows), even_ranges(name, width, columns)});
  };
  if (count == 2) return means(x, places[0], places[1]);
  if (count == 1) return as_pooled(means(x.unsqueeze(-2), 1, places[0]), x, places);
  const Tensor slices = by_depth(means(widened(by_slices(x)), places[1], places[2]), x.size(-3));
  const Tensor y = slices.size(2) == 0 ? slices : means(slices, places[0], slices.size(2));
  return as_pooled(y.to(x.dtype()), x, places);
}

std::vector<Ranges> adaptive_ranges(const char* name, In x, const Shape& places) {
  const int64_t count = std::ssize(places);
  std::vector<Ranges> all;
  for (int64_t d = 0; d < count; ++d) {
    std::vector<int64_t> bounds;
    int64_t longest = 1;
    for (const auto [first, end] : even_ranges(name, x.size(d - count), places[d])) {
      bounds.insert(bounds.end(), {first, end});
      longest = std::max(longest, end - first);
    }
    all.push_back({tensor(bounds, {.device = x.device()}).view({1, places[d], 2}), longest});
  }
  return all;
}

ValuesAndIndices adaptive_max_pool(const char* name, In x, const Dims& output_size, int64_t count, bool finds_places) {
  const Shape places = adaptive_places(name, x, output_size, count);
  const Dims kernel = tiling_kernel(x, places);
  const auto [values, indices] = kernel.empty() ? box_maxima(x, adaptive_ranges(name, x, places))
                                                : max_pool(name, x, kernel, {}, count, finds_places);
  return {as_pooled(values, x, places, count == 2),
          finds_places ? as_pooled(indices, x, places, count == 2) : Tensor()};
}

Shape fractional_places(const char* name, In x, const FractionalPoolOptions& options, int64_t count) {
  if (!options.output_size.empty()) return sizes_of(name, "output_size", options.output_size, count, 1);
  const std::vector<double>& ratios = options.output_ratio;
  if (ratios.size() != 1 && std::ssize(ratios) != count)
    fail<ValueError>("{}: give output_size, or an output_ratio of one number or {}", name, count);
  Dims places;
  for (int64_t d = 0; d < count; ++d) {
    const double ratio = ratios[ratios.size() == 1 ? 0 : d];
    if (!(ratio > 0 && ratio <= 1)) fail<ValueError>("{}: output_ratio must be within (0, 1], not {}", name, ratio);
    places.push_back(static_cast<int64_t>(static_cast<double>(x.size(d - count)) * ratio));
  }
  return sizes_of(name, "the output's size", places, count, 1);
}

/// `[planes, count]`.
Tensor fractional_samples(const char* name, In x, In given, int64_t count) {
  const int64_t batch = x.ndim() == count + 2 ? x.size(0) : 1, channels = x.size(-count - 1);
  if (!given.defined()) return rand({batch * channels, count}, {working_type(x.dtype()), x.device()});
  check_same_device(name, x, given);
  check_floating(name, given.dtype());
  if (given.ndim() != 3 || given.size(0) < batch || given.size(1) != channels || given.size(2) != count)
    fail<ShapeError>("{}: the random samples must have shape {}, not {}", name, Shape{batch, channels, count},
                     given.shape());
  check_each(name, given, isfinite(given), "a random sample must be finite");
  return given.detach().narrow(0, 0, batch).flatten(0, 1);
}

/// Graham's pseudorandom windows: `count` of them in `size` places, for each of `samples[planes, 1]`.
Ranges fractional_ranges(In samples, int64_t size, int64_t kernel, int64_t count) {
  const int64_t last = size - kernel;
  const Tensor numbers = arange(count, {.device = samples.device()});
  const Tensor stride = samples.new_full({}, last) / std::max<int64_t>(count - 1, 1);
  const Tensor drawn = ((numbers + samples) * stride).to(int64) - (samples * stride).to(int64);
  const Tensor firsts = where(numbers == count - 1, last, clamp(drawn, 0, last));
  return {stack({firsts, firsts + kernel}, 2), kernel};
}

ValuesAndIndices fractional_max_pool(const char* name, In x, const Dims& kernel_size,
                                     const FractionalPoolOptions& options, int64_t count) {
  check_floating(name, x.dtype());
  check_pooled(name, x, count);
  const Shape kernel = sizes_of(name, "kernel_size", kernel_size, count, 1);
  const Shape places = fractional_places(name, x, options, count);
  for (int64_t d = 0; d < count; ++d)
    if (places[d] + kernel[d] - 1 > x.size(d - count))
      fail<ShapeError>("{}: input {} has too few places for {} windows of {}", name, x.shape(), places, kernel);
  const Tensor samples = fractional_samples(name, x, options.random_samples, count);
  PlainPool pool{{}, PlainPool::Kind::maximum, true};
  for (int64_t d = 0; d < count; ++d) pool.slides[3 - count + d] = {x.size(d - count), places[d], kernel[d]};
  if (auto found = try_plain_pool(pool, x, with_places(x.shape(), places), samples)) return std::move(*found);
  std::vector<Ranges> ranges;
  for (int64_t d = 0; d < count; ++d) {
    // PyTorch has the sample for an image's columns first, and that for a volume's last.
    const Tensor own = samples.narrow(1, count == 2 ? 1 - d : d, 1);
    ranges.push_back(fractional_ranges(own, x.size(d - count), kernel[d], places[d]));
  }
  return box_maxima(x, std::move(ranges));
}

}  // namespace

Tensor adaptive_avg_pool1d(In x, const Dims& output_size) {
  return adaptive_avg_pool("adaptive_avg_pool1d", x, output_size, 1);
}

Tensor adaptive_avg_pool2d(In x, const Dims& output_size) {
  return adaptive_avg_pool("adaptive_avg_pool2d", x, output_size, 2);
}

Tensor adaptive_avg_pool3d(In x, const Dims& output_size) {
  return adaptive_avg_pool("adaptive_avg_pool3d", single_on_cpu(x), output_size, 3);
}

Tensor adaptive_max_pool1d(In x, const Dims& output_size) {
  return adaptive_max_pool("adaptive_max_pool1d", x, output_size, 1, false).values;
}

ValuesAndIndices adaptive_max_pool1d_with_indices(In x, const Dims& output_size) {
  return adaptive_max_pool("adaptive_max_pool1d", x, output_size, 1, true);
}

Tensor adaptive_max_pool2d(In x, const Dims& output_size) {
  return adaptive_max_pool("adaptive_max_pool2d", x, output_size, 2, false).values;
}

ValuesAndIndices adaptive_max_pool2d_with_indices(In x, const Dims& output_size) {
  return adaptive_max_pool("adaptive_max_pool2d", x, output_size, 2, true);
}

Tensor adaptive_max_pool3d(In x, const Dims& output_size) {
  return adaptive_max_pool("adaptive_max_pool3d", single_on_cpu(x), output_size, 3, false).values;
}

ValuesAndIndices adaptive_max_pool3d_with_indices(In x, const Dims& output_size) {
  return adaptive_max_pool("adaptive_max_pool3d", single_on_cpu(x), output_size, 3, true);
}

Tensor fractional_max_pool2d(In x, const Dims& kernel_size, const FractionalPoolOptions& options) {
  return fractional_max_pool2d_with_indices(x, kernel_size, options).values;
}

ValuesAndIndices fractional_max_pool2d_with_indices(In x, const Dims& kernel_size,
                                                    const FractionalPoolOptions& options) {
  return fractional_max_pool("fractional_max_pool2d", single_on_cpu(x), kernel_size, options, 2);
}

Tensor fractional_max_pool3d(In x, const Dims& kernel_size, const FractionalPoolOptions& options) {
  return fractional_max_pool3d_with_indices(x, kernel_size, options).values;
}

ValuesAndIndices fractional_max_pool3d_with_indices(In x, const Dims& kernel_size,
                                                    const FractionalPoolOptions& options) {
  return fractional_max_pool("fractional_max_pool3d", single_on_cpu(x), kernel_size, options, 3);
}

}  // namespace plait::nn::functional
