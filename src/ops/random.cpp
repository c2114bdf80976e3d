// Random tensors.

#include <cmath>

#include <plait/ops/random.hpp>
#include <plait/ops/reduction.hpp>
#include <plait/ops/search.hpp>

#include "ops/random_source.hpp"
#include "primitives/arithmetic/scan.hpp"
#include "primitives/storage/write.hpp"
#include "primitives/support/devices.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

DType real_dtype(const RandomOptions& options) { return options.dtype.value_or(get_default_dtype()); }

/// Throws unless `dtype` holds every integer from `low` to `last`.
void check_exact(const char* name, int64_t low, int64_t last, DType dtype) {
  for (const int64_t end : {low, last}) {
    check_fits(name, end, dtype);
    const bool is_exact = dtype == bool_
                              ? end == 0 || end == 1
                              : is_integer(dtype) || std::abs(static_cast<double>(end)) <= 2 / finfo(dtype).eps;
    if (!is_exact) fail<ValueError>("{}: {} does not hold every integer from {} to {}", name, dtype, low, last);
  }
}

/// Integers from `low` to `last`.
Tensor integers(const char* name, int64_t low, int64_t last, const Shape& shape, const RandomOptions& options) {
  const DType dtype = options.dtype.value_or(int64);
  check_exact(name, low, last, dtype);
  const RandomSource source(name, shape, options);
  const std::uint64_t range = static_cast<std::uint64_t>(last) - low + 1;
  // A range that has wrapped to 0 is all of int64.
  return as_leaf((range == 0 ? source.bits() : source.below(range) + low).to(dtype), options.requires_grad);
}

int64_t last_below(const char* name, int64_t low, int64_t high) {
  if (low >= high) fail<ValueError>("{}: low must be less than high, but they are {} and {}", name, low, high);
  return high - 1;
}

/// The end of the integers from 0 up that `dtype` and int64 both hold.
int64_t last_exact(DType dtype) {
  if (dtype == bool_) return 1;
  if (is_floating_point(dtype)) return static_cast<int64_t>(2 / finfo(dtype).eps);
  const std::size_t bits = 8 * element_size(dtype) - (is_signed_integer(dtype) ? 1 : 0);
  return bits >= 63 ? INT64_MAX : (int64_t{1} << bits) - 1;
}

/// `argsort(source.bits())` on the CPU, in little more memory than its result. The places are first dealt into buckets
/// by the leading byte of their bits, which are drawn again whenever they are needed.
Tensor long_permutation(const RandomSource& source, int64_t count, DType dtype) {
  constexpr int64_t kBuckets = 256;
  const Generator::State state = source.reserve();
  const TensorOptions on_cpu{.device = Device()};
  const auto buckets_of = [&](const Slab& slab) {
    Tensor places = arange(slab.first[0], slab.first[0] + slab.sizes[0], on_cpu);
    return ((source.bits_at(places, state) >> 56) + kBuckets / 2).to(uint8);
  };
  Tensor result = empty({count}, {dtype, Device()});
  const Slabs slabs{{count}, 0, kSlabElements / 2};
  const Tensor sizes = zeros({kBuckets}, {int64, Device()});
  slabs.for_each([&](const Slab& slab) { sizes.add_(bincount(buckets_of(slab), {kBuckets})); });
  const Tensor next = sizes.cumsum(0) - sizes;
  slabs.for_each([&](const Slab& slab) {
    const auto [buckets, order] = buckets_of(slab).sort();
    const Tensor dealt = bincount(buckets, {kBuckets});
    const Tensor shifts = repeat_interleave(next - (dealt.cumsum(0) - dealt), dealt);
    result.scatter_(0, shifts.add_(arange(slab.sizes[0], on_cpu)), (order + slab.first[0]).to(dtype));
    next.add_(dealt);
  });
  const std::vector<int64_t> lengths = sizes.to_vector<int64_t>();
  for (const Tensor& bucket : result.split(Shape(lengths.begin(), lengths.end())))
    bucket.copy_(bucket.index_select(0, argsort(source.bits_at(bucket.to(int64), state))));
  return result;
}

Tensor as_weights(In weights) { return weights.to(widest_float(weights.device())); }

/// A race of exponential clocks, each running at its weight.
Tensor draw_distinct(In rows, int64_t samples, const std::optional<Generator>& generator) {
  const auto speeds = [&](In part) {
    const Tensor w = as_weights(part);
    const Tensor waits = -log1p(-RandomSource("multinomial", w.shape(), w.device(), generator).uniform(w.dtype()));
    return where(w > 0, log(w) - log(waits), -kInfinity);
  };
  if (samples == 1) return speeds(rows).argmax(-1, true);
  // Only a lone row is longer than this. The leaders so far race each further stretch of it.
  const int64_t stretch = std::max(slab_elements(rows.device()), 4 * samples);
  ValuesAndIndices leaders = speeds(rows.narrow(-1, 0, std::min(stretch, rows.size(-1)))).topk(samples);
  for (int64_t begin = stretch; begin < rows.size(-1); begin += stretch) {
    const Tensor field = speeds(rows.narrow(-1, begin, std::min(stretch, rows.size(-1) - begin)));
    const auto [values, order] = cat({leaders.values, field}, -1).topk(samples);
    const Tensor earlier = leaders.indices.gather(-1, minimum(order, samples - 1));
    leaders = {values, where(order < samples, earlier, order + (begin - samples))};
  }
  return leaders.indices;
}

Tensor draw_repeatedly(In rows, int64_t samples, const std::optional<Generator>& generator) {
  const int64_t length = rows.size(-1);
  const Tensor peak = as_weights(rows.amax(-1, true));
  // The running totals of a long row take more memory than a few draws, and so are found a stretch at a time, twice.
  const int64_t stretch = samples <= length / 8 ? std::max(2 * slab_elements(rows.device()), length / 16) : length;
  const auto for_each_stretch = [&](const std::function<void(In)>& f) {
    Tensor carried;
    for (int64_t begin = 0; begin < length; begin += stretch) {
      const Tensor totals = as_weights(rows.narrow(-1, begin, std::min(stretch, length - begin))) / peak;
      if (carried.defined()) totals.narrow(-1, 0, 1).add_(carried);
      f(scan_in_place(Reduce::sum, totals, -1));
      carried = totals.narrow(-1, -1, 1).clone();
    }
    return carried;
  };
  const auto draw = [&](const Shape& shape, In total) {
    return RandomSource("multinomial", shape, rows.device(), generator).uniform(total.dtype()) * total;
  };
  const Shape shape = ending_in(rows.shape(), {samples});
  check_shape("multinomial", shape);
  Tensor places = batched_like(rows, RandomExamples("multinomial").places({}, rows.device())).new_zeros(shape, {int64});
  if (stretch < length) {
    const Tensor draws = draw(shape, for_each_stretch([](In) {}));
    for_each_stretch([&](In totals) { places.add_(searchsorted(totals, draws, {.right = true})); });
    return places;
  }
  for_each_stretch([&](In totals) {
    slabs_of(places, all_dims(shape.size() - 1)).for_each([&](const Slab& slab) {
      slab.of(places).copy_(searchsorted(totals, draw(slab.sizes, totals.narrow(-1, -1, 1)), {.right = true}));
    });
  });
  return places;
}

}  // namespace

Tensor rand(const Shape& shape, const RandomOptions& options) {
  return as_leaf(RandomSource("rand", shape, options).uniform(real_dtype(options)), options.requires_grad);
}

Tensor randn(const Shape& shape, const RandomOptions& options) {
  const DType dtype = real_dtype(options);
  return as_leaf(RandomSource("randn", shape, options).normal(dtype).to(dtype), options.requires_grad);
}

Tensor rand_like(In x, const RandomOptions& options) { return ordered_as({x}, rand(x.shape(), like(x, options))); }
Tensor randn_like(In x, const RandomOptions& options) { return ordered_as({x}, randn(x.shape(), like(x, options))); }

Tensor normal(const Shape& shape, double mean, double std, const RandomOptions& options) {
  return as_leaf(RandomSource("normal", shape, options).normal(real_dtype(options), mean, std), options.requires_grad);
}

Tensor normal(const Operand& mean, const Operand& std, const GeneratorOption& options) {
  const DType dtype = mean.tensor() || std.tensor() ? result_type({mean, std}) : get_default_dtype();
  Tensor y = unrecorded([&] {
    const Tensor centre = to_tensor(mean, working_type(dtype), Device());
    const Tensor spread = to_tensor(std, working_type(dtype), Device());
    const Shape shape = broadcast_shapes("normal", centre.shape(), spread.shape());
    check_each("normal", spread, spread >= 0, "a standard deviation must be at least 0");
    const Device device = centre.device().is_cpu() ? spread.device() : centre.device();
    return (RandomSource("normal", shape, device, options.generator).normal(dtype) * spread + centre).to(dtype);
  });
  record_elementwise("normal", y, wrt(mean, zero_gradient), wrt(std, zero_gradient));
  return y;
}

Tensor he_normal(const Shape& shape, const RandomOptions& options) {
  if (shape.empty()) fail<DimensionError>("he_normal: needs at least 1 dimension");
  const RandomSource source("he_normal", shape, options);
  const double deviation = std::sqrt(2.0 / static_cast<double>(std::max<int64_t>(shape.back(), 1)));
  return as_leaf(source.normal(real_dtype(options), 0, deviation), options.requires_grad);
}

Tensor xavier_uniform(const Shape& shape, const RandomOptions& options) {
  if (shape.size() < 2) fail<DimensionError>("xavier_uniform: needs at least 2 dimensions, not shape {}", shape);
  const RandomSource source("xavier_uniform", shape, options);
  const int64_t fans = (shape[0] + shape[1]) * numel(Shape(shape.begin() + 2, shape.end()));
  const double bound = std::sqrt(6.0 / static_cast<double>(std::max<int64_t>(fans, 1)));
  return as_leaf(source.uniform(real_dtype(options), -bound, bound), options.requires_grad);
}

const Tensor& Tensor::uniform_(double low, double high, const GeneratorOption& options) const {
  return write("uniform_", *this,
               RandomSource("uniform_", shape(), device(), options.generator).uniform(dtype(), low, high));
}

const Tensor& Tensor::normal_(double mean, double std, const GeneratorOption& options) const {
  return write("normal_", *this,
               RandomSource("normal_", shape(), device(), options.generator).normal(dtype(), mean, std));
}

Tensor randint(int64_t low, int64_t high, const Shape& shape, const RandomOptions& options) {
  return integers("randint", low, last_below("randint", low, high), shape, options);
}

Tensor randint(int64_t high, const Shape& shape, const RandomOptions& options) {
  return randint(0, high, shape, options);
}

Tensor randint_like(In x, int64_t low, int64_t high, const RandomOptions& options) {
  const int64_t last = last_below("randint_like", low, high);
  return ordered_as({x}, integers("randint_like", low, last, x.shape(), like(x, options)));
}

Tensor randint_like(In x, int64_t high, const RandomOptions& options) { return randint_like(x, 0, high, options); }

In random_(In x, int64_t from, std::optional<int64_t> to, const GeneratorOption& options) {
  const int64_t last = to ? last_below("random_", from, *to) : std::max(last_exact(x.dtype()), from);
  const RandomOptions settings{.generator = options.generator};
  return write("random_", x, integers("random_", from, last, x.shape(), like(x, settings)));
}

In random_(In x, int64_t to, const GeneratorOption& options) { return random_(x, 0, to, options); }
In random_(In x, const GeneratorOption& options) { return random_(x, 0, std::nullopt, options); }

Tensor randperm(int64_t count, const RandomOptions& options) {
  const Shape shape{count};
  const RandomSource source("randperm", shape, options);
  const DType dtype = options.dtype.value_or(int64);
  check_exact("randperm", 0, std::max<int64_t>(count - 1, 0), dtype);
  if (count > kSlabElements && source.is_single() && has_cheap_steps(options.device.value_or(get_default_device())))
    return as_leaf(long_permutation(source, count, dtype), options.requires_grad);
  return as_leaf(argsort(source.bits()).to(dtype), options.requires_grad);
}

Tensor multinomial(In weights, int64_t samples, Flag replacement, const GeneratorOption& options) {
  check_floating("multinomial", weights.dtype());
  if (weights.ndim() != 1) check_rank("multinomial", "a batch of weights", weights, 2);
  if (samples < 1) fail<ValueError>("multinomial: the number of samples must be positive, not {}", samples);
  const Tensor w = weights.detach();
  check_each("multinomial", w, (w >= 0) & (w < kInfinity), "a weight must be finite and at least 0");
  const int64_t needed = replacement ? 1 : samples;
  if (!holds_everywhere(count_nonzero(w, -1) >= needed) || w.size(-1) < needed)
    fail<ValueError>("multinomial: each row needs at least {} positive weights to draw {} samples", needed, samples);

  const Shape shape = ending_in(w.shape(), {std::max(w.size(-1), samples)});
  check_shape("multinomial", shape);
  const Slabs slabs(shape, dim_bit(w.ndim() - 1), slab_elements(w.device()));
  const auto draw = replacement ? draw_repeatedly : draw_distinct;
  return by_slabs(
      slabs, [&](In rows) { return draw(rows, samples, options.generator); }, w);
}

}  // namespace plait
