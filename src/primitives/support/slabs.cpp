#include "primitives/support/slabs.hpp"

#include <algorithm>

#include "autograd/stand_ins.hpp"
#include "core/rounding.hpp"

namespace plait {
namespace {

std::vector<Tensor> parts_of(const Slab& slab, std::span<const Tensor> inputs) {
  std::vector<Tensor> parts;
  parts.reserve(inputs.size());
  for (const Tensor& x : inputs) parts.push_back(x.defined() ? widened(slab.of(x)) : x);
  return parts;
}

Slab all_of(const Shape& shape) {
  Slab slab{shape, {}, shape};
  slab.first.resize(shape.size(), 0);
  return slab;
}

/// The gradients for the `wanted` ones of the parts of one slab, in order.
std::vector<Tensor> slab_gradients(const Slab& slab, std::span<const Tensor> inputs, std::span<const bool> wanted,
                                   In gradient, const SlabFormula& formula) {
  const bool keeps_history = is_grad_enabled();
  std::vector<Tensor> parts = parts_of(slab, inputs);
  std::vector<Tensor> targets;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (!wanted[i]) continue;
    // Each is a tensor of its own, since one input may be another or be made from it.
    parts[i] = keeps_history && parts[i].requires_grad() ? parts[i].clone() : autograd::leaf_like(parts[i]);
    targets.push_back(parts[i]);
  }
  const Tensor y = [&] {
    const EnableGrad guard;
    return formula(slab, parts);
  }();
  return autograd::grad({y}, targets, {.grad_outputs = {slab.of(gradient)}, .create_graph = keeps_history});
}

/// Within a tangent rule, the tangent of `formula` for one slab. Undefined for zero.
Tensor slab_tangent(const Slab& slab, std::span<const Tensor> inputs, const SlabFormula& formula) {
  // A rule sees the levels below its own. The formula is to see that one too.
  Modes modes = detail::modes;
  const Level level = modes.tangents_below++;
  const WithModes with_level(modes);
  const Tensor piece = formula(slab, parts_of(slab, inputs));
  return autograd::tangent_at(autograd::current(piece).tangents, level);
}

}  // namespace

Slab Slab::within(const Shape& shape) const {
  Slab own = all_of(shape);
  for (std::size_t back = 1; back <= std::min(shape.size(), whole.size()); ++back) {
    const std::size_t d = whole.size() - back, e = shape.size() - back;
    if (!cuts(d)) continue;
    const int64_t run = whole[d] / shape[e];
    own.first[e] = first[d] / run;
    own.sizes[e] = divide_up(first[d] + sizes[d], run) - own.first[e];
  }
  return own;
}

Tensor Slab::of(In x) const {
  if (!x.defined() || sizes == whole) return x;
  const Slab own = within(x.shape());
  Tensor part = x;
  for (int64_t d = 0; d < x.ndim(); ++d)
    if (own.cuts(d)) part = part.narrow(d, own.first[d], own.sizes[d]);
  return part;
}

Slabs::Slabs(const Shape& shape, const Dims& dims, double bytes, Device device) : whole(shape), steps(shape) {
  if (bytes <= kMostWhole || !device.is_cpu() || numel(shape) == 0) return;
  double wanted = bytes / (kMostWhole / 2);
  for (std::size_t i = 0; i < dims.size() && wanted > 1; ++i) {
    const int64_t size = shape[dims[i]];
    const int64_t longest = std::max<int64_t>(static_cast<int64_t>(static_cast<double>(size) / wanted), 1);
    const int64_t count = divide_up(size, longest);
    steps[dims[i]] = divide_up(size, count);
    // A slab that is somewhat too large is better than one that is cut along another dimension.
    wanted = wanted > 2 * static_cast<double>(count) ? wanted / static_cast<double>(count) : 1;
  }
}

void Slabs::cut_down(DimSet kept, int64_t most) {
  int64_t room = most;
  for (std::size_t d = 0; d < whole.size(); ++d)
    if (contains(kept, d)) room /= whole[d];
  for (std::size_t d = whole.size(); d-- > 0;) {
    if (contains(kept, d)) continue;
    steps[d] = divide_up(whole[d], divide_up(whole[d], std::max<int64_t>(room, 1)));
    room /= whole[d];
  }
}

int64_t Slabs::count() const {
  int64_t count = 1;
  for (std::size_t d = 0; d < whole.size(); ++d)
    if (steps[d] != whole[d]) count *= divide_up(whole[d], steps[d]);
  return count;
}

Slab Slabs::operator[](int64_t index) const {
  Slab slab = all_of(whole);
  for (std::size_t d = whole.size(); d-- > 0;) {
    if (steps[d] == whole[d]) continue;
    const int64_t count = divide_up(whole[d], steps[d]);
    slab.first[d] = index % count * steps[d];
    slab.sizes[d] = std::min(steps[d], whole[d] - slab.first[d]);
    index /= count;
  }
  return slab;
}

Dims dims_besides(const Shape& shape, DimSet kept) {
  Dims dims;
  for (std::size_t d = 0; d < shape.size(); ++d)
    if (!contains(kept, d)) dims.push_back(d);
  return dims;
}

bool has_channels_last(In x) {
  const Layout& layout = layout_of(x);
  const std::size_t rank = layout.rank();
  if ((rank != 4 && rank != 5) || layout.strides[1] <= 0 || layout.is_contiguous()) return false;
  int64_t least = layout.strides[1] * layout.shape[1];
  for (std::size_t d = rank - 1; d > 1; --d) {
    if (layout.strides[d] < least) return false;
    least = layout.strides[d] * layout.shape[d];
  }
  return layout.strides[0] >= least;
}

Shape Blueprint::strides() const {
  if (!has_channels_last) return {};
  Shape strides = dense_strides(shape);
  int64_t stride = shape[1];
  strides[1] = 1;
  for (std::size_t d = shape.size() - 1; d > 1; stride *= shape[d--]) strides[d] = stride;
  return strides;
}

Tensor Blueprint::make(In like) const { return uninitialized(shape, strides(), dtype, device, like); }

Tensor Blueprint::adopt(In x) const {
  if (!has_channels_last) return x.to(dtype).contiguous();
  if (x.movedim(1, -1).is_contiguous()) return x.to(dtype);
  return standalone(x.movedim(1, -1).to(dtype).contiguous().movedim(-1, 1));
}

Mosaic::Mosaic(const Slabs& slabs, const Blueprint& blueprint) : blueprint_(blueprint) {
  const Shape& shape = blueprint.shape;
  for (std::size_t d = 0; d < slabs.whole.size() && !shared_; ++d) {
    const std::size_t back = slabs.whole.size() - d;
    const int64_t own = back <= shape.size() ? shape[shape.size() - back] : 1;
    if (slabs.steps[d] != slabs.whole[d] && slabs.whole[d] > own * slabs.steps[d]) shared_ = d;
  }
}

void Mosaic::add(const Slab& slab, In piece) {
  if (!result_.defined()) result_ = blueprint_.make(piece);
  if (!shared_) {
    slab.of(result_).copy_(piece);
  } else {
    Slab outer = slab, inner = slab;
    for (std::size_t d = 0; d < slab.whole.size(); ++d) (d > *shared_ ? outer : inner).widen(d);
    if (const Slab box = outer.within(result_.shape()); !sums_.defined() || box.first != box_.first) {
      store_sums();
      box_ = box;
      sums_ = is_half(result_.dtype()) ? result_.new_zeros(box.sizes, {.dtype = float32}) : box.of(result_).zero_();
    }
    inner.of(sums_).add_(piece);
  }
}

void Mosaic::store_sums() {
  if (sums_.defined() && is_half(result_.dtype())) box_.of(result_).copy_(sums_);
  sums_ = Tensor();
}

Tensor Mosaic::finish() {
  store_sums();
  return result_;
}

void place_piece(Tensor& result, In piece, const Slab& slab) {
  if (!result.defined()) {
    Shape shape = piece.shape();
    for (std::size_t d = 0; d < shape.size(); ++d)
      if (slab.cuts(d)) shape[d] = slab.whole[d];
    result = piece.new_empty(shape);
  }
  slab.of(result).copy_(piece);
}

Tensor in_slabs(const char* name, const Slabs& slabs, const Blueprint& blueprint, std::span<const Tensor> inputs,
                const SlabFormula& formula) {
  const auto piece = [&](const Slab& slab) { return formula(slab, parts_of(slab, inputs)); };
  if (slabs.is_single()) return piece(slabs[0]).to(blueprint.dtype);
  Tensor y = assemble(slabs, blueprint, piece);
  record_in_slabs(name, y, slabs, inputs, formula);
  return y;
}

void record_in_slabs(const char* name, In y, const Slabs& slabs, std::span<const Tensor> inputs,
                     const SlabFormula& formula) {
  const auto gradients = [slabs, formula](autograd::Backward& given) {
    return gradients_in_slabs(slabs, given.saved, given.wanted, given.gradients[0], formula);
  };
  const auto tangent = [&](std::span<const Tensor> given, std::span<Tensor> results) {
    if (slabs.is_single() || is_recorded(inputs, given)) {
      results[0] = slab_tangent(all_of(slabs.whole), inputs, formula);
      return;
    }
    Mosaic mosaic(slabs, {y.shape(), y.dtype(), y.device()});
    slabs.for_each([&](const Slab& slab) {
      if (const Tensor piece = slab_tangent(slab, inputs, formula); piece.defined()) mosaic.add(slab, piece);
    });
    results[0] = mosaic.finish();
  };
  record_many(name, {&y, 1}, inputs, inputs, gradients, TangentRule::of(tangent));
}

std::vector<Tensor> gradients_in_slabs(const Slabs& slabs, std::span<const Tensor> inputs, std::span<const bool> wanted,
                                       In gradient, const SlabFormula& formula) {
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    if (wanted[i]) places.push_back(i);
  std::vector<Tensor> results(inputs.size());
  // A gradient with a history would keep the temporaries of every slab anyway.
  if (slabs.is_single() || is_grad_enabled() || is_recorded(inputs, gradient)) {
    std::vector<Tensor> whole = slab_gradients(all_of(slabs.whole), inputs, wanted, gradient, formula);
    for (std::size_t i = 0; i < places.size(); ++i) results[places[i]] = std::move(whole[i]);
    return results;
  }
  std::vector<Mosaic> mosaics;
  mosaics.reserve(places.size());
  for (const std::size_t i : places)
    mosaics.emplace_back(slabs, Blueprint{inputs[i].shape(), inputs[i].dtype(), inputs[i].device()});
  for (int64_t index = 0; index < slabs.count(); ++index) {
    const std::vector<Tensor> pieces = slab_gradients(slabs[index], inputs, wanted, gradient, formula);
    for (std::size_t i = 0; i < places.size(); ++i) mosaics[i].add(slabs[index], pieces[i]);
  }
  for (std::size_t i = 0; i < places.size(); ++i) results[places[i]] = mosaics[i].finish();
  return results;
}

}  // namespace plait
