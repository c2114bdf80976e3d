#pragma once

// An operation whose temporaries would be large, such as float32 copies of half precision or the patches of a
// convolution, is computed a slab at a time. They then take a few megabytes, which also stay in cache.

#include <functional>
#include <span>

#include "primitives/common.hpp"

namespace plait {

/// Enough to share among a few threads and to dwarf the cost of a call, while a temporary takes a few megabytes.
inline constexpr int64_t kSlabElements = int64_t{1} << 19;

/// A GPU needs more work to a launch.
inline int64_t slab_elements(Device device) { return device.is_cpu() ? kSlabElements : 32 * kSlabElements; }

/// A box within the shape `whole`. Another shape is matched with that one from its last dimension. Where the box is
/// not cut, the other may have any size. Where it is, a smaller size means that each place serves a run of the box's.
struct Slab {
  Shape whole, first, sizes;

  bool cuts(std::size_t dim) const { return sizes[dim] != whole[dim]; }
  /// Takes in all of `dim`.
  void widen(std::size_t dim) {
    first[dim] = 0;
    sizes[dim] = whole[dim];
  }
  /// The box that goes with this one in `shape`.
  Slab within(const Shape& shape) const;
  /// A view of that box in `x`, which may be undefined.
  Tensor of(In x) const;
};

/// The slabs of a shape, in row-major order.
struct Slabs {
  /// The most bytes of temporaries that are not worth avoiding.
  static constexpr double kMostWhole = 12 << 20;

  /// Cuts as few of the ascending `dims` as it takes, for work that would have `bytes` of temporaries if it were done
  /// whole. On a GPU the launches would cost too much, so there is one slab.
  Slabs(const Shape& shape, const Dims& dims, double bytes, Device device);
  /// Of at most `most` elements each, as far as the dimensions outside `kept` allow.
  Slabs(const Shape& shape, DimSet kept, int64_t most) : whole(shape), steps(shape) {
    if (numel(shape) > most) cut_down(kept, most);
  }

  bool is_single() const { return steps == whole; }
  int64_t count() const;
  Slab operator[](int64_t index) const;
  template <class F>
  void for_each(const F& f) const {
    for (int64_t i = 0, end = count(); i < end; ++i) f((*this)[i]);
  }

  Shape whole;
  /// The sizes of the first slab.
  Shape steps;

 private:
  void cut_down(DimSet kept, int64_t most);
};

/// The slabs of `x` that leave the dimensions in `kept` uncut. Work that may take more memory, because its results do,
/// can ask for no more than about `most_slabs`.
inline Slabs slabs_of(In x, DimSet kept, int64_t most_slabs = INT64_MAX) {
  const Array& array = example_of(x);
  return {array.shape(), kept, std::max(slab_elements(array.device()), array.numel() / most_slabs)};
}

/// Of `count` copies of `x` in its working type.
inline double working_bytes(In x, double count = 1) {
  return count * static_cast<double>(x.numel()) * static_cast<double>(element_size(working_type(x.dtype())));
}

/// Whether a kernel that takes dense memory would make a large copy of `x`.
inline bool is_costly_to_copy(In x) { return !x.is_contiguous() && working_bytes(x) > Slabs::kMostWhole; }

/// The dimensions of `shape` that are not in `kept`.
Dims dims_besides(const Shape& shape, DimSet kept);

/// A tensor that is yet to be made.
struct Blueprint {
  Shape shape;
  DType dtype;
  Device device;
  bool has_channels_last = false;

  /// Empty for row-major order.
  Shape strides() const;
  /// With room for each example of `like`.
  Tensor make(In like = {}) const;
  /// `x`, which has this shape, converted and in this order.
  Tensor adopt(In x) const;
};

/// Whether PyTorch takes the dimension 1 of `x` to lie last in memory, and so makes its results lie that way.
bool has_channels_last(In x);

/// Joins a piece for each slab, in order. Pieces that go to one place are summed, and rounded once. Recording must be
/// off.
class Mosaic {
 public:
  Mosaic(const Slabs& slabs, const Blueprint& blueprint);

  void add(const Slab& slab, In piece);
  Tensor finish();

 private:
  void store_sums();

  Blueprint blueprint_;
  /// Made with the first piece, whose examples it has.
  Tensor result_;
  /// The first dimension along which slabs share places, if there is one.
  std::optional<std::size_t> shared_;
  /// The box of the result that the latest slabs share, and their total.
  Slab box_;
  Tensor sums_;
};

/// The Mosaic of `piece(slab)`, with no history.
template <class F>
Tensor assemble(const Slabs& slabs, const Blueprint& blueprint, const F& piece) {
  return unrecorded([&] {
    if (slabs.is_single()) return blueprint.adopt(piece(slabs[0]));
    Mosaic mosaic(slabs, blueprint);
    for (int64_t i = 0; i < slabs.count(); ++i) mosaic.add(slabs[i], piece(slabs[i]));
    return mosaic.finish();
  });
}

/// Copies `piece` to its place in `result`, which the first one makes.
void place_piece(Tensor& result, In piece, const Slab& slab);
inline void place_piece(ValuesAndIndices& result, const ValuesAndIndices& piece, const Slab& slab) {
  place_piece(result.values, piece.values, slab);
  place_piece(result.indices, piece.indices, slab);
}

/// `f(inputs...)`, whose results have the rank of the slabs and follow them along each dimension that is cut. If it is
/// to be recorded, it gets the whole inputs.
template <class F, class... Inputs>
auto by_slabs(const Slabs& slabs, const F& f, const Inputs&... inputs) {
  if (slabs.is_single() || is_recorded(inputs...)) return f(inputs...);
  decltype(f(inputs...)) result;
  slabs.for_each([&](const Slab& slab) { place_piece(result, f(slab.of(inputs)...), slab); });
  return result;
}

/// Gives the piece of a result that goes with a slab, from the `parts` of the inputs that do. Those are in their
/// working types.
using SlabFormula = std::function<Tensor(const Slab& slab, std::span<const Tensor> parts)>;

/// `formula` with its derivatives, for which each slab is computed again. Inputs may be undefined.
Tensor in_slabs(const char* name, const Slabs& slabs, const Blueprint& blueprint, std::span<const Tensor> inputs,
                const SlabFormula& formula);
/// The derivatives of `y`, which is what `formula` gives.
void record_in_slabs(const char* name, In y, const Slabs& slabs, std::span<const Tensor> inputs,
                     const SlabFormula& formula);
/// Those of its gradients that are `wanted`, given the result's.
std::vector<Tensor> gradients_in_slabs(const Slabs& slabs, std::span<const Tensor> inputs, std::span<const bool> wanted,
                                       In gradient, const SlabFormula& formula);

/// `formula(inputs)`, which fuses, where they broadcast to `shape` and it mixes elements only along `kept`. If the
/// `bytes` that its own derivatives would store are many, those are taken in slabs.
template <class F>
Tensor derived_in_slabs(const char* name, const Shape& shape, DimSet kept, double bytes, std::span<const Tensor> inputs,
                        const F& formula) {
  if (bytes <= Slabs::kMostWhole || !inputs[0].device().is_cpu()) return formula(inputs);
  Tensor y = unrecorded([&] { return formula(inputs); });
  record_in_slabs(name, y, {shape, dims_besides(shape, kept), bytes, Device()}, inputs,
                  [formula](const Slab&, std::span<const Tensor> parts) { return formula(parts); });
  return y;
}

}  // namespace plait
