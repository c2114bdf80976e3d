#pragma once

// Layers that find their dimensions by name. Each is the layer that it derives from, with the same parameters and
// hooks, so the two read each other's files. Its features are an axis, or several that are flattened in the order of
// their product, as in `Head * Width`. A constructor takes any options, then the extent of each run-time axis.

#include <plait/named/functional.hpp>
#include <plait/nn/layers.hpp>
#include <plait/nn/stateless.hpp>

namespace plait {
namespace detail::named {

template <class Tag>
List<Axis<Tag>{}> factors(Axis<Tag>);
template <class... Tags>
List<Axis<Tags>{}...> factors(Product<Tags...>);
template <class Other>
auto factors(Other) {
  static_assert(sizeof(Other) == 0, "plait: the tensor has no such axis: name whole axes here, as in Head * Width");
  return List<>{};
}
template <auto Features>
using Factors = decltype(factors(Features));

/// A bare number gets this far only to be refused in words.
template <class X>
concept AnyExtent = Integer<X> || requires {
  typename X::Tag;
};

/// The extents of a layer's own axes.
template <class Own>
class LayerExtents {
 public:
  template <class... Extents>
  explicit LayerExtents(const char* layer, Extents... extents) : extents_(resolved(layer, extents...)) {}

  [[nodiscard]] Features features() const { return {Described<Own>::layout, extents_}; }
  template <auto Part>
  [[nodiscard]] Shape sizes() const {
    return sizes_along(features(), Described<Factors<Part>>::layout.axes);
  }
  template <auto Part>
  [[nodiscard]] Int count() const {
    return product(sizes<Part>());
  }

 private:
  template <class... Extents>
  static auto resolved(const char* layer, Extents... extents) {
    require_extents<List<>, Extents...>(Own{});
    return resolve(layer, Described<Own>::layout, {}, {label(extents)...});
  }

  Shape extents_;
};

/// `Samples` is void for a norm over all the other axes.
template <class Samples, class Own, class X>
auto normalize_channels(const char* name, const nn::Layer& layer, const LayerExtents<Own>& extents, const X& x) {
  require_axes<Own, TermsOf<X>>();
  require_layer_input<X>();
  const Layout* samples = nullptr;
  if constexpr (!std::is_void_v<Samples>) {
    require_axes<Samples, Without<TermsOf<X>, Own>>();
    samples = &Described<Samples>::layout;
  }
  return make<ElementOf<X>>(TermsOf<X>{}, by_channel(name, layer, extents.features(), Access::source(x), samples));
}

template <class Own, class X>
auto normalize_features(const char* name, const nn::Layer& layer, const LayerExtents<Own>& extents, const X& x) {
  require_axes<Own, TermsOf<X>>();
  require_layer_input<X>();
  return make<ElementOf<X>>(TermsOf<X>{}, by_feature(name, layer, extents.features(), Access::source(x)));
}

}  // namespace detail::named

namespace nn {

/// A `Linear` from `In` to `Out`. The result has the other terms of its input, and then `Out`.
template <auto In, auto Out>
class NamedLinear : public Linear {
  using Inputs = detail::named::Factors<In>;
  using Outputs = detail::named::Factors<Out>;
  using Own = detail::named::LayerExtents<detail::named::Union<Inputs, Outputs>>;

 public:
  PLAIT_HANDLE(NamedLinear);
  template <detail::named::AnyExtent... Extents>
  explicit NamedLinear(const LinearOptions& options, Extents... extents)
      : NamedLinear(Own("NamedLinear", extents...), options) {}
  template <detail::named::AnyExtent... Extents>
  explicit NamedLinear(Extents... extents) : NamedLinear(LinearOptions{}, extents...) {}

  template <detail::named::AnyNamed X>
  auto operator()(const X& x) const {
    using namespace detail::named;
    require_axes<Inputs, TermsOf<X>>();
    require_layer_input<X>();
    using Kept = Without<TermsOf<X>, Inputs>;
    require_new<Kept, Outputs>();
    using To = Join<Kept, Outputs>;
    return make<ElementOf<X>>(To{}, projected(*this, own_.features(), Access::source(x), Described<Inputs>::layout.axes,
                                              Described<Outputs>::layout.axes, Described<To>::layout));
  }

 private:
  NamedLinear(const Own& own, const LinearOptions& options)
      : Linear(own.template count<In>(), own.template count<Out>(), options), own_(own) {}

  Own own_;
};

/// An `Embedding` with a row of `T` along `Out` for each place along `Rows`. The result has the terms of the indices,
/// and then `Out`.
template <auto Rows, auto Out, class T = float>
class NamedEmbedding : public Embedding {
  using Outputs = detail::named::Factors<Out>;
  using Own = detail::named::LayerExtents<detail::named::Union<detail::named::Factors<Rows>, Outputs>>;

 public:
  PLAIT_HANDLE(NamedEmbedding);
  template <detail::named::AnyExtent... Extents>
  explicit NamedEmbedding(const EmbeddingOptions& options, Extents... extents)
      : NamedEmbedding(Own("NamedEmbedding", extents...), options) {}
  template <detail::named::AnyExtent... Extents>
  explicit NamedEmbedding(Extents... extents) : NamedEmbedding(EmbeddingOptions{}, extents...) {}

  template <detail::named::AnyNamed X>
  auto operator()(const X& indices) const {
    using namespace detail::named;
    require_index<ElementOf<X>>();
    require_new<TermsOf<X>, Outputs>();
    using To = Join<TermsOf<X>, Outputs>;
    return make<T>(
        To{}, embedded(*this, own_.template sizes<Out>(), Access::source(indices), Described<To>::layout, dtype_of<T>));
  }

 private:
  NamedEmbedding(const Own& own, const EmbeddingOptions& options)
      : Embedding(own.template count<Rows>(), own.template count<Out>(), typed(options)), own_(own) {}
  static EmbeddingOptions typed(EmbeddingOptions options) {
    options.dtype = options.dtype.value_or(dtype_of<T>);
    return options;
  }

  Own own_;
};

/// A `LayerNorm` over `Features`. Like the other norms, it keeps the terms of its input.
template <auto Features>
class NamedLayerNorm : public LayerNorm {
  using Own = detail::named::LayerExtents<detail::named::Factors<Features>>;

 public:
  PLAIT_HANDLE(NamedLayerNorm);
  template <detail::named::AnyExtent... Extents>
  explicit NamedLayerNorm(const LayerNormOptions& options, Extents... extents)
      : NamedLayerNorm(Own("NamedLayerNorm", extents...), options) {}
  template <detail::named::AnyExtent... Extents>
  explicit NamedLayerNorm(Extents... extents) : NamedLayerNorm(LayerNormOptions{}, extents...) {}

  template <detail::named::AnyNamed X>
  auto operator()(const X& x) const {
    return detail::named::normalize_features("NamedLayerNorm", *this, own_, x);
  }

 private:
  NamedLayerNorm(const Own& own, const LayerNormOptions& options)
      : LayerNorm(detail::named::as_dims(own.template sizes<Features>()), options), own_(own) {}

  Own own_;
};

/// An `RMSNorm` over `Features`.
template <auto Features>
class NamedRMSNorm : public RMSNorm {
  using Own = detail::named::LayerExtents<detail::named::Factors<Features>>;

 public:
  PLAIT_HANDLE(NamedRMSNorm);
  template <detail::named::AnyExtent... Extents>
  explicit NamedRMSNorm(const RMSNormOptions& options, Extents... extents)
      : NamedRMSNorm(Own("NamedRMSNorm", extents...), options) {}
  template <detail::named::AnyExtent... Extents>
  explicit NamedRMSNorm(Extents... extents) : NamedRMSNorm(RMSNormOptions{}, extents...) {}

  template <detail::named::AnyNamed X>
  auto operator()(const X& x) const {
    return detail::named::normalize_features("NamedRMSNorm", *this, own_, x);
  }

 private:
  NamedRMSNorm(const Own& own, const RMSNormOptions& options)
      : RMSNorm(detail::named::as_dims(own.template sizes<Features>()), options), own_(own) {}

  Own own_;
};

/// A batch norm of each of `Channels`, over all the other axes.
template <auto Channels>
class NamedBatchNorm : public BatchNorm1d {
  using Own = detail::named::LayerExtents<detail::named::Factors<Channels>>;

 public:
  PLAIT_HANDLE(NamedBatchNorm);
  template <detail::named::AnyExtent... Extents>
  explicit NamedBatchNorm(const BatchNormOptions& options, Extents... extents)
      : NamedBatchNorm(Own("NamedBatchNorm", extents...), options) {}
  template <detail::named::AnyExtent... Extents>
  explicit NamedBatchNorm(Extents... extents) : NamedBatchNorm(BatchNormOptions{}, extents...) {}

  template <detail::named::AnyNamed X>
  auto operator()(const X& x) const {
    return detail::named::normalize_channels<void>("NamedBatchNorm", *this, own_, x);
  }

 private:
  NamedBatchNorm(const Own& own, const BatchNormOptions& options)
      : BatchNorm1d(own.template count<Channels>(), options), own_(own) {}

  Own own_;
};

/// An instance norm of each of `Channels` in each of `Samples`, over the other axes.
template <auto Samples, auto Channels>
class NamedInstanceNorm : public InstanceNorm1d {
  using Own = detail::named::LayerExtents<detail::named::Factors<Channels>>;

 public:
  PLAIT_HANDLE(NamedInstanceNorm);
  template <detail::named::AnyExtent... Extents>
  explicit NamedInstanceNorm(const InstanceNormOptions& options, Extents... extents)
      : NamedInstanceNorm(Own("NamedInstanceNorm", extents...), options) {}
  template <detail::named::AnyExtent... Extents>
  explicit NamedInstanceNorm(Extents... extents) : NamedInstanceNorm(InstanceNormOptions{}, extents...) {}

  template <detail::named::AnyNamed X>
  auto operator()(const X& x) const {
    return detail::named::normalize_channels<detail::named::Factors<Samples>>("NamedInstanceNorm", *this, own_, x);
  }

 private:
  NamedInstanceNorm(const Own& own, const InstanceNormOptions& options)
      : InstanceNorm1d(own.template count<Channels>(), options), own_(own) {}

  Own own_;
};

/// A `GroupNorm` of `num_groups` runs of `Channels` in each of `Samples`, over the other axes.
template <auto Samples, auto Channels>
class NamedGroupNorm : public GroupNorm {
  using Own = detail::named::LayerExtents<detail::named::Factors<Channels>>;

 public:
  PLAIT_HANDLE(NamedGroupNorm);
  template <detail::named::AnyExtent... Extents>
  NamedGroupNorm(std::int64_t num_groups, const GroupNormOptions& options, Extents... extents)
      : NamedGroupNorm(Own("NamedGroupNorm", extents...), num_groups, options) {}
  template <detail::named::AnyExtent... Extents>
  explicit NamedGroupNorm(std::int64_t num_groups, Extents... extents)
      : NamedGroupNorm(num_groups, GroupNormOptions{}, extents...) {}

  template <detail::named::AnyNamed X>
  auto operator()(const X& x) const {
    return detail::named::normalize_channels<detail::named::Factors<Samples>>("NamedGroupNorm", *this, own_, x);
  }

 private:
  NamedGroupNorm(const Own& own, std::int64_t num_groups, const GroupNormOptions& options)
      : GroupNorm(num_groups, own.template count<Channels>(), options), own_(own) {}

  Own own_;
};

/// A `Dropout` of named tensors.
struct NamedDropout : Dropout {
  PLAIT_HANDLE(NamedDropout);
  explicit NamedDropout(Number p = 0.5) : Dropout(p) {}

  template <detail::named::AnyNamed X>
  auto operator()(const X& x) const {
    using namespace detail::named;
    const auto formula = [this](Operands operands) { return Layer::operator()(operands.tensor(0)); };
    return lift<Takes::floating, void, Order::logical>("dropout", formula, x);
  }
};

}  // namespace nn
}  // namespace plait
