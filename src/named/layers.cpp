// Layers and their functions, which want their axes at certain dimensions.

#include <plait/nn/attention.hpp>
#include <plait/nn/module.hpp>

#include "named/elementwise.hpp"

namespace plait::detail::named {
namespace {

/// The dimensions of a plain tensor, each of which is a run of axes.
class Dimensions {
 public:
  /// One dimension for all of `axes`, with their extents in `sized`.
  void add(Axes axes, Source sized) {
    for (const AxisInfo* axis : axes) {
      order_.add(axis);
      extents_.push_back(extent_of(sized, axis));
    }
    shape_.push_back(count_along(sized, axes));
  }
  /// One for each of `axes` that is not among `except`.
  void add_each(Axes axes, Source sized, Axes except = {}) {
    for (const AxisInfo* const& axis : axes)
      if (!has(except, axis)) add({&axis, 1}, sized);
  }

  [[nodiscard]] Tensor unnamed(Source x) const {
    return with_shape(aligned(x.data.values, x.layout, x.data.extents, order_.layout()), shape_);
  }
  [[nodiscard]] Data named(const char* operation, Tensor y, Source like, DType dtype) const {
    // A hook may have returned anything.
    if (y.shape() != shape_)
      fail<ShapeError>("{}: the result has shape {}, where its axes need {}", operation, y.shape(), shape_);
    const Data elements{with_shape(typed(operation, std::move(y), dtype), extents_), {}, extents_};
    return arranged({order_.layout(), elements}, like.layout, like.data.extents);
  }

 private:
  LayoutBuilder order_;
  Shape extents_;
  Shape shape_;
};

/// The extents of `to`, after a check that the layer and its input agree.
Shape resolve_layer(const char* name, Features features, Source x, const Layout& to) {
  return resolve(name, to, {x, {features.layout, {x.data.values, {}, features.extents}}});
}

}  // namespace

Shape sizes_along(Features features, Axes axes) {
  Shape sizes;
  for (const AxisInfo* axis : axes) sizes.push_back(features.extents[place_of(features.layout.axes, axis)]);
  return sizes;
}

Data along(const char* operation, Formula formula, const Arguments& arguments, Axes axes) {
  const Source x = arguments[0].source();
  Dimensions dimensions;
  dimensions.add_each(x.layout.axes, x, axes);
  dimensions.add_each(axes, x);
  std::array<Tensor, kMostOperands> values{dimensions.unnamed(x)};
  std::array<Bound, kMostOperands> operands{values[0]};
  for (std::size_t i = 1; i < kMostOperands && arguments[i].is_named(); ++i) {
    const Source weight = arguments[i].source();
    resolve(operation, x.layout, {x, weight});
    values[i] = aligned(weight.data.values, weight.layout, weight.data.extents, plain(axes));
    operands[i] = values[i];
  }
  return dimensions.named(operation, formula(Operands(operands)), x, x.data.values.dtype());
}

Data by_feature(const char* name, const nn::Layer& layer, Features features, Source x) {
  resolve_layer(name, features, x, x.layout);
  const auto formula = [&](Operands operands) { return layer(operands.tensor(0)); };
  return along(name, formula, {Argument(x)}, features.layout.axes);
}

Data by_channel(const char* name, const nn::Layer& layer, Features features, Source x, const Layout* samples) {
  resolve_layer(name, features, x, x.layout);
  const Axes channels = features.layout.axes;
  // To a batch norm any axis will do as the batch. With those before the channels, no element moves.
  const auto is_channel = [&](const AxisInfo* axis) { return has(channels, axis); };
  const Axes batch =
      samples != nullptr ? samples->axes : Axes(x.layout.axes.begin(), std::ranges::find_if(x.layout.axes, is_channel));
  LayoutBuilder rest;
  for (const AxisInfo* axis : x.layout.axes)
    if (!has(batch, axis) && !is_channel(axis)) rest.add(axis);
  Dimensions dimensions;
  dimensions.add(batch, x);
  dimensions.add(channels, x);
  if (samples != nullptr || !rest.axes().empty()) dimensions.add(rest.axes(), x);
  return dimensions.named(name, layer(dimensions.unnamed(x)), x, x.data.values.dtype());
}

Data projected(const nn::Layer& layer, Features features, Source x, Axes in, Axes out, const Layout& to) {
  constexpr const char* kName = "NamedLinear";
  const Data sized{{}, {}, resolve_layer(kName, features, x, to)};
  Dimensions before;
  before.add_each(x.layout.axes, x, in);
  Dimensions after = before;
  before.add(in, x);
  after.add(out, {to, sized});
  return after.named(kName, layer(before.unnamed(x)), {to, sized}, x.data.values.dtype());
}

Data embedded(const nn::Layer& layer, const Shape& row, Source indices, const Layout& to, DType dtype) {
  constexpr const char* kName = "NamedEmbedding";
  Data sized{{}, {}, indices.data.extents};
  for (const Int extent : row) sized.extents.push_back(extent);
  Dimensions dimensions;
  dimensions.add_each(indices.layout.axes, indices);
  Tensor rows = layer(dimensions.unnamed(indices));
  if (rows.dtype() != dtype)
    fail<TypeError>("{}: the weight holds {}, but the layer's type says {}", kName, rows.dtype(), dtype);
  dimensions.add(to.axes.last(row.size()), {to, sized});
  return dimensions.named(kName, std::move(rows), {to, sized}, dtype);
}

Data attended(const Arguments& arguments, const Argument& mask, AttentionAxes axes,
              const NamedAttentionOptions& options) {
  constexpr const char* kName = "scaled_dot_product_attention";
  const Source query = arguments[0].source();
  const Source key = arguments[1].source();
  const Source value = arguments[2].source();
  resolve(kName, query.layout, {query, key, value});
  if (mask.is_named()) resolve(kName, query.layout, {query, key, mask.source()});

  const std::array last{axes.queries, axes.width};
  const auto matrices = [&](Source x, const AxisInfo* rows, const AxisInfo* columns) {
    LayoutBuilder order;
    order.add_if(query.layout.axes, last, false);
    order.add(rows);
    order.add(columns);
    return aligned(x.data.values, x.layout, x.data.extents, order.layout());
  };
  const Tensor seen = mask.is_named() ? matrices(mask.source(), axes.queries, axes.keys) : Tensor();
  Dimensions dimensions;
  dimensions.add_each(query.layout.axes, query, last);
  dimensions.add_each(last, query);
  Tensor mixed = nn::functional::scaled_dot_product_attention(
      dimensions.unnamed(query), matrices(key, axes.keys, axes.width), matrices(value, axes.keys, axes.width),
      {seen, options.dropout_p, options.is_causal, options.scale});
  return dimensions.named(kName, std::move(mixed), query, query.data.values.dtype());
}

}  // namespace plait::detail::named
