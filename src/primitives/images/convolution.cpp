// Under `vmap`, examples that share the weight join the batch. Those that share the images are more channels of each
// group, and those that share nothing are more groups.

#include "primitives/images/convolution_values.hpp"
#include "primitives/images/windows.hpp"

namespace plait {
namespace {

/// `x`, which may be undefined, with the channels of every example in each of the `groups` along `dim`.
Tensor merged_in_groups(const Batcher& batch, In x, int64_t dim, int64_t groups) {
  return x.defined() ? batch.merged(by_group(x, dim, groups), dim + 1).flatten(dim, dim + 1) : x;
}

Tensor unmerged_from_groups(const Batcher& batch, In y, int64_t dim, int64_t groups) {
  const int64_t channels = y.size(dim) / groups / batch.size();
  return batch.unmerged(by_group(y, dim, groups), channels, dim + 1).flatten(dim + 1, dim + 2);
}

/// The output, or if it `is_transposed` the input.
struct Convolve {
  Filtering how;
  bool is_transposed;

  Tensor run(In x, In weight, In bias) const {
    if (how.depth) return (is_transposed ? find_input_volume : find_output_volume)(x, weight, bias, how);
    if (!is_transposed)
      if (std::optional<Tensor> y = find_output_by_pixels(x, weight, bias, how)) return std::move(*y);
    return (is_transposed ? find_input : find_output)(x, weight, bias, how);
  }

  Tensor batched(const Batcher& batch, In x, In weight, In bias) const {
    if (!batch.has(weight)) {
      if (!batch.has(bias)) return batch.unmerged(compute(*this, batch.merged(x), weight, bias), x.size(0));
      return batch.leading(with_bias(compute(*this, widened(x), widened(weight), Tensor()), bias).to(x.dtype()));
    }
    const int64_t channels = is_transposed ? weight.size(1) * how.groups : weight.size(0);
    if (batch.size() == 0)
      return uninitialized(how.shape({0, x.size(0), channels}, is_transposed ? &Slide::input : &Slide::output),
                           x.dtype(), x.device());
    if (batch.has(x)) {
      const Convolve grouped{how.in_groups(batch.size() * how.groups), is_transposed};
      return batch.unmerged(compute(grouped, batch.merged(x, 1), batch.merged(weight), batch.merged(bias)), channels,
                            1);
    }
    const Tensor filters = is_transposed ? batch.merged(weight, 1) : merged_in_groups(batch, weight, 0, how.groups);
    const Tensor y = compute(*this, x, filters, merged_in_groups(batch, bias, 0, how.groups));
    return unmerged_from_groups(batch, y, 1, how.groups);
  }

  void derive(In y, In x, In weight, In bias) const;
};

/// The weight.
struct Correlate {
  Filtering how;

  Tensor run(In x, In y) const { return (how.depth ? find_weight_of_volumes : find_weight)(x, y, how); }

  Tensor batched(const Batcher& batch, In x, In y) const {
    if (batch.size() == 0) {
      Shape shape = weight_shape(x, y, how);
      shape.insert_at(0, 0);
      return uninitialized(shape, x.dtype(), x.device());
    }
    if (!batch.has(x))
      return unmerged_from_groups(batch, compute(*this, x, merged_in_groups(batch, y, 1, how.groups)), 0, how.groups);
    if (!batch.has(y))
      return batch.unmerged(compute(*this, merged_in_groups(batch, x, 1, how.groups), y), x.size(1) / how.groups, 1);
    const Correlate grouped{how.in_groups(batch.size() * how.groups)};
    return batch.unmerged(compute(grouped, batch.merged(x, 1), batch.merged(y, 1)), y.size(1));
  }

  void derive(In weight, In x, In y) const {
    const auto for_input = [how = how](In g, In y) { return convolve_transposed(y, g, {}, how); };
    const auto for_output = [how = how](In g, In x) { return convolve(x, g, {}, how); };
    record("correlation", weight,
           tangents([&](In t) { return plait::apply(*this, t, y); }, [&](In t) { return plait::apply(*this, x, t); }),
           wrt(x, for_input, y), wrt(y, for_output, x));
  }
};

void Convolve::derive(In y, In x, In weight, In bias) const {
  const auto for_images = [adjoint = Convolve{how, !is_transposed}](In g, In weight) {
    return plait::apply(adjoint, g, weight, Tensor());
  };
  const auto for_weight = [*this, shared = autograd::SharedOperand(weight)](Tensor g, Tensor x) {
    shared.join(g, x, 0);
    return is_transposed ? plait::apply(Correlate{how}, g, x) : plait::apply(Correlate{how}, x, g);
  };
  record(
      is_transposed ? "conv_transpose" : "convolution", y,
      tangents([&](In t) { return plait::apply(*this, t, weight, Tensor()); },
               [&](In t) { return plait::apply(*this, x, t, Tensor()); }, [&](In t) { return for_each_place(t, y); }),
      wrt(x, for_images, weight), wrt(weight, for_weight, x),
      wrt(bias, [](In g) { return g.sum(dims_besides(g.shape(), dim_bit(1))); }));
}

/// Half precision is rounded once, also where a bias follows a GPU's product.
Tensor rounded_once(const Convolve& map, In x, In weight, In bias) {
  if (x.device().is_cpu() || !bias.defined()) return plait::apply(map, x, weight, bias);
  return plait::apply(map, widened(x), widened(weight), widened(bias)).to(x.dtype());
}

}  // namespace

Tensor convolve(In x, In weight, In bias, const Filtering& how) { return rounded_once({how, false}, x, weight, bias); }

Tensor convolve_transposed(In y, In weight, In bias, const Filtering& how) {
  return rounded_once({how, true}, y, weight, bias);
}

Tensor correlate(In x, In y, const Filtering& how) { return plait::apply(Correlate{how}, x, y); }

}  // namespace plait
