// Copies that join, repeat or rearrange tensors.

#include "ops/join.hpp"

#include <algorithm>

#include <plait/ops/selection.hpp>
#include <plait/ops/shape.hpp>
#include <plait/ops/structured.hpp>

#include "primitives/selection/count.hpp"
#include "primitives/storage/concatenate.hpp"
#include "primitives/storage/view.hpp"
#include "primitives/support/devices.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

void check_not_empty(const char* name, const std::vector<Tensor>& parts) {
  if (parts.empty()) fail<ValueError>("{}: needs at least one tensor", name);
}

Tensor at_least(In x, int64_t rank) {
  Tensor result = x;
  while (result.ndim() < rank) result = result.unsqueeze(0);
  return result;
}

std::vector<Tensor> at_least(std::vector<Tensor> parts, int64_t rank) {
  for (Tensor& part : parts) part = at_least(part, rank);
  return parts;
}

/// Whether repeating `x` along `dim`, to the size that `shape` has there, moves runs so short that a gather is quicker
/// than a copy. Its gradient would be a less accurate sum.
bool has_short_runs(In x, const Shape& shape, std::size_t dim) {
  constexpr int64_t kLongRun = 16, kLeastElements = 1024;
  if (!has_quick_picks(x.device()) || x.numel() < kLeastElements || shape[dim] == x.shape()[dim] || is_recorded(x))
    return false;
  const int64_t run = numel(Shape(shape.begin() + dim + 1, shape.end()));
  return run > 1 && run < kLongRun;
}

/// `counts[d]` copies along each dimension: of the whole dimension, or of each place if `interleaved`.
Tensor copies(const char* name, In x, const Shape& counts, bool interleaved) {
  Shape single;
  Shape several;
  std::size_t innermost = 0;  // the last dimension of copies
  for (std::size_t d = 0; d < counts.size(); ++d) {
    if (counts[d] < 0) fail<ValueError>("{}: the count {} is negative", name, counts[d]);
    single.push_back(x.shape()[d]);
    several.push_back(x.shape()[d]);
    if (counts[d] == 1) continue;
    const std::size_t place = single.size() - (interleaved ? 0 : 1);
    single.insert_at(place, 1);
    several.insert_at(place, counts[d]);
    innermost = place;
  }
  check_shape(name, several);
  Shape shape = x.shape();
  for (std::size_t d = 0; d < counts.size(); ++d) shape[d] *= counts[d];
  Tensor source = x.view(single);
  if (has_short_runs(source, several, innermost)) {
    source = source.index_select(innermost, zeros({several[innermost]}, {int64, x.device()}));
    if (source.shape() == several) return standalone(source.view(shape));
  }
  return standalone(row_major_copy(source.expand(several)).view(shape));
}

}  // namespace

Tensor join(const char* name, std::vector<Tensor> parts, int64_t dim) {
  check_not_empty(name, parts);
  DType dtype = parts[0].dtype();
  for (const Tensor& part : parts) {
    check_same_device(name, parts[0], part);
    dtype = promote_types(dtype, part.dtype());
  }
  // As in PyTorch, an empty vector joins anything, so that a loop can start from one.
  const auto is_empty_vector = [](In part) { return part.shape() == Shape{0}; };
  if (std::any_of(parts.begin(), parts.end(), [](In part) { return part.ndim() > 1; }))
    std::erase_if(parts, is_empty_vector);

  const std::size_t d = existing_dim(name, parts[0], dim);
  Shape shape = parts[0].shape();
  shape[d] = 0;
  for (const Tensor& part : parts) {
    if (part.shape().size() != shape.size())
      fail<DimensionError>("{}: shapes {} and {} differ in rank", name, parts[0].shape(), part.shape());
    Shape others = part.shape();
    others[d] = shape[d];
    if (others != shape)
      fail<ShapeError>("{}: shapes {} and {} differ outside dimension {}", name, parts[0].shape(), part.shape(), d);
    shape[d] += part.shape()[d];
    check_shape(name, shape);
  }

  return concatenate(name, parts, d, {shape, dtype, parts[0].device(), std::ranges::all_of(parts, has_channels_last)});
}

Tensor cat(const std::vector<Tensor>& parts, Dim dim) { return join("cat", parts, dim); }

Tensor stack(const std::vector<Tensor>& parts, Dim dim) {
  check_not_empty("stack", parts);
  const std::size_t d = wrap_dim("stack", dim, parts[0].ndim() + 1);
  std::vector<Tensor> layers;
  for (const Tensor& part : parts) {
    if (part.shape() != parts[0].shape())
      fail<ShapeError>("stack: shapes {} and {} differ", parts[0].shape(), part.shape());
    layers.push_back(part.unsqueeze(d));
  }
  return join("stack", std::move(layers), d);
}

Tensor hstack(const std::vector<Tensor>& parts) {
  check_not_empty("hstack", parts);
  return join("hstack", at_least(parts, 1), parts[0].ndim() <= 1 ? 0 : 1);
}

Tensor vstack(const std::vector<Tensor>& parts) { return join("vstack", at_least(parts, 2), 0); }

Tensor repeat(In x, const Shape& counts) {
  if (std::ssize(counts) < x.ndim())
    fail<DimensionError>("repeat: {} has fewer counts than shape {} has dimensions; see tile", counts, x.shape());
  return copies("repeat", at_least(x, std::ssize(counts)), counts, false);
}

Tensor tile(In x, const Shape& counts) {
  Shape padded = counts;
  while (std::ssize(padded) < x.ndim()) padded.insert_at(0, 1);
  return copies("tile", at_least(x, std::ssize(padded)), padded, false);
}

Tensor repeat_interleave(In x, const Operand& repeats, std::optional<Dim> dim) {
  constexpr const char* kName = "repeat_interleave";
  if (!dim) return repeat_interleave(x.flatten(), repeats, 0);
  const std::size_t d = existing_dim(kName, x, *dim);
  const Tensor counts = to_tensor(repeats, repeats.number().dtype(), Device());
  if (!is_integer(counts.dtype())) fail<TypeError>("{}: the counts must be integers, not {}", kName, counts.dtype());
  if (counts.ndim() <= 1 && counts.numel() == 1) {
    Shape each;
    each.resize(x.ndim(), 1);
    each[d] = counts.item<int64_t>();
    return copies(kName, x, each, true);
  }
  if (counts.shape() != Shape{x.shape()[d]})
    fail<ShapeError>("{}: needs one count, or {} of them, not shape {}", kName, x.shape()[d], counts.shape());
  return x.index_select(d, repeat_interleave(counts.to(x.device(), int64)));
}

Tensor repeat_interleave(In repeats) {
  constexpr const char* kName = "repeat_interleave";
  if (!is_integer(repeats.dtype())) fail<TypeError>("{}: the counts must be integers, not {}", kName, repeats.dtype());
  if (repeats.ndim() != 0) check_rank(kName, "repeats", repeats, 1);
  if (repeats.numel() > 0) check_fits(kName, repeats.numel() - 1, repeats.dtype());
  const Tensor places = repeated_places(kName, repeats.flatten().to(int64));
  if (!places.defined()) fail<ValueError>("{}: a count is negative, or their sum overflows", kName);
  return places.to(repeats.dtype());
}

Tensor roll(In x, const Dims& shifts, const Dims& dims) {
  if (dims.empty() && shifts.size() == 1) return standalone(roll(x.flatten(), shifts, 0).view(x.shape()));
  if (shifts.empty() || shifts.size() != dims.size())
    fail<ValueError>("roll: needs one shift for each dimension, but has shifts {} and dimensions {}", shifts, dims);
  Tensor result = x;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const std::size_t d = existing_dim("roll", x, dims[i]);
    const int64_t size = x.shape()[d];
    const int64_t shift = size == 0 ? 0 : (shifts[i] % size + size) % size;
    const std::vector<Tensor> halves = result.split({size - shift, shift}, d);
    result = join("roll", {halves[1], halves[0]}, d);
  }
  return result;
}

Tensor diag(In x, int64_t diagonal) {
  if (x.ndim() == 2) return x.diagonal(diagonal).clone();
  check_rank("diag", "a tensor that is not a matrix", x, 1);
  return diag_embed(x, diagonal);
}

}  // namespace plait
