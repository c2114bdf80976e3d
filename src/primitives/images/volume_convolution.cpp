// Where no kernel takes volumes whole, a convolution of them is one of images. Each slice of the result is an image,
// whose channels are those of all the slices that its taps read. Those are stacked a slab at a time, so the copy stays
// in cache, and a result is written once.

#include <numeric>

#include "core/rounding.hpp"
#include "ir/descriptors/convolution.hpp"
#include "primitives/images/convolution_values.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/storage/view.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

/// `count` numbers from `first` on, `step` apart.
struct Progression {
  int64_t first, count, step = 1;

  /// A view of those slices of a volume or a weight.
  Tensor of(In volumes) const {
    Array slices = array_of(volumes);
    take_range(slices.layout, 2, first, count, step);
    return wrap(std::move(slices));
  }
};

/// Some `slices` of the volume that is made, and the `taps` of the weight that make them. For the `i`th of those
/// slices, the `t`th of those taps reads slice `reads.place(i, t)` of the other volume.
struct Sweep {
  Progression slices, taps;
  Slide reads;

  Sweep of_one_tap(int64_t t) const {
    Slide own = reads;
    own.kernel = 1;
    own.padding -= t * reads.dilation;
    return {slices, {taps.first + t * taps.step, 1}, own};
  }

  /// The images for a slab of the samples and the slices, as `[samples * slices, channels * taps, rows, columns]`.
  Tensor stack(In volumes, const Slab& slab) const {
    const int64_t samples = slab.sizes[0], first = slab.first[2], count = slab.sizes[2];
    const Tensor source = volumes.narrow(0, slab.first[0], samples);
    const Tensor stacked =
        uninitialized({samples, count, source.size(1), taps.count, source.size(3), source.size(4)},
                      source.device().is_cpu() ? working_type(source.dtype()) : source.dtype(), source.device());
    for (int64_t t = 0; t < taps.count; ++t) {
      const auto first_to_reach = [&](int64_t slice) {
        return std::min(divide_up(std::max<int64_t>(slice - reads.place(first, t), 0), reads.stride), count);
      };
      const int64_t begin = first_to_reach(0), end = first_to_reach(reads.input);
      const Tensor target = stacked.select(3, t).transpose(1, 2);
      if (begin > 0) target.narrow(2, 0, begin).zero_();
      if (end < count) target.narrow(2, end, count - end).zero_();
      if (begin < end)
        target.narrow(2, begin, end - begin)
            .copy_(Progression{reads.place(first + begin, t), end - begin, reads.stride}.of(source));
    }
    return stacked.flatten(2, 3).flatten(0, 1);
  }

  /// Of `made`, which is just the sweep's slices, when it reads `given`.
  Slabs slabs(In made, In given, In weight) const {
    const double slice = working_bytes(given, static_cast<double>(taps.count)) / static_cast<double>(given.size(2));
    const double bytes = slice * static_cast<double>(slices.count) + working_bytes(made);
    // The kernels copy the stack again, so it is quicker in smaller slabs, unless each has a large weight to prepare.
    const double copies = working_bytes(weight) < Slabs::kMostWhole / 16 ? 3 : 1;
    return {made.shape(), {0, 2}, copies * bytes, made.device()};
  }
};

Sweep sweep_of_outputs(const Slide& depth) { return {{0, depth.output}, {0, depth.kernel}, depth}; }

/// The input's slices that are a stride apart, from `phase` on, are read by the same taps. There may be none.
Sweep sweep_of_inputs(const Slide& depth, int64_t phase) {
  const int64_t step = depth.stride / std::gcd(depth.stride, depth.dilation);
  const auto offset = [&](int64_t tap) { return phase + depth.padding - tap * depth.dilation; };
  int64_t first = 0;
  while (first < depth.kernel && offset(first) % depth.stride != 0) ++first;
  const Progression slices{phase, divide_up(depth.input - phase, depth.stride), depth.stride};
  const Progression taps{first, divide_up(depth.kernel - first, step), step};
  return {slices,
          taps,
          {depth.output, slices.count, taps.count, 1, -step * depth.dilation / depth.stride,
           -offset(first) / depth.stride}};
}

/// Depthwise filters have quick kernels of their own, which read one channel, so their taps are taken one at a time.
std::vector<Sweep> parts_of(const Sweep& sweep, In weight, int64_t groups) {
  if (weight.size(1) > 1 || weight.size(0) > 4 * groups || !weight.device().is_cpu()) return {sweep};
  std::vector<Sweep> parts;
  for (int64_t t = 0; t < sweep.taps.count; ++t) parts.push_back(sweep.of_one_tap(t));
  return parts;
}

/// Fills the sweep's slices of `result`, which is the output or if it `is_transposed` the input.
void fill_slices(In result, const Sweep& sweep, In given, In weight, In bias, const Filtering& how,
                 bool is_transposed) {
  const std::vector<Sweep> parts = parts_of(sweep, weight, how.groups);
  std::vector<Tensor> filters;
  for (const Sweep& part : parts) {
    const Tensor taps = operand(part.taps.of(weight));
    filters.push_back((is_transposed ? taps.transpose(1, 2).flatten(0, 1) : taps.flatten(1, 2)).contiguous());
  }
  const Tensor made = sweep.slices.of(result), biases = operand(bias);
  const auto find = is_transposed ? find_input : find_output;
  parts[0].slabs(made, given, weight).for_each([&](const Slab& slab) {
    Tensor images;
    for (std::size_t i = 0; i < parts.size(); ++i)
      autograd::add_term(
          images, find(parts[i].stack(given, slab), filters[i], i == 0 ? biases : Tensor(), {how.window, how.groups}));
    slab.of(made).transpose(1, 2).copy_(images.unflatten(0, {slab.sizes[0], slab.sizes[2]}));
  });
}

/// The result of `shape`, if a kernel takes the volumes whole. `a` and `b` are its first two inputs.
template <class Descriptor, class... Bias>
std::optional<Tensor> of_whole_volumes(const Filtering& how, const Shape& shape, In a, In b, const Bias&... bias) {
  if (numel(shape) == 0 || is_costly_to_copy(a) || is_costly_to_copy(b)) return {};
  // No element of the result has more terms than the smaller operand has elements.
  const double terms = static_cast<double>(numel(shape)) * static_cast<double>(std::min(a.numel(), b.numel()));
  return wrap_found(
      kernels::ask(Descriptor{how.window, how.groups, *how.depth}, {&array_of(a), &array_of(b), array_or_null(bias)...})
          .result({shape, a.dtype()}, {terms / kernels::kMultiplicationsPerElement}));
}

}  // namespace

Tensor find_output_volume(In x, In weight, In bias, const Filtering& how) {
  const Unrecorded guard;
  const Shape shape = how.shape({x.size(0), weight.size(0)}, &Slide::output);
  if (auto whole = of_whole_volumes<ir::Convolution>(how, shape, x, weight, bias)) return std::move(*whole);
  Tensor y = uninitialized(shape, x.dtype(), x.device());
  if (y.numel() > 0) fill_slices(y, sweep_of_outputs(*how.depth), x, weight, bias, how, false);
  return y;
}

Tensor find_input_volume(In y, In weight, In bias, const Filtering& how) {
  const Unrecorded guard;
  const Shape shape = how.shape({y.size(0), weight.size(1) * how.groups}, &Slide::input);
  if (auto whole = of_whole_volumes<ir::TransposedConvolution>(how, shape, y, weight, bias)) return std::move(*whole);
  Tensor x = uninitialized(shape, y.dtype(), y.device());
  if (x.numel() == 0) return x;
  for (int64_t phase = 0; phase < std::min(how.depth->stride, how.depth->input); ++phase) {
    const Sweep sweep = sweep_of_inputs(*how.depth, phase);
    if (sweep.taps.count > 0) {
      fill_slices(x, sweep, y, weight, bias, how, true);
    } else {
      sweep.slices.of(x).copy_(bias.defined() ? for_each_place(bias, x) : x.new_zeros({}));
    }
  }
  return x;
}

Tensor find_weight_of_volumes(In x, In y, const Filtering& how) {
  const Unrecorded guard;
  const Shape shape = weight_shape(x, y, how);
  if (auto whole = of_whole_volumes<ir::Correlation>(how, shape, x, y)) return std::move(*whole);
  Tensor weight = uninitialized(shape, x.dtype(), x.device());
  if (x.numel() == 0 || y.numel() == 0) return weight.zero_();
  const std::vector<Sweep> parts = parts_of(sweep_of_outputs(*how.depth), weight, how.groups);
  std::vector<Tensor> totals(parts.size());
  parts[0].slabs(y, x, weight).for_each([&](const Slab& slab) {
    const Tensor outputs = operand(slab.of(y).transpose(1, 2)).contiguous().flatten(0, 1);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const Tensor piece = find_weight(parts[i].stack(x, slab), outputs, {how.window, how.groups});
      totals[i] = totals[i].defined() ? totals[i].add_(piece) : piece;
    }
  });
  for (std::size_t i = 0; i < parts.size(); ++i)
    parts[i].taps.of(weight).copy_(totals[i].unflatten(1, {weight.size(1), parts[i].taps.count}));
  return weight;
}

}  // namespace plait
