#include "primitives/images/convolution.hpp"

#include <plait/nn/layers.hpp>
#include <plait/nn/padding.hpp>

#include "ops/functional/places.hpp"
#include "primitives/images/windows.hpp"

namespace plait::nn::functional {
namespace {

void check_filters(const char* name, In x, In weight, In bias, int64_t groups, int64_t count, bool is_transposed) {
  check_alike(name, x, weight);
  check_not_bool(name, x.dtype());
  check_places(name, x, count);
  const char* const layout = is_transposed ? "[in, out / groups, kernel...]" : "[out, in / groups, kernel...]";
  if (weight.ndim() != count + 2)
    fail<DimensionError>("{}: weight {} is not {} with {} dimensions", name, weight.shape(), layout, count + 2);
  sizes_of(name, "the kernel's size", std::vector(weight.shape().begin() + 2, weight.shape().end()), count, 1);
  if (groups < 1) fail<ValueError>("{}: groups must be positive, not {}", name, groups);
  if (weight.size(0) < groups || weight.size(0) % groups != 0)
    fail<ShapeError>("{}: weight {} is {}, and its first size cannot be split into {} groups", name, weight.shape(),
                     layout, groups);
  const int64_t in = is_transposed ? weight.size(0) : weight.size(1) * groups;
  const int64_t out = is_transposed ? weight.size(1) * groups : weight.size(0);
  if (x.size(-count - 1) != in)
    fail<ShapeError>("{}: input {} has {} channels, but weight {} is {} and with groups={} takes {}", name, x.shape(),
                     x.size(-count - 1), weight.shape(), layout, groups, in);
  // PyTorch's result would have no channels either, whatever the weight and the bias have.
  if (in == 0) fail<ShapeError>("{}: input {} has no channels; only the batch may be empty", name, x.shape());
  if (!bias.defined()) return;
  check_alike(name, x, bias);
  if (bias.shape() != Shape{out})
    fail<ShapeError>("{}: bias {} is not one number for each of {} output channels", name, bias.shape(), out);
}

/// Calls `map` on operands that have `count` dimensions of places, and that may lack the batch.
Tensor as_images(decltype(convolve)& map, In x, In weight, In bias, const Filtering& how, int64_t count) {
  const auto image = [&](In given) { return count == 1 ? given.unsqueeze(-2) : given; };
  const bool has_batch = x.ndim() == count + 2;
  Tensor y = map(image(has_batch ? x : x.unsqueeze(0)), image(weight), bias, how);
  if (count == 1) y = y.squeeze(-2);
  return standalone(has_batch ? std::move(y) : y.squeeze(0));
}

Tensor convolution(const char* name, In x, In weight, const ConvOptions& options, int64_t count) {
  if (is_autocasting()) return autocast(kLower, convolution, name, x, weight, options, count);
  check_filters(name, x, weight, options.bias, options.groups, count, false);
  const Shape stride = sizes_of(name, "stride", options.stride, count, 1);
  const Shape padding = sizes_of(name, "padding", options.padding.sizes(), count, 0);
  const Shape dilation = sizes_of(name, "dilation", options.dilation, count, 1);
  const std::string_view mode = options.padding_mode;
  if (mode != "zeros" && mode != "reflect" && mode != "replicate" && mode != "circular")
    fail<ValueError>(R"({}: padding_mode must be "zeros", "reflect", "replicate" or "circular", not "{}")", name, mode);

  Window window;
  Shape widths;
  for (int64_t d = count - 1; d >= 0; --d) {
    Slide& slide = d == count - 1 ? window.columns : window.rows;
    slide = {x.size(d - count), 0, weight.size(d - count), stride[d], dilation[d], padding[d]};
    int64_t added = 2 * padding[d];
    if (options.padding.is_same()) {
      if (stride[d] != 1) fail<ValueError>(R"({}: padding "same" needs stride 1, not {})", name, stride);
      added = slide.extent() - 1;
      slide.padding = added / 2;
    }
    if (slide.input + added < slide.extent())
      fail<ShapeError>("{}: the kernel of weight {} spans {} places, but input {} has {} with its padding", name,
                       weight.shape(), slide.extent(), x.shape(), slide.input + added);
    slide.output = (slide.input + added - slide.extent()) / slide.stride + 1;
    if (mode == "zeros") continue;
    widths.push_back(slide.padding);
    widths.push_back(added - slide.padding);
    slide.input += added;
    slide.padding = 0;
  }
  check_shape(name, output_shape({x.ndim() == count + 2 ? x.size(0) : 1, weight.size(0), 0, 0}, window));
  return as_images(convolve, mode == "zeros" ? x : pad(x, widths, {.mode = mode}), weight, options.bias,
                   {window, options.groups}, count);
}

}  // namespace

Padding::Padding(std::string_view name) : is_same_(name == "same") {
  if (name != "same" && name != "valid")
    fail<ValueError>(R"(convolution: padding must be a size, "valid" or "same", not "{}")", name);
}

Tensor conv1d(In x, In weight, const ConvOptions& options) { return convolution("conv1d", x, weight, options, 1); }
Tensor conv2d(In x, In weight, const ConvOptions& options) { return convolution("conv2d", x, weight, options, 2); }

Tensor conv_transpose2d(In x, In weight, const ConvTransposeOptions& options) {
  if (is_autocasting()) return autocast(kLower, conv_transpose2d, x, weight, options);
  constexpr const char* kName = "conv_transpose2d";
  check_filters(kName, x, weight, options.bias, options.groups, 2, true);
  const Shape stride = sizes_of(kName, "stride", options.stride, 2, 1);
  const Shape padding = sizes_of(kName, "padding", options.padding, 2, 0);
  const Shape extra = sizes_of(kName, "output_padding", options.output_padding, 2, 0);
  const Shape dilation = sizes_of(kName, "dilation", options.dilation, 2, 1);
  const auto slide_of = [&](int64_t d) {
    if (extra[d] >= std::max(stride[d], dilation[d]))
      fail<ValueError>("{}: output_padding {} must be less than stride {} or dilation {}", kName, extra, stride,
                       dilation);
    check_shape(kName, {x.size(d - 2), stride[d]});
    Slide slide{0, x.size(d - 2), weight.size(d - 2), stride[d], dilation[d], padding[d]};
    slide.input = slide.span() - 2 * padding[d] + extra[d];
    if (slide.input < 1)
      fail<ShapeError>("{}: padding {} leaves nothing of the result for input {} and weight {}", kName, padding,
                       x.shape(), weight.shape());
    return slide;
  };
  const Window window{slide_of(0), slide_of(1)};
  check_shape(kName, input_shape({x.ndim() == 4 ? x.size(0) : 1, weight.size(1) * options.groups, 0, 0}, window));
  return as_images(convolve_transposed, x, weight, options.bias, {window, options.groups}, 2);
}

}  // namespace plait::nn::functional
