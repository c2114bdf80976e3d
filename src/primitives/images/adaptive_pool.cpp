#include <algorithm>

#include "ir/descriptors/pool.hpp"
#include "primitives/images/pooling.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/linear_map.hpp"

namespace plait {
namespace {

/// The ranges of the boxes along `dim`, which is -2 or -1 and has `size` places.
struct BoxSide {
  const std::vector<Boxes::Range>& ranges;
  int64_t dim, size;
  Device device;

  static int64_t length(Boxes::Range range) { return range.end - range.first; }
  int64_t longest() const { return ranges.empty() ? 0 : length(std::ranges::max(ranges, {}, length)); }

  Tensor listed(int64_t (*number)(Boxes::Range)) const {
    std::vector<int64_t> numbers(ranges.size());
    std::ranges::transform(ranges, numbers.begin(), number);
    return tensor(numbers, {.device = device});
  }

  /// A row for each range, filled up to the longest.
  Tensor places() const {
    const Tensor firsts = listed([](Boxes::Range range) { return range.first; });
    return clamp(firsts.unsqueeze(1) + arange(longest(), {.device = device}), {}, size - 1);
  }

  /// `windows`, which has those rows at `dim`, with zeros for the filling.
  Tensor masked(In windows) const {
    const Tensor is_inside = arange(longest(), {.device = device}) < listed(length).unsqueeze(1);
    return where(dim == -1 ? is_inside : is_inside.unsqueeze(2), widened(windows), 0);
  }

  Tensor sums(In x) const {
    // Longer ranges are few enough to be summed one by one.
    constexpr int64_t kLongestShort = 128;
    if (longest() > kLongestShort && device.is_cpu()) {
      std::vector<Tensor> parts;
      for (const auto [first, end] : ranges) parts.push_back(widened(x.narrow(dim, first, end - first)).sum(dim, true));
      return cat(parts, dim);
    }
    const Tensor rows = places();
    return masked(x.index_select(dim, rows.flatten()).unflatten(dim, rows.shape())).sum(dim);
  }

  Tensor spread(In y) const {
    Shape shape = y.shape();
    shape[y.ndim() + dim] = size;
    return y.new_zeros(shape).index_add_(dim, places().flatten(), masked(y.unsqueeze(dim)).flatten(dim - 1, dim));
  }
};

struct BoxMeans {
  static constexpr const char* kName = "adaptive_avg_pool2d";

  Boxes boxes;
  bool is_adjoint = false;

  std::optional<Tensor> kernel(In x) const {
    const auto ask = [&](In part) { return kernels::ask(ir::BoxSums{&boxes, is_adjoint}, {&array_of(part)}); };
    if (boxes.outputs() == 0 || !ask(x)) return {};
    const Blueprint blueprint = result_of(x);
    const Dims planes = dims_besides(batch_shape(x.shape()), 0);
    const auto count = static_cast<double>(numel(batch_shape(x.shape())));
    const bool copies_inputs = is_half(x.dtype()) || (!is_adjoint && !x.is_contiguous());
    const double inputs =
        copies_inputs ? static_cast<double>(boxes.inputs() * element_size(working_type(x.dtype()))) : 0;
    const double bytes = count * (inputs + static_cast<double>(boxes.outputs()) * sizeof(double));
    const Tensor areas = areas_on(x.device());
    return assemble({blueprint.shape, planes, bytes, x.device()}, blueprint, [&](const Slab& slab) {
      const Tensor part = is_adjoint ? widened(slab.of(x)) / areas : widened(slab.of(x));
      const Tensor sums = wrap(kernels::granted(kName, ask(part).result({slab.sizes, part.dtype()})));
      return is_adjoint ? sums : sums / areas;
    });
  }

  Tensor twin(In x) const {
    const auto [rows, columns] = sides_on(x.device());
    // The side that shrinks most is summed first.
    const bool is_wide = columns.longest() > rows.longest();
    const BoxSide &first = is_wide ? columns : rows, &second = is_wide ? rows : columns;
    const Tensor areas = areas_on(x.device());
    return result_of(x).adopt(is_adjoint ? first.spread(second.spread(widened(x) / areas))
                                         : second.sums(first.sums(x)) / areas);
  }

  Tensor batched(const Batcher& batch, In x) const {
    return batch.unmerged(compute(*this, batch.merged(x)), x.size(0));
  }

  Blueprint result_of(In x) const {
    if (is_adjoint) return {ending_in(x.shape(), {boxes.height, boxes.width}), x.dtype(), x.device()};
    return like_images(x, ending_in(x.shape(), {std::ssize(boxes.rows), std::ssize(boxes.columns)}), x.dtype());
  }

  std::pair<BoxSide, BoxSide> sides_on(Device device) const {
    return {{boxes.rows, -2, boxes.height, device}, {boxes.columns, -1, boxes.width, device}};
  }

  Tensor areas_on(Device device) const {
    const auto [rows, columns] = sides_on(device);
    return rows.listed(BoxSide::length).unsqueeze(1) * columns.listed(BoxSide::length);
  }
};

}  // namespace

Tensor box_means(In x, Boxes boxes) { return apply_linear(BoxMeans{std::move(boxes)}, x); }

}  // namespace plait
