#include "ops/picks.hpp"

#include <plait/ops/arrangement.hpp>

#include "primitives/storage/write.hpp"

namespace plait {

Picks by_element(const char* name, In table, int64_t dim, In index) {
  const Tensor indices = atleast_1d(as_indices(name, table, index));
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

Picks by_slice(const char* name, In table, int64_t dim, In index) {
  if (index.ndim() > 0) check_rank(name, "the index", index, 1);
  const std::size_t d = wrap_dim(name, dim, table.ndim());
  Shape shape = table.shape();
  shape[d] = index.numel();
  Shape column{index.numel()};
  column.resize(shape.size() - d, 1);
  return along(name, shape, d, as_indices(name, table, index).view(column));
}

Tensor scattered_part(In table, const Picks& picks, const Operand& source) {
  const char* name = picks.operation;
  if (source.tensor() == nullptr) return source_for(name, table, source);
  Tensor used = atleast_1d(*source.tensor());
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

Tensor slices_for(In table, const Picks& picks, In source) {
  check_alike(picks.operation, table, source);
  Tensor values = atleast_1d(source);
  if (values.shape() != picks.shape)
    fail<ShapeError>("{}: the source must have shape {}, not {}", picks.operation, picks.shape, source.shape());
  return values;
}

Tensor room_for(In x, In index, const Operand& source) { return row_major_copy(batched_like(x, index, source)); }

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

}  // namespace plait
