// Random tensors.

#include <cmath>
#include <numbers>

#include <plait/ops/random.hpp>
#include <plait/ops/reduction.hpp>
#include <plait/ops/search.hpp>

#include "primitives/arithmetic/random.hpp"
#include "primitives/arithmetic/scan.hpp"
#include "primitives/storage/write.hpp"
#include "primitives/support/devices.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

/// Draws tensors of one shape and device.
class Source {
 public:
  Source(const char* name, const Shape& shape, Device device, const std::optional<Generator>& generator)
      : name_(name),
        shape_(shape),
        device_(device),
        generator_(generator ? *generator : default_generator()),
        examples_(name) {
    check_shape(name, shape);
  }
  Source(const char* name, const Shape& shape, const RandomOptions& options)
      : Source(name, shape, options.device.value_or(get_default_device()), options.generator) {}

  /// False where `vmap` gives each example numbers of its own.
  bool is_single() const { return examples_.count() == 1; }

  /// 64 random bits for each element, as int64.
  Tensor bits() const { return bits_at(examples_.places(shape_, device_), reserve()); }

  /// Takes a place in the stream for each element.
  Generator::State reserve() const { return generator_.advance(examples_.count() * numel(shape_)); }

  /// The bits of the elements at the row-major `places`.
  Tensor bits_at(In places, const Generator::State& state) const { return random_bits(name_, places, state); }

  /// In [0, `range`), wrapped into int64.
  Tensor below(std::uint64_t range) const {
    // Words under `excess` would make the low remainders likelier. They are drawn again until the chance of one being
    // left is negligible, which a range below 2^32 meets at once.
    const std::uint64_t excess = -range % range;
    const double chance = std::ldexp(static_cast<double>(excess), -64);
    Tensor words = bits();
    for (double left = chance; left > 0x1p-32; left *= chance) words = where(words.to(uint64) < excess, bits(), words);
    return elementwise(name_, {Op::fmod, uint64, int64}, {words, range});
  }

  /// In [0, 1), with no more digits than `dtype` has, so that none rounds up to 1.
  Tensor uniform(DType dtype) const {
    check_floating(name_, dtype);
    const int digits = 1 - std::ilogb(finfo(dtype).eps);
    return fraction(bits(), digits, working_type(dtype)).to(dtype);
  }

  Tensor uniform(DType dtype, double low, double high) const {
    check_floating(name_, dtype);
    const double largest = finfo(dtype).max;
    if (!(low <= high && low >= -largest && high <= largest && high - low <= finfo(working_type(dtype)).max))
      fail<ValueError>("{}: [{}, {}) is not a range of {}", name_, low, high, dtype);
    const Tensor values = (low + uniform(working_type(dtype)) * (high - low)).to(dtype);
    return where(values < high, values, low);
  }

  /// By Box and Muller's transform, in the working type of `dtype`.
  Tensor normal(DType dtype) const {
    check_floating(name_, dtype);
    const auto transform = [](In above_zero, In turn) {
      return sqrt(-2 * log(above_zero)) * cos(2 * std::numbers::pi * turn);
    };
    const Tensor first = bits();
    if (dtype == float64) return transform(1 - fraction(first, 53, float64), uniform(float64));
    return transform(fraction(first | 1, 31, float32), fraction(first >> 32, 24, float32));
  }

  Tensor normal(DType dtype, double mean, double deviation) const {
    if (!(deviation >= 0))
      fail<ValueError>("{}: the standard deviation must not be negative, but is {}", name_, deviation);
    return (normal(dtype) * deviation + mean).to(dtype);
  }

 private:
  const char* name_;
  const Shape& shape_;
  Device device_;
  const Generator& generator_;
  RandomExamples examples_;
};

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

/// `argsort(source.bits())` on the CPU, in little more memory than its result. The places are first dealt into buckets
/// by the leading byte of their bits, which are drawn again whenever they are needed.
Tensor long_permutation(const Source& source, int64_t count, DType dtype) {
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
    const Tensor waits = -log1p(-Source("multinomial", w.shape(), w.device(), generator).uniform(w.dtype()));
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
    return Source("multinomial", shape, rows.device(), generator).uniform(total.dtype()) * total;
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
  return as_leaf(Source("rand", shape, options).uniform(real_dtype(options)), options.requires_grad);
}

Tensor randn(const Shape& shape, const RandomOptions& options) {
  const DType dtype = real_dtype(options);
  return as_leaf(Source("randn", shape, options).normal(dtype).to(dtype), options.requires_grad);
}

Tensor rand_like(In x, const RandomOptions& options) { return ordered_as({x}, rand(x.shape(), like(x, options))); }
Tensor randn_like(In x, const RandomOptions& options) { return ordered_as({x}, randn(x.shape(), like(x, options))); }

Tensor normal(const Shape& shape, double mean, double std, const RandomOptions& options) {
  return as_leaf(Source("normal", shape, options).normal(real_dtype(options), mean, std), options.requires_grad);
}

Tensor normal(const Operand& mean, const Operand& std, const GeneratorOption& options) {
  const DType dtype = mean.tensor() || std.tensor() ? result_type({mean, std}) : get_default_dtype();
  Tensor y = unrecorded([&] {
    const Tensor centre = to_tensor(mean, working_type(dtype), Device());
    const Tensor spread = to_tensor(std, working_type(dtype), Device());
    const Shape shape = broadcast_shapes("normal", centre.shape(), spread.shape());
    check_each("normal", spread, spread >= 0, "a standard deviation must be at least 0");
    const Device device = centre.device().is_cpu() ? spread.device() : centre.device();
    return (Source("normal", shape, device, options.generator).normal(dtype) * spread + centre).to(dtype);
  });
  record_elementwise("normal", y, wrt(mean, zero_gradient), wrt(std, zero_gradient));
  return y;
}

Tensor he_normal(const Shape& shape, const RandomOptions& options) {
  if (shape.empty()) fail<DimensionError>("he_normal: needs at least 1 dimension");
  const Source source("he_normal", shape, options);
  const double deviation = std::sqrt(2.0 / static_cast<double>(std::max<int64_t>(shape.back(), 1)));
  return as_leaf(source.normal(real_dtype(options), 0, deviation), options.requires_grad);
}

Tensor xavier_uniform(const Shape& shape, const RandomOptions& options) {
  if (shape.size() < 2) fail<DimensionError>("xavier_uniform: needs at least 2 dimensions, not shape {}", shape);
  const Source source("xavier_uniform", shape, options);
  const int64_t fans = (shape[0] + shape[1]) * numel(Shape(shape.begin() + 2, shape.end()));
  const double bound = std::sqrt(6.0 / static_cast<double>(std::max<int64_t>(fans, 1)));
  return as_leaf(source.uniform(real_dtype(options), -bound, bound), options.requires_grad);
}

const Tensor& Tensor::uniform_(double low, double high, const GeneratorOption& options) const {
  return write("uniform_", *this, Source("uniform_", shape(), device(), options.generator).uniform(dtype(), low, high));
}

const Tensor& Tensor::normal_(double mean, double std, const GeneratorOption& options) const {
  return write("normal_", *this, Source("normal_", shape(), device(), options.generator).normal(dtype(), mean, std));
}

Tensor randint(int64_t low, int64_t high, const Shape& shape, const RandomOptions& options) {
  if (low >= high) fail<ValueError>("randint: low must be less than high, but they are {} and {}", low, high);
  const DType dtype = options.dtype.value_or(int64);
  check_exact("randint", low, high - 1, dtype);
  const Tensor offsets = Source("randint", shape, options).below(static_cast<std::uint64_t>(high) - low);
  return as_leaf((offsets + low).to(dtype), options.requires_grad);
}

Tensor randint(int64_t high, const Shape& shape, const RandomOptions& options) {
  return randint(0, high, shape, options);
}

Tensor randperm(int64_t count, const RandomOptions& options) {
  const Shape shape{count};
  const Source source("randperm", shape, options);
  const DType dtype = options.dtype.value_or(int64);
  check_exact("randperm", 0, std::max<int64_t>(count - 1, 0), dtype);
  if (count > kSlabElements && source.is_single() && has_cheap_steps(options.device.value_or(get_default_device())))
    return as_leaf(long_permutation(source, count, dtype), options.requires_grad);
  return as_leaf(argsort(source.bits()).to(dtype), options.requires_grad);
}

Tensor bernoulli(In probabilities, const GeneratorOption& options) {
  check_floating("bernoulli", probabilities.dtype());
  const Tensor p = widened(probabilities.detach());
  check_each("bernoulli", p, (p >= 0) & (p <= 1), "a probability must be within [0, 1]");
  const Tensor draws = Source("bernoulli", p.shape(), p.device(), options.generator).uniform(p.dtype());
  Tensor y = (draws < p).to(probabilities.dtype());
  record_elementwise("bernoulli", y, wrt(probabilities, zero_gradient));
  return y;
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
