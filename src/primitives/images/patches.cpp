#include "primitives/images/patches.hpp"

#include "primitives/images/windows.hpp"
#include "primitives/linear_map.hpp"

namespace plait {
namespace {

struct Patches {
  static constexpr const char* kName = "unfold";

  Window window;
  bool is_adjoint;

  Tensor run(In x) const {
    return unrecorded([&] { return is_adjoint ? summed(x) : copied(x); });
  }
  Tensor batched(const Batcher& batch, In x) const { return compute(*this, batch.leading(x)); }

  Tensor copied(In images) const { return row_major_copy(windows_of(images, window)).flatten(-2).flatten(-4, -2); }

  Tensor summed(In patches) const {
    const auto& [rows, columns] = window;
    const Shape shape = followed_by(batch_shape(patches.shape()), {patches.size(-2) / window.taps(), rows.kernel,
                                                                   columns.kernel, rows.output, columns.output});
    const Tensor windows = patches.reshape(shape);
    return overlap_add(is_floating_point(patches.dtype()) ? widened(windows) : windows, window).to(patches.dtype());
  }
};

}  // namespace

Tensor to_patches(In images, const Window& window) { return apply_linear(Patches{window, false}, images); }
Tensor sum_patches(In patches, const Window& window) { return apply_linear(Patches{window, true}, patches); }

}  // namespace plait
