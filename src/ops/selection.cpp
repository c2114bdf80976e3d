// Selection along one dimension, and by masks.

#include <plait/ops/reduction.hpp>
#include <plait/ops/selection.hpp>

#include "primitives/selection/pick.hpp"
#include "primitives/storage/write.hpp"
#include "primitives/support/devices.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

Tensor at_least_1d(In x) { return x.ndim() == 0 ? x.unsqueeze(0) : x; }

/// The picks of `gather` and `scatter`, for a table of at least one dimension.
Picks by_element(const char* name, In table, int64_t dim, In index) {
  const Tensor indices = at_least_1d(as_indices(name, table, index));
  const std::size_t d = wrap_dim(name, dim, table.ndim());
  if (indices.ndim() != table.ndim())
    fail<DimensionError>("{}: the index has shape {}, which differs in rank from {}", name, index.shape(),
                         table.shape());
  for (int64_t other = 0; other < table.ndim(); ++other)
    if (other != static_cast<int64_t>(d) && indices.size(other) > table.size(other))
      fail<ShapeError>("{}: the index has shape {}, which exceeds {} in dimension {}", name, index.shape(),
                       table.shape(), other);
  return along(name, indices.shape(), d, indices);
}

/// The picks of `index_select` and `index_add`, for a table of at least one dimension.
Picks by_slice(const char* name, In table, int64_t dim, In index) {
  if (index.ndim() > 0) check_rank(name, "the index", index, 1);
  const std::size_t d = wrap_dim(name, dim, table.ndim());
  Shape shape = table.shape();
  shape[d] = index.numel();
  Shape column{index.numel()};
  column.resize(shape.size() - d, 1);
  return along(name, shape, d, as_indices(name, table, index).view(column));
}

/// The part of `source` that a scatter to `table` reads, since it may be larger than the index.
Tensor scattered_part(In table, const Picks& picks, const Operand& source) {
  const char* name = picks.operation;
  if (source.tensor() == nullptr) return source_for(name, table, source);
  Tensor used = at_least_1d(*source.tensor());
  check_alike(name, table, used);
  check_rank(name, "the source", used, table.ndim());
  for (int64_t d = 0; d < used.ndim(); ++d) {
    if (used.size(d) < picks.shape[d])
      fail<ShapeError>("{}: the index has shape {}, which exceeds the source's {}", name, picks.shape,
                       source.tensor()->shape());
    if (used.size(d) > picks.shape[d]) used = used.narrow(d, 0, picks.shape[d]);
  }
  return used;
}

In scatter_into(const char* name, In x, int64_t dim, In index, const Operand& source, Combine combine) {
  const Tensor table = at_least_1d(x);
  const Picks picks = by_element(name, table, dim, index);
  put(table, picks, scattered_part(table, picks, source), combine);
  return x;
}

// Only a kernel multiplies into place, with no gradient. Otherwise the factors are sorted by index, each run of one
// index is multiplied up by doubling the span, and the last of the run, which holds its product, wins an ordinary
// scatter.
In scatter_product(In x, int64_t dim, In index, const Operand& source) {
  const Tensor table = at_least_1d(x);
  const Picks picks = by_element("scatter", table, dim, index);
  check_distinct_elements("scatter", table);
  const Tensor factors = scattered_part(table, picks, source);
  if (try_multiply_picked(table, picks, factors)) return x;
  const auto [places, order] = picks.indices[0].sort(dim);
  Tensor products = widened(factors).expand(picks.shape).gather(dim, order);
  for (int64_t span = 1; span < places.size(dim); span *= 2) {
    const int64_t rest = places.size(dim) - span;
    const Tensor is_same_run = places.narrow(dim, span, rest) == places.narrow(dim, 0, rest);
    if (!all_examples(is_same_run).any()) break;
    const Tensor earlier = where(is_same_run, products.narrow(dim, 0, rest), true);
    products = cat({products.narrow(dim, 0, span), products.narrow(dim, span, rest) * earlier}, dim);
  }
  return x.mul_(products.new_ones(table.shape()).scatter_(dim, places, products).view(x.shape()));
}

/// A copy of `x` to write `source` to.
Tensor room_for(In x, In index, const Operand& source) { return row_major_copy(batched_like(x, index, source)); }

/// The coordinates in `shape` of the row-major `places`; one for a shape of no dimensions.
std::vector<Tensor> unravel(Tensor places, const Shape& shape) {
  std::vector<Tensor> columns(std::max<std::size_t>(shape.size(), 1));
  for (std::size_t d = columns.size() - 1; d > 0; --d) {
    const Tensor above = elementwise("nonzero", {Op::div, int64, int64}, {places, shape[d]});
    columns[d] = places - above * shape[d];
    places = above;
  }
  columns[0] = places;
  return columns;
}

bool has_many_places(In x) {
  return has_cheap_steps(x.device()) && x.numel() > kSlabElements && (x.ndim() > 1 || x.dtype() != bool_);
}

/// Fills `columns`, which have room for each non-zero element of `x`, without ever holding all their places or a mask.
void write_coordinates(In x, const std::vector<Tensor>& columns) {
  int64_t found = 0;
  slabs_of(x, 0).for_each([&](const Slab& slab) {
    const std::vector<Tensor> parts = unravel(nonzero_places(slab.of(x)), slab.sizes);
    for (std::size_t d = 0; d < parts.size(); ++d)
      columns[d].narrow(0, found, parts[d].numel()).copy_(parts[d] + slab.first[d]);
    found += parts[0].numel();
  });
}

}  // namespace

Tensor gather(In x, Dim dim, In index) {
  const Tensor table = at_least_1d(x);
  const Tensor values = take(table, by_element("gather", table, dim, index));
  return index.ndim() == 0 ? standalone(values.view({})) : values;
}

Tensor take_along_dim(In x, In index, std::optional<Dim> dim) {
  constexpr const char* kName = "take_along_dim";
  if (!dim) return take_along_dim(x.flatten(), index.flatten(), 0);
  check_rank(kName, "the index", index, x.ndim());
  if (x.ndim() == 0) return gather(x, *dim, index);
  const std::size_t d = wrap_dim(kName, *dim, x.ndim());
  Shape shape = x.shape();
  shape[d] = index.size(d);
  shape = broadcast_shapes(kName, shape, index.shape());
  Picks picks = along(kName, shape, d, as_indices(kName, x, index));
  picks.wraps = true;
  shape[d] = x.size(d);
  return take(x.expand(shape), picks);
}

Tensor index_select(In x, Dim dim, In index) {
  const Tensor table = at_least_1d(x);
  if (x.ndim() == 0 && index.numel() != 1)
    fail<ShapeError>("index_select: a 0-d tensor takes one index, not {}", index.numel());
  const Tensor values = take(table, by_slice("index_select", table, dim, index));
  return x.ndim() == 0 ? standalone(values.view({})) : values;
}

In Tensor::scatter_(Dim dim, In index, const Operand& source, ScatterOptions options) const {
  if (options.reduce == "multiply") return scatter_product(*this, dim, index, source);
  if (!options.reduce.empty() && options.reduce != "add")
    fail<ValueError>(R"(scatter: reduce is "{}", not "add" or "multiply")", options.reduce);
  return scatter_into("scatter", *this, dim, index, source, options.reduce.empty() ? Combine::replace : Combine::add);
}

In Tensor::scatter_add_(Dim dim, In index, In source) const {
  return scatter_into("scatter_add", *this, dim, index, source, Combine::add);
}

In Tensor::index_add_(Dim dim, In index, In source, IndexAddOptions options) const {
  check_alike("index_add", *this, source);
  const Tensor table = at_least_1d(*this);
  const Picks picks = by_slice("index_add", table, dim, index);
  if (at_least_1d(source).shape() != picks.shape)
    fail<ShapeError>("index_add: the source must have shape {}, not {}", picks.shape, source.shape());
  check_factor("index_add", options.alpha, dtype());
  const bool is_scaled = !is_one(options.alpha);
  if (is_scaled && try_add_scaled(table, picks, source, options.alpha.to<double>())) return *this;
  put(table, picks, is_scaled ? source * round_to(working_type(dtype()), options.alpha) : source, Combine::add);
  return *this;
}

Tensor scatter(In x, Dim dim, In index, const Operand& source, ScatterOptions options) {
  return room_for(x, index, source).scatter_(dim, index, source, options);
}

Tensor scatter_add(In x, Dim dim, In index, In source) {
  if (is_autocasting()) return autocast(kCommonOnGpu, scatter_add, x, dim, index, source);
  return room_for(x, index, source).scatter_add_(dim, index, source);
}

Tensor index_add(In x, Dim dim, In index, In source, IndexAddOptions options) {
  return room_for(x, index, source).index_add_(dim, index, source, options);
}

Tensor masked_select(In x, In mask) {
  check_mask("masked_select", mask);
  check_same_device("masked_select", x, mask);
  const Shape shape = broadcast_shapes("masked_select", x.shape(), mask.shape());
  const Tensor elements = x.shape() == shape ? x : x.expand(shape);
  const Tensor chosen = mask.shape() == shape ? mask : mask.expand(shape);
  return masked_elements(elements, chosen);
}

std::vector<Tensor> where(In condition) {
  if (!has_many_places(condition)) return unravel(nonzero_places(condition), condition.shape());
  const auto count = count_nonzero(condition).item<int64_t>();
  std::vector<Tensor> columns(condition.ndim());
  for (Tensor& column : columns) column = condition.new_empty({count}, {int64});
  write_coordinates(condition, columns);
  return columns;
}

Tensor nonzero(In x) {
  if (has_many_places(x)) {
    Tensor rows = x.new_empty({count_nonzero(x).item<int64_t>(), x.ndim()}, {int64});
    write_coordinates(x, rows.unbind(1));
    return rows;
  }
  if (x.ndim() > 1) return stack(where(x), 1);
  const Tensor places = nonzero_places(x);
  return standalone(places.as_strided({places.numel(), x.ndim()}, {1, 1}));
}

}  // namespace plait
