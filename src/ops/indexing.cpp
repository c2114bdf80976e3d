// Indexing, as NumPy and PyTorch agree on it. Integers, slices and new axes cut a view, from which masks and index
// tensors then pick.

#include <algorithm>

#include "primitives/selection/pick.hpp"
#include "primitives/storage/view.hpp"
#include "primitives/storage/write.hpp"
#include "primitives/support/devices.hpp"

namespace plait {
namespace {

using Key = std::span<const Index>;
using Kind = Index::Kind;

bool is_mask(const Index& index) { return index.kind() == Kind::tensor && index.tensor().dtype() == bool_; }

/// How many dimensions of the view a tensor picks from.
int64_t dims_taken(const Index& index) { return is_mask(index) ? std::max<int64_t>(index.tensor().ndim(), 1) : 1; }

bool has_tensors(Key key) {
  return std::any_of(key.begin(), key.end(), [](const Index& index) { return index.kind() == Kind::tensor; });
}

/// An integer tensor of no dimensions, which indexes as its number does.
bool is_place(const Index& index) {
  return index.kind() == Kind::tensor && index.tensor().ndim() == 0 && is_integer(index.tensor().dtype());
}

bool is_unreadable(In x) { return is_batched(x) || x.is_meta(); }

void refuse_bytes(const char* name, Key key) {
  for (const Index& index : key)
    if (index.kind() == Kind::tensor && index.tensor().dtype() == uint8)
      fail<IndexError>(
          "{}: a uint8 index is a mask to PyTorch and places to NumPy; convert it to bool for a mask, or to int64 for "
          "places",
          name);
}

/// `key`, with an integer for each tensor that stands for one.
std::vector<Index> with_places(Key key) {
  refuse_bytes("index", key);
  std::vector<Index> plain(key.begin(), key.end());
  for (Index& index : plain) {
    if (!is_place(index) || is_unreadable(index.tensor())) continue;
    const Tensor& place = index.tensor();
    index = place.dtype() == uint64 ? Index(place.item<std::uint64_t>()) : Index(place.item<int64_t>());
  }
  return plain;
}

/// How many dimensions the ellipsis stands for, or would at the end of a key without one.
std::size_t spare_dims(In x, Key key) {
  const auto rank = static_cast<int64_t>(layout_of(x).rank());
  int64_t used = 0;
  int ellipses = 0;
  for (const Index& index : key) {
    ellipses += index.kind() == Kind::ellipsis ? 1 : 0;
    if (index.kind() != Kind::ellipsis && index.kind() != Kind::newaxis)
      used += is_mask(index) ? index.tensor().ndim() : 1;
  }
  if (ellipses > 1) fail<IndexError>("index: a key may have only one ellipsis");
  if (used > rank) fail<DimensionError>("index: {} indices are too many for shape {}", used, x.shape());
  return rank - used;
}

void take_slice(Layout& layout, std::size_t dim, const Slice& slice) {
  if (slice.step == 0) fail<ValueError>("index: the step of a slice must not be 0");
  const int64_t size = layout.shape[dim];
  const bool forward = slice.step > 0;
  const int64_t lowest = forward ? 0 : -1;
  const int64_t highest = forward ? size : size - 1;
  const auto place = [&](std::optional<int64_t> bound, int64_t otherwise) {
    return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, lowest, highest) : otherwise;
  };
  const int64_t start = place(slice.start, forward ? lowest : highest);
  const int64_t distance = place(slice.stop, forward ? highest : lowest) - start;
  const bool is_empty = forward ? distance <= 0 : distance >= 0;
  const int64_t length = slice.step == 1 ? distance : (distance - (forward ? 1 : -1)) / slice.step + 1;
  take_range(layout, dim, start, is_empty ? 0 : length, slice.step);
}

/// The view that the basic entries of `key` cut. Calls `at(entry, dimension of the view)` for each entry.
template <class F>
Tensor basic_view(In x, Key key, const F& at) {
  const std::size_t spare = spare_dims(x, key);
  return cut_view("index", x, [&](Layout& layout) {
    std::size_t dim = 0;
    for (std::size_t i = 0; i < key.size(); ++i) {
      const Index& index = key[i];
      at(i, dim);
      switch (index.kind()) {
        case Kind::integer: take_place("index", layout, dim, index.place()); break;
        case Kind::slice: take_slice(layout, dim++, index.slice()); break;
        case Kind::ellipsis: dim += spare; break;
        case Kind::newaxis: insert_dim("index", layout, dim++); break;
        case Kind::tensor:
          // A 0-d mask picks from a new dimension of size 1.
          if (is_mask(index) && index.tensor().ndim() == 0) insert_dim("index", layout, dim);
          dim += dims_taken(index);
      }
    }
  });
}

Tensor basic_view(In x, Key key) {
  return basic_view(x, key, [](std::size_t, std::size_t) {});
}

/// Checks that `mask` has the sizes of `x` from `dim` on, and returns it on the device of `x`.
Tensor fitted_mask(In x, std::size_t dim, In mask) {
  if (!std::equal(mask.shape().begin(), mask.shape().end(), x.shape().begin() + dim))
    fail<IndexError>("index: a mask of shape {} does not match shape {} from dimension {}", mask.shape(), x.shape(),
                     dim);
  check_same_device_or_cpu("index", x, mask);
  return mask.to(x.device());
}

/// Indices that do not fit each other are a fault of the key, as in NumPy and PyTorch.
Shape broadcast_indices(const char* name, const Shape& a, const Shape& b) try {
  return broadcast_shapes(name, a, b);
} catch (const ShapeError& error) {
  throw IndexError(error.what());
}

/// Where the index tensors' dimensions stand in the result: in place if the entries are neighbours, else first. Entry
/// `i` is at dimension `dims[i]` of the view. NumPy counts integers among those entries, and lets an ellipsis of no
/// dimensions part them. PyTorch does neither.
struct BlockStart {
  BlockStart(Key key, const Shape& dims) {
    const auto is_advanced = [](const Index& index) {
      return index.kind() == Kind::tensor || index.kind() == Kind::integer;
    };
    const auto first = std::find_if(key.begin(), key.end(), is_advanced);
    if (std::none_of(std::find_if_not(first, key.end(), is_advanced), key.end(), is_advanced))
      in_numpy = dims[first - key.begin()];

    std::optional<int64_t> next;
    int64_t places = 0;  // under `vmap` they still have their dimensions of the view
    for (std::size_t i = 0; i < key.size(); ++i) {
      places += is_place(key[i]) ? 1 : 0;
      if (key[i].kind() != Kind::tensor || is_place(key[i])) continue;
      const int64_t dim = dims[i] - places;
      if (!next) in_pytorch = dim;
      if (next && dim != *next) in_pytorch = 0;
      next = dim + dims_taken(key[i]);
    }
  }

  std::size_t in_numpy = 0;
  std::size_t in_pytorch = 0;
};

/// What a key with tensors selects: elements of a view.
struct Selected {
  Selected(const char* name, In x, Key key, bool order_matters = true) : picks{name, {}, {}, {}, true} {
    Shape dims;
    dims.resize(key.size());
    table = basic_view(x, key, [&](std::size_t entry, std::size_t dim) { dims[entry] = dim; });
    if (layout_of(table) == layout_of(x)) table = x;  // so that its gradient is added to in place

    picks.follows.resize(table.ndim(), 0);
    std::vector<Tensor> indices;
    Shape block;
    for (std::size_t i = 0; i < key.size(); ++i) {
      if (key[i].kind() != Kind::tensor) continue;
      const Tensor& given = key[i].tensor();
      std::size_t dim = dims[i];
      for (const Tensor& index : is_mask(key[i]) ? where(fitted_mask(table, dim, given)) : std::vector{given}) {
        picks.follows[dim++] = Picks::kIndexed;
        indices.push_back(as_indices(name, table, index));
        block = broadcast_indices(name, block, index.shape());
      }
    }

    const BlockStart start(key, dims);
    const std::size_t block_start = start.in_pytorch;
    if (order_matters && !block.empty() && start.in_numpy != block_start)
      fail<IndexError>(
          "{0}: this key is ambiguous: PyTorch puts the indexed dimension at {1} in the result, and NumPy first. For "
          "PyTorch's meaning apply the integers in a step of their own and leave out an empty ellipsis, as in "
          "x[0][:, i] for x[0, :, i]; for NumPy's add movedim({1}, 0) to that",
          name, block_start);

    for (std::size_t d = 0; d < picks.follows.size(); ++d) {
      if (d == block_start)
        for (const int64_t size : block) picks.shape.push_back(size);
      if (picks.follows[d] == Picks::kIndexed) continue;
      picks.follows[d] = picks.shape.size();
      picks.shape.push_back(table.shape()[d]);
    }
    for (const Tensor& index : indices) {
      // As in NumPy, an index that is broadcast to nothing is not checked, unless it is a single integer.
      const bool is_unused = numel(block) == 0 && index.ndim() > 0;
      Tensor& aligned = picks.indices.emplace_back(is_unused ? index.expand(block) : index);
      for (std::size_t d = block_start + block.size(); d < picks.shape.size(); ++d) aligned = aligned.unsqueeze(-1);
    }
  }

  Tensor table;
  Picks picks;
};

bool is_one_mask(In x, Key key) {
  return key.size() == 1 && is_mask(key[0]) && key[0].tensor().ndim() > 0 && key[0].tensor().ndim() <= x.ndim();
}

Tensor read_selected(In x, Key key) {
  if (is_one_mask(x, key) && key[0].tensor().ndim() == x.ndim())
    return masked_select(x, fitted_mask(x, 0, key[0].tensor()));
  if (is_one_mask(x, key) && x.is_contiguous()) {
    // Flattening spares splitting each place into coordinates.
    const Tensor mask = fitted_mask(x, 0, key[0].tensor());
    return x.flatten(0, mask.ndim() - 1).index_select(0, nonzero_places(mask));
  }
  const Selected selected("index", x, key);
  return take(selected.table, selected.picks);
}

/// Writes one value wherever a mask of the dimensions from `dim` on is true.
void fill_masked(const char* name, In x, std::size_t dim, In given, const Operand& values) {
  Tensor mask = fitted_mask(x, dim, given);
  while (dim + mask.rank() < x.rank()) mask = mask.unsqueeze(-1);
  const Tensor value = values.tensor() == nullptr ? Tensor() : source_for(name, x, values).reshape({});
  x.masked_fill_(mask, value.defined() ? Operand(value) : values);
}

void write_selected(const char* name, In x, Key key, const Operand& values, Combine combine) {
  const bool is_one_value = values.tensor() == nullptr || values.tensor()->numel() == 1;
  if (combine == Combine::replace && is_one_value) {
    if (is_one_mask(x, key)) return fill_masked(name, x, 0, key[0].tensor(), values);
    // The places of a batched mask cannot be listed, as each example has another number of them. Those of a
    // mask of several dimensions take longer to list and follow than a pass does.
    const auto mask = std::ranges::find(key, Kind::tensor, &Index::kind);
    if (is_mask(*mask) && (is_unreadable(mask->tensor()) || mask->tensor().ndim() > 1) &&
        !has_tensors({mask + 1, key.end()})) {
      std::size_t start = 0;
      const Tensor view = basic_view(x, key, [&](std::size_t entry, std::size_t dim) {
        if (&key[entry] == &*mask) start = dim;
      });
      return fill_masked(name, view, start, mask->tensor(), values);
    }
  }
  const Selected selected(name, x, key, !is_one_value);
  put(selected.table, selected.picks, values, combine);
}

void write_view(In view, const Operand& source) {
  if (source.tensor() == nullptr) {
    view.fill_(source);
  } else {
    write("index", view, without_extra_ones(*source.tensor(), view.ndim()));
  }
}

}  // namespace

Indexed::Indexed(In base, Key key) : Tensor(has_tensors(key) ? Tensor() : basic_view(base, key)) {
  if (defined()) return;
  std::vector<Index> plain = with_places(key);
  if (!has_tensors(plain)) {
    Tensor::operator=(basic_view(base, plain));
    return;
  }
  Tensor::operator=(read_selected(base, plain));
  base_ = base;
  key_ = std::move(plain);
}

void assign(In x, Key key, const Operand& source) {
  if (!has_tensors(key)) return write_view(basic_view(x, key), source);
  const std::vector<Index> plain = with_places(key);
  if (!has_tensors(plain)) return write_view(basic_view(x, plain), source);
  write_selected("index", x, plain, source, Combine::replace);
}

void Indexed::operator=(const Operand& source) && {
  if (base_.defined()) return assign(base_, key_, source);
  write_view(*this, source);
}

void Indexed::write_back() const {
  if (base_.defined()) write_selected("index", base_, key_, *this, Combine::replace);
}

Tensor Tensor::element(const Shape& index) const {
  if (std::ssize(index) != ndim())
    fail<DimensionError>("index {} does not have one number for each dimension of shape {}", index, shape());
  return cut_view("index", *this, [&](Layout& layout) {
    for (const int64_t place : index) take_place("index", layout, 0, place);
  });
}

In Tensor::index_put_(const std::vector<Tensor>& indices, const Operand& values, Flag accumulate) const {
  if (indices.empty()) fail<ValueError>("index_put: needs at least one index tensor");
  const std::vector<Index> key(indices.begin(), indices.end());
  refuse_bytes("index_put", key);
  write_selected("index_put", *this, key, values, accumulate ? Combine::add : Combine::replace);
  return *this;
}

Tensor index_put(In x, const std::vector<Tensor>& indices, const Operand& values, Flag accumulate) {
  if (is_autocasting()) return autocast(kCommonOnGpu, index_put, x, indices, values, accumulate);
  return batched_like(x, indices, values).clone().index_put_(indices, values, accumulate);
}

}  // namespace plait
