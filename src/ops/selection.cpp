// Selection along one dimension, and by masks.

#include <plait/ops/arrangement.hpp>
#include <plait/ops/reduction.hpp>
#include <plait/ops/selection.hpp>

#include "ops/picks.hpp"
#include "primitives/selection/scatter_reduce.hpp"
#include "primitives/storage/write.hpp"
#include "primitives/support/devices.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

In scatter_into(const char* name, In x, int64_t dim, In index, const Operand& source, Combine combine) {
  const Tensor table = atleast_1d(x);
  const Picks picks = by_element(name, table, dim, index);
  put(table, picks, scattered_part(table, picks, source), combine);
  return x;
}

In scatter_product(In x, int64_t dim, In index, const Operand& source) {
  const Tensor table = atleast_1d(x);
  const Picks picks = by_element("scatter", table, dim, index);
  reduce_at(table, picks, scattered_part(table, picks, source), {ScatterFold::product});
  return x;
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
  const Tensor table = atleast_1d(x);
  const Tensor values = take(table, by_element("gather", table, dim, index));
  return index.ndim() == 0 ? standalone(values.view(Shape())) : values;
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
  const Tensor table = atleast_1d(x);
  if (x.ndim() == 0 && index.numel() != 1)
    fail<ShapeError>("index_select: a 0-d tensor takes one index, not {}", index.numel());
  const Tensor values = take(table, by_slice("index_select", table, dim, index));
  return x.ndim() == 0 ? standalone(values.view(Shape())) : values;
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
  const Tensor table = atleast_1d(*this);
  const Picks picks = by_slice("index_add", table, dim, index);
  const Tensor values = slices_for(table, picks, source);
  check_factor("index_add", options.alpha, dtype());
  const bool is_scaled = !is_one(options.alpha);
  if (is_scaled && try_add_scaled(table, picks, values, options.alpha.to<double>())) return *this;
  put(table, picks, is_scaled ? values * round_to(working_type(dtype()), options.alpha) : values, Combine::add);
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
