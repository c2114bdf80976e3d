#include "primitives/selection/lookup.hpp"

#include <plait/ops/reduction.hpp>

#include "ir/descriptors/class_terms.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/selection/pick.hpp"
#include "primitives/support/devices.hpp"

namespace plait {
namespace {

/// The picks of a row of `width` elements for each of `indices`.
Picks rows_at(In indices, int64_t width) {
  const Shape shape = followed_by(indices.shape(), {width});
  check_shape("embedding", shape);
  return {"embedding", shape, {Picks::kIndexed, indices.ndim()}, {indices.unsqueeze(-1)}, false};
}

/// How many times each of `indices`, which are below `rows`, occurs among them; with a last dimension of size 1.
Tensor frequencies(In indices, int64_t rows) {
  const Picks picks = rows_at(indices, 1);
  return take(put(indices.new_zeros({rows, 1}), picks, 1, Combine::add), picks);
}

}  // namespace

void limit_norms(In weight, In indices, double most, double p) {
  check_floating("embedding", weight.dtype());
  // PyTorch's margin, which leaves a scaled row just short of the limit.
  constexpr double kMargin = 1e-7;
  const Unrecorded guard;
  // A table that examples share has the rows of them all limited.
  Tensor all = indices;
  for (const BatchDim& dim : dims_in(example_of(indices).batch))
    if (find_level(example_of(weight).batch, dim.level) == nullptr) all = autograd::expose(all, dim.level, dim.size);
  const Picks picks = rows_at(all, weight.size(1));
  const Tensor rows = widened(take(weight, picks));
  const Tensor lengths = norm(rows, p, -1, true);
  put(weight, picks, rows * where(lengths > most, most / (lengths + kMargin), 1), Combine::replace);
}

Tensor look_up_rows(In table, In indices, const nn::functional::EmbeddingOptions& options) {
  if (options.max_norm) limit_norms(table, indices, *options.max_norm, options.norm_type);
  Tensor y = unrecorded([&] { return take(table, rows_at(indices, table.size(1))); });
  if (!is_recorded(table)) return y;
  const auto add = [padding = options.padding_idx, is_scaled = options.scale_grad_by_freq](
                       In total, In g, const std::vector<Tensor>& saved) {
    const Tensor shares = is_scaled ? widened(g) / frequencies(saved[0], total.size(0)) : g;
    const Tensor padding_row = padding ? total.select(0, *padding).clone() : Tensor();
    add_gradient_at(total, rows_at(saved[0], g.size(-1)), shares);
    if (padding) total.select(0, *padding).copy_(padding_row);
  };
  const auto tangent = [&](In t) {
    nn::functional::EmbeddingOptions unlimited = options;
    unlimited.max_norm.reset();
    return look_up_rows(t, indices, unlimited);
  };
  autograd::record_picked("embedding", y, table, {&indices, 1}, add, TangentRule::of(tangents(tangent)));
  return y;
}

Tensor look_up_classes(const char* operation, In values, int64_t dim, In classes) {
  Tensor picked = unrecorded([&] { return take(values, along(operation, classes.shape(), dim, classes)); });
  const auto gradient = [dim, shape = values.shape()](In g, In classes) {
    return placed_among_zeros(shape, dim, classes, g);
  };
  // A GPU reports a bad class through what is computed from the lookup, and that must include the gradient.
  const Tensor checked = values.device().is_cpu() ? classes : where(picked != 0, classes, classes);
  record(operation, picked, tangents([&](In t) { return look_up_classes(operation, t, dim, checked); }),
         wrt(values, gradient, checked));
  return picked;
}

Tensor placed_among_zeros(const Shape& shape, int64_t dim, In places, In values) {
  // Zeroing long lines and writing to one place in each is quicker than comparing every place, though that fuses.
  constexpr int64_t kLeastToScatter = 32;
  if (!shape.empty() && shape[dim] >= kLeastToScatter && has_quick_picks(values.device()))
    return values.new_zeros(shape).scatter(dim, places, values);
  return where(coordinates(shape, dim, values.device()) == places, values, 0);
}

std::optional<std::array<Tensor, 2>> try_class_terms(In log_probabilities, In classes, In weight, int64_t ignored) {
  if (is_recorded(log_probabilities, weight) || is_batched(log_probabilities, classes, weight)) return {};
  const ir::Result terms{classes.shape(), log_probabilities.dtype()};
  return wrap_found(
      kernels::ask(ir::ClassTerms{ignored}, {&array_of(log_probabilities), &array_of(classes), array_or_null(weight)})
          .results<2>({terms, terms}));
}

}  // namespace plait
