#include "backends/cpu/inference/stage.hpp"

#include "backends/cpu/convolution/special_cases.hpp"

namespace plait::cpu::inference {
namespace {

Slide with_padding_stored(Slide slide) {
  slide.input = slide.span();
  slide.padding = 0;
  return slide;
}

Filters filters_of(const ir::PixelConvolution& p) {
  const ir::Operand& weight = p.weight;
  const Shape& strides = weight.layout->strides;
  return {.data = weight.data<const float>(),
          .channels = weight.size(1),
          .taps = p.window.taps(),
          .column_step = strides[0],
          .channel_step = strides[1],
          .tap_step = strides[weight.size(3) > 1 ? 3 : 2],
          .cache = p.reuses_weight ? weight.packed : nullptr,
          .offset = weight.layout->offset};
}

Panels panels_of(const Kernels& simd, const ir::PixelConvolution& p) {
  const int64_t groups = is_depthwise(p) ? 1 : p.groups;
  return {simd, groups, p.weight.size(0) / groups};
}

}  // namespace

bool suits_winograd(const ir::PixelConvolution& p) {
  return p.groups == 1 && conv::suits_winograd({p.window, 1, 1, p.x.size(1), p.weight.size(0)});
}

Stage::Stage(const ir::PixelConvolution& described, ir::Epilogue* epilogue)
    : described_(described),
      window_(described.window),
      panels_(panels_of(simd_, described)),
      epilogue_(epilogue, described.x.size(0) * window_.outputs(), columns()) {
  if (stores_padding(described)) window_ = {with_padding_stored(window_.rows), with_padding_stored(window_.columns)};
  epilogue_.take_links(described.bias.data<const float>());
  if (suits_winograd(described)) weights_ = packed(filters_of(described), panels_, Packing::winograd);
  is_winograd_ = weights_ && weights_->rows > 0;
  if (!is_winograd_) pack_for_direct_method();
}

void Stage::pack_for_direct_method() {
  is_winograd_ = false;
  weights_ = packed(filters_of(described_), panels_, Packing::direct);
}

bool Stage::run(const Share& share, const Pixels& x, float* scratch) {
  if (is_winograd_) return convolve_by_winograd(layer(), share, x, scratch);
  if (is_depthwise(described_)) {
    convolve_depthwise(layer(), share, x);
  } else {
    convolve_directly(layer(), share, x, described_.groups, !window_.meets_padding());
  }
  return true;
}

}  // namespace plait::cpu::inference
