#include "backends/cpu/offers.hpp"
#include "backends/cpu/selection/mask.hpp"
#include "backends/cpu/selection/transfer.hpp"

namespace plait::cpu {

ir::Kernel offer_mask_places(const ir::MaskPlaces& asked) {
  return make_kernel(asked, {kRowMajor}, [](const ir::MaskPlaces& p, ir::Launch& launch) {
    const Mask mask(p.mask.data(), p.mask.numel());
    launch.results[0].shape = {mask.count()};
    mask.places(launch.make<int64_t>());
  });
}

ir::Kernel offer_mask_elements(const ir::MaskElements& asked) {
  return make_kernel(asked, {kRowMajor, kRowMajor}, [](const ir::MaskElements& p, ir::Launch& launch) {
    const Mask mask(p.mask.data(), p.mask.numel());
    launch.results[0].shape = {mask.count()};
    mask.compress(p.x.data(), p.x.dtype, launch.make());
  });
}

ir::Kernel offer_scatter(const ir::Scatter& asked) {
  using Kind = ir::Scatter::Kind;
  if (asked.kind != Kind::take_out && !is_floating_point(asked.table.dtype)) return {};
  return make_kernel(asked, {}, [](const ir::Scatter& p, ir::Launch& /*launch*/) {
    Selection selection = *p.selection;
    const Move move = p.kind == Kind::add_scaled ? Move::add_scaled
                      : p.kind == Kind::multiply ? Move::multiply
                                                 : Move::take_out;
    transfer(selection, move, p.factor);
  });
}

}  // namespace plait::cpu
