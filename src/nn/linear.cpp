// Layers with a matrix of weights.

#include "autograd/picked.hpp"
#include "primitives/pick.hpp"
#include "primitives/product.hpp"

namespace plait::nn::functional {
namespace {

void check_linear(In x, In weight, In bias) {
  check_same_dtype("linear", x, weight);
  check_same_device("linear", x, weight);
  check_not_bool("linear", x.dtype());
  if (x.ndim() == 0 || weight.ndim() == 0 || weight.ndim() > 2)
    fail<DimensionError>("linear: input {} and weight {} are not [..., in] and [out, in]", x.shape(), weight.shape());
  if (x.size(-1) != weight.size(-1))
    fail<ShapeError>("linear: input {} has {} features, but weight {} is [out, in] and takes {}", x.shape(), x.size(-1),
                     weight.shape(), weight.size(-1));
  if (!bias.defined()) return;
  check_same_dtype("linear", x, bias);
  check_same_device("linear", x, bias);
  Shape shape = x.shape();
  shape.back() = weight.size(0);
  if (weight.ndim() == 1) shape.erase_at(shape.size() - 1);
  if (!broadcasts_to(bias.shape(), shape))
    fail<ShapeError>("linear: a bias of shape {} does not broadcast to the result's {}", bias.shape(), shape);
}

/// The picks of a row of `width` elements for each of `indices`.
Picks rows_at(In indices, int64_t width) {
  Shape shape = indices.shape();
  shape.push_back(width);
  check_shape("embedding", shape);
  return {"embedding", shape, {Picks::kIndexed, indices.ndim()}, {indices.unsqueeze(-1)}, false};
}

void limit_norms(In weight, const Picks& picks, double most, double p) {
  check_floating("embedding", weight.dtype());
  // PyTorch's margin, which leaves a scaled row just short of the limit.
  constexpr double kMargin = 1e-7;
  const Unrecorded guard;
  const Tensor rows = widened(take(weight, picks));
  const Tensor lengths = norm(rows, p, -1, true);
  put(weight, picks, rows * where(lengths > most, most / (lengths + kMargin), 1), Combine::replace);
}

/// How many times each of `indices`, which are below `rows`, occurs among them; with a last dimension of size 1.
Tensor frequencies(In indices, int64_t rows) {
  const Picks picks = rows_at(indices, 1);
  return take(put(indices.new_zeros({rows, 1}), picks, 1, Combine::add), picks);
}

}  // namespace

Tensor linear(In x, In weight, In bias) {
  if (is_autocasting()) return autocast(kLower, linear, x, weight, bias);
  check_linear(x, weight, bias);
  if (weight.ndim() == 1) {
    const Tensor column = linear(x, weight.unsqueeze(0), bias.defined() ? bias.unsqueeze(-1) : bias);
    return standalone(column.squeeze(-1));
  }
  return affine_map(x, weight, bias);
}

Tensor embedding(In indices, In weight, const EmbeddingOptions& options) {
  check_rank("embedding", "the weight", weight, 2);
  const int64_t rows = weight.size(0);
  const std::optional<int64_t> padding = options.padding_idx;
  if (padding && (*padding < -rows || *padding >= rows))
    fail<IndexError>("embedding: padding_idx {} is out of range for {} rows", *padding, rows);
  const Tensor places = as_indices("embedding", weight, indices);
  const Picks picks = rows_at(places, weight.size(1));
  if (options.max_norm) limit_norms(weight, picks, *options.max_norm, options.norm_type);

  Tensor y = unrecorded([&] { return take(weight, picks); });
  const auto add = [padding, is_scaled = options.scale_grad_by_freq](In total, In g, const std::vector<Tensor>& saved) {
    const Tensor shares = is_scaled ? widened(g) / frequencies(saved[0], total.size(0)) : g;
    const Tensor padding_row = padding ? total.select(0, *padding).clone() : Tensor();
    add_gradient_at(total, rows_at(saved[0], g.size(-1)), shares);
    if (padding) total.select(0, *padding).copy_(padding_row);
  };
  if (is_recorded(weight)) autograd::record_picked("embedding", y, weight, {&places, 1}, add);
  return y;
}

Tensor one_hot(In classes, int64_t num_classes) {
  const Tensor places = as_indices("one_hot", classes, classes);
  if (num_classes == -1) {
    if (places.numel() == 0)
      fail<ValueError>("one_hot: shape {} has no classes to count; give num_classes", places.shape());
    num_classes = std::min(places.max().item<int64_t>(), INT64_MAX - 1) + 1;
  } else if (num_classes < 1) {
    fail<ValueError>("one_hot: num_classes must be positive or -1, not {}", num_classes);
  }
  check_each("one_hot", places, (places >= 0) & (places < num_classes),
             fmt::format("a class must be within [0, {})", num_classes).c_str());
  Shape shape = places.shape();
  shape.push_back(num_classes);
  check_shape("one_hot", shape);
  return (coordinates(shape, places.ndim(), places.device()) == places.unsqueeze(-1)).to(int64);
}

}  // namespace plait::nn::functional
